// Finding stacks, and looking at memory that may not be there.

#include <stillpoint/memory.hpp>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <ucontext.h>

#include <algorithm>

#include "cpu/unwinding.hpp"
#include "os/linux/cpu_glue.hpp"
#include "os/linux/libc.hpp"
#include "os/linux/system_call.hpp"
#include "os/linux/text_file.hpp"
#include "os/thread_memory.hpp"
#include "os/threads.hpp"

extern "C" {
[[gnu::weak]] void* __asan_get_current_fake_stack();
[[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin,
                                                 void** end);
}

namespace stillpoint::os {
namespace {

// Stands in for a stack's size when there is no limit, or nothing to learn it from.
constexpr std::size_t kGenerousStackBytes = std::size_t{1} << 30;

// libc would read /proc/self/maps for this, which costs more than the rest of start-up.
SystemStack main_stack() {
  const Address end = align_up(libc::main_stack_end() + 1, page_size());
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  const std::size_t bytes = limit.rlim_cur < end / 2 ? limit.rlim_cur : kGenerousStackBytes;
  return {.bounds = {align_up(end - bytes, page_size()), end}, .is_main = true, .grows = true};
}

// On 32-bit CPUs a handler without SA_SIGINFO gets an older frame, which does not name the signal
// stack. The two kinds differ in size, so the remains of one may lie above a live one of the other.
constexpr bool kHasPlainFrames = sizeof(Address) == 4;

bool is_plain_frame([[maybe_unused]] const ucontext_t& frame,
                    [[maybe_unused]] AddressRange alternate) {
#if defined(__i386__)
  const mcontext_t& machine = frame.uc_mcontext;
  return machine.gregs[REG_ESP] == machine.gregs[REG_UESP] &&
         alternate.contains(address_of(machine.fpregs)) &&
         !alternate.contains(stack_pointer_in(frame));
#elif defined(__arm__)
  return frame.uc_flags == 0x5ac3c35a;
#else
  return false;
#endif
}

// libc puts a guard page at the far end.
AddressRange stack_from_mapping() {
  const Address end = libc::created_stack_end();
  return {mapping_around(end - 1).begin, end};
}

}  // namespace

AddressRange libc::reported_stack() {
  const int saved_errno = errno;
  pthread_attr_t attributes;
  const int error = pthread_getattr_np(pthread_self(), &attributes);
  errno = saved_errno;
  if (error != 0) return {};
  void* begin = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &begin, &bytes);
  pthread_attr_destroy(&attributes);
  return AddressRange::of(begin, bytes);
}

SystemStack current_stack(bool may_allocate) {
  if (current_thread_id() != first_thread_id()) {
    const AddressRange bounds = libc::created_stack(may_allocate);
    return {.bounds = bounds.empty() ? stack_from_mapping() : bounds};
  }
  const SystemStack stack = main_stack();
  const Address here = address_of(__builtin_frame_address(0));
  if (stack.bounds.contains(here) && is_mapped({here, stack.bounds.end})) return stack;
  // It is on a coroutine, or another thread forked and so became the leader.
  const AddressRange bounds = libc::created_stack(may_allocate);
  return bounds.empty() ? stack : SystemStack{.bounds = bounds, .is_main = true};
}

AddressRange alternate_stack_in_use() {
  stack_t stack{};
  system_call(SYS_sigaltstack, nullptr, &stack);
  if ((stack.ss_flags & SS_ONSTACK) == 0) return {};
  return AddressRange::of(stack.ss_sp, stack.ss_size);
}

// The kernel records the signal stack's bounds in each frame that it builds. The outermost frame
// is the one nearest the cold end.
__attribute__((no_sanitize("address", "thread"))) void visit_stack_pointer_before(
    AddressRange alternate, Address sp, FunctionRef<void(Address)> visit) {
  // Only the general registers: what follows them may be shorter than its declaration.
  constexpr std::size_t kBytesRead =
      offsetof(ucontext_t, uc_mcontext) + std::min(sizeof(mcontext_t), 33 * sizeof(Address));
  for (Address at = align_down(alternate.end - kBytesRead, sizeof(Address)); at >= sp;
       at -= sizeof(Address)) {
    const auto* frame = pointer_to<const ucontext_t>(at);
    if (address_of(frame->uc_stack.ss_sp) == alternate.begin &&
        frame->uc_stack.ss_size == alternate.size() && frame->uc_link == nullptr) {
      visit(stack_pointer_in(*frame));
      if (!kHasPlainFrames) return;
    } else if (is_plain_frame(*frame, alternate)) {
      visit(stack_pointer_in(*frame));
    }
  }
}

__attribute__((no_sanitize("address", "thread"), noinline)) bool holds_carved_stack(
    AddressRange frames) {
  // Complemented, so that no copy of ours is ever taken for the real thing.
  static constinit std::atomic<Address> complement{0};
  if (complement.load(std::memory_order_relaxed) == 0) {
    complement.store(~coroutine_return_address(), std::memory_order_relaxed);
  }
  const Address mark = ~complement.load(std::memory_order_relaxed);
  if (mark == 0) return false;
  frames = frames.whole_words();
#pragma GCC unroll 8
  for (Address word = frames.begin; word < frames.end; word += sizeof(Address)) {
    if (cpu::code_address(*pointer_to<const Address>(word)) == mark) return true;
  }
  return false;
}

bool is_mapped(AddressRange range) {
  const Address begin = align_down(range.begin, page_size());
  return system_call(SYS_msync, begin, range.end - begin, MS_ASYNC) == 0;
}

// The kernel copies the new signal set before it looks at what to do with it, so a request that
// makes no sense tells a readable address from an unreadable one and changes nothing.
bool is_readable(AddressRange range) {
  constexpr int kNoSuchOperation = -1;
  const std::size_t step = page_size();
  for (Address page = align_down(range.begin, step); page < range.end; page += step) {
    if (page == 0 || change_signal_mask(kNoSuchOperation, pointer_to(page), nullptr) == -EFAULT) {
      return false;
    }
  }
  return true;
}

AddressRange mapping_around(Address address) {
  AddressRange found;
  bool listed = false;
  for_each_line("/proc/thread-self/maps", [&](std::string_view line) {
    listed = true;
    const Address begin = leading_number(take_field(line, '-'), 16).value_or(0);
    const Address end = leading_number(line, 16).value_or(0);
    if (begin <= address && address < end) found = {begin, end};
    return end <= address;
  });
  if (listed) return found;

  // No /proc, or no descriptor to spare: take the readable pages on both sides.
  const std::size_t step = page_size();
  found.begin = found.end = align_down(address, step);
  while (found.end - address + step < kGenerousStackBytes &&
         is_readable({found.end, found.end + step})) {
    found.end += step;
  }
  while (address - found.begin < kGenerousStackBytes &&
         is_readable({found.begin - step, found.begin})) {
    found.begin -= step;
  }
  return found;
}

void visit_copy(AddressRange range, RangeVisitor visit) {
  Address words[2048 / sizeof(Address)];  // Divides a page, and suits a small stack.
  for (range = range.whole_words(); !range.empty();) {
    const AddressRange piece{range.begin,
                             std::min(range.end, align_up(range.begin + 1, sizeof words))};
    const iovec to{words, piece.size()};
    const iovec from{pointer_to(piece.begin), piece.size()};
    const long copied = system_call(SYS_process_vm_readv, static_cast<pid_t>(current_thread_id()),
                                    &to, 1, &from, 1, 0);
    if (copied > 0) {
      visit(AddressRange::of(words, copied));
    } else if (copied != -EFAULT && is_readable(piece)) {
      // A sandbox or an emulator refuses the call.
      visit(copy_words(piece, words));
    } else {
      return;
    }
    range.begin = piece.end;
  }
}

void* current_fake_stack() {
  return __asan_get_current_fake_stack != nullptr ? __asan_get_current_fake_stack() : nullptr;
}

__attribute__((no_sanitize("address"))) void visit_fake_frames(void* fake_stack, AddressRange words,
                                                               RangeVisitor visit) {
  words = words.whole_words();
  for (Address word = words.begin; word < words.end; word += sizeof(Address)) {
    void* begin;
    void* end;
    if (__asan_addr_is_in_fake_stack(fake_stack, *pointer_to<void*>(word), &begin, &end) !=
        nullptr) {
      visit({address_of(begin), address_of(end)});
    }
  }
}

}  // namespace stillpoint::os
