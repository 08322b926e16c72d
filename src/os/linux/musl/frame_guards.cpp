// A guard is one of musl's cleanup handlers, which a cancellation and a thread's exit run. A seal
// tells it from the program's own, so that the wrapper of longjmp can run it too.

#include "os/linux/musl/frame_guards.hpp"

#include <atomic>
#include <new>

#include "os/linux/libc.hpp"
#include "os/linux/musl/module_list.hpp"
#include "os/threads.hpp"

namespace stillpoint::os {

// The ABI behind musl's pthread_cleanup_push and pthread_cleanup_pop.
struct Handler {
  void (*function)(void*);
  void* argument;
  Handler* next;
};
void push_handler(Handler*, void (*)(void*), void*) __asm__("_pthread_cleanup_push");
void pop_handler(Handler*, int run) __asm__("_pthread_cleanup_pop");

namespace {

constexpr std::size_t kStackPointerInJumpBuffer = 6;

struct SealedHandler {
  Handler handler;
  Address seal;
};
static_assert(sizeof(SealedHandler) <= sizeof(FrameGuard));

// Null if the newest handler is the program's, or there is none.
SealedHandler* newest_guard() {
  Handler probe;
  push_handler(&probe, [](void*) {}, nullptr);
  pop_handler(&probe, /*run=*/0);
  auto* guard = reinterpret_cast<SealedHandler*>(probe.next);
  return guard != nullptr && guard->seal == ~address_of(guard) ? guard : nullptr;
}

void unseal_and_pop(SealedHandler& guard, bool run) {
  pop_handler(&guard.handler, run ? 1 : 0);
  *static_cast<volatile Address*>(&guard.seal) = 0;
}

// Counted from the cold end of the thread's own stack, any other stack is deeper than all of it.
void leave_frames_up_to(Address sp) {
  static constinit thread_local Address end = 0;
  while (SealedHandler* guard = newest_guard()) {
    if (end == 0) end = libc::created_stack_end();
    if (address_of(guard) - end >= sp - end) return;
    unseal_and_pop(*guard, /*run=*/true);
  }
}

}  // namespace

void arm(FrameGuard& guard, void (*on_left)(void*), void* argument) {
  auto* sealed = new (&guard) SealedHandler{{}, ~address_of(&guard)};
  push_handler(&sealed->handler, on_left, argument);
}

void disarm(FrameGuard& guard) {
  unseal_and_pop(reinterpret_cast<SealedHandler&>(guard), /*run=*/false);
}

extern "C" void stillpoint_long_jump(std::jmp_buf target, int value) {
  static constinit std::atomic<Address> unwrapped{0};
  if (unwrapped.load(std::memory_order_relaxed) == 0) {
    unwrapped.store(musl::libc_export("longjmp"), std::memory_order_relaxed);
  }
  leave_frames_up_to(reinterpret_cast<const Address*>(target)[kStackPointerInJumpBuffer]);
  reinterpret_cast<decltype(&longjmp)>(unwrapped.load(std::memory_order_relaxed))(target, value);
  __builtin_unreachable();
}

}  // namespace stillpoint::os
