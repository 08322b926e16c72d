// Freezing a thread from outside
//
// A thread that has masked every signal with a raw system call can be stopped only by ptrace,
// which a process may not use on itself. So a short-lived child that shares our memory attaches
// to the thread, copies its registers, and detaches when told. It has no exit signal, so the
// program's own wait calls never see it.
//
// Nothing is done to obtain the permission. Where Yama or a debugger denies it the stop fails in
// the usual way, and under a seccomp filter, which might kill, it is not even tried.

#include "os/linux/freezer.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <elf.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <new>

#include "os/interrupts.hpp"
#include "os/linux/cpu_glue.hpp"
#include "os/linux/system_call.hpp"

namespace stillpoint::os {

struct Freezer {
  enum Phase : std::uint32_t { kStarting, kFrozen, kFailed, kThaw };

  std::atomic<std::uint32_t> phase{kStarting};
  pid_t process = 0;
  pid_t thread = 0;
  pid_t tracer = 0;
  bool registers_changed = false;
  TracedRegisters registers;
  const long* vector_sets = kVectorRegisterSets.data();
  std::size_t vector_set_count = kVectorRegisterSets.size();
  std::size_t vector_bytes = 0;
  alignas(cpu::kCacheLineBytes) char vector_state[16 << 10];
  alignas(cpu::kCacheLineBytes) char stack[16 << 10];
};

namespace {

using namespace std::chrono_literals;

// The child has no thread-local storage of its own, so these two call nothing in libc.
__attribute__((no_sanitize("address", "thread", "undefined"), no_stack_protector)) bool
copy_vector_state(Freezer& job) {
  for (std::size_t i = 0; i < job.vector_set_count; ++i) {
    iovec room{job.vector_state + job.vector_bytes, sizeof job.vector_state - job.vector_bytes};
    if (bare_system_call(SYS_ptrace, PTRACE_GETREGSET, job.thread, job.vector_sets[i],
                         reinterpret_cast<long>(&room)) == 0) {
      job.vector_bytes += (room.iov_len + 15) & ~15UL;
    } else if (i == 0) {
      return false;
    }
  }
  return true;
}

__attribute__((no_sanitize("address", "thread", "undefined"), no_stack_protector)) int trace(
    void* erased) {
  Freezer& job = *static_cast<Freezer*>(erased);
  auto* phase = reinterpret_cast<std::uint32_t*>(&job.phase);
  iovec registers{&job.registers, sizeof job.registers};
  const auto registers_at = reinterpret_cast<long>(&registers);
  int status = 0;
  const bool frozen =
      bare_system_call(SYS_ptrace, PTRACE_SEIZE, job.thread, 0, 0) == 0 &&
      bare_system_call(SYS_ptrace, PTRACE_INTERRUPT, job.thread, 0, 0) == 0 &&
      bare_system_call(SYS_wait4, job.thread, reinterpret_cast<long>(&status), __WALL, 0) > 0 &&
      bare_system_call(SYS_ptrace, PTRACE_GETREGSET, job.thread, NT_PRSTATUS, registers_at) == 0 &&
      copy_vector_state(job);
  __atomic_store_n(phase, frozen ? Freezer::kFrozen : Freezer::kFailed, __ATOMIC_RELEASE);
  bare_system_call(SYS_futex, reinterpret_cast<long>(phase), FUTEX_WAKE_PRIVATE, 1, 0);

  // It looks up now and then, so as not to outlive a process that has died.
  constexpr KernelTimeout kInterval = to_timeout(1s);
  while (__atomic_load_n(phase, __ATOMIC_ACQUIRE) == Freezer::kFrozen &&
         bare_system_call(SYS_getppid, 0, 0, 0, 0) == job.process) {
    bare_system_call(SYS_futex, reinterpret_cast<long>(phase), FUTEX_WAIT_PRIVATE, Freezer::kFrozen,
                     reinterpret_cast<long>(&kInterval));
  }
  if (job.registers_changed) {
    bare_system_call(SYS_ptrace, PTRACE_SETREGSET, job.thread, NT_PRSTATUS, registers_at);
  }
  // The thread may have stopped on its way to a signal, which it must still receive.
  const int signal = WIFSTOPPED(status) && (status >> 16) == 0 ? WSTOPSIG(status) : 0;
  bare_system_call(SYS_ptrace, PTRACE_DETACH, job.thread, 0, signal);
  return 0;
}

void dispose(Freezer* job) {
  while (job->tracer > 0 &&
         system_call(SYS_wait4, job->tracer, nullptr, __WALL, nullptr) == -EINTR) {
  }
  unmap_pages(job, sizeof *job);
}

}  // namespace

Freezer* freeze_thread(NativeId id, Context& context) {
  if (system_call(SYS_prctl, PR_GET_SECCOMP) != 0) return nullptr;
  void* pages = map_pages(sizeof(Freezer));
  if (pages == nullptr) return nullptr;
  auto* job = new (pages) Freezer;
  job->process = process_id();
  job->thread = static_cast<pid_t>(id);
  {
    const int saved_errno = errno;
    const InterruptsHeld held;  // The child inherits the mask.
    job->tracer = clone(trace, std::end(job->stack), CLONE_VM | CLONE_FILES | CLONE_UNTRACED, job);
    errno = saved_errno;
  }

  const auto deadline = monotonic_time() + 500ms;
  while (job->tracer > 0 && job->phase.load(std::memory_order_acquire) == Freezer::kStarting) {
    if (monotonic_time() > deadline) {  // The thread is stuck in the kernel.
      system_call(SYS_kill, job->tracer, SIGKILL);
      dispose(job);
      return nullptr;
    }
    wait_on_address(job->phase, Freezer::kStarting, 10ms);
  }
  if (job->phase.load(std::memory_order_acquire) != Freezer::kFrozen) {
    dispose(job);
    return nullptr;
  }
  context = context_from_traced(job->registers);
  context.vector_state = AddressRange::of(job->vector_state, job->vector_bytes);
  return job;
}

void thaw_thread(Freezer* job, const Context& context) {
  if (!std::ranges::equal(context.registers, context_from_traced(job->registers).registers)) {
    apply_to_traced(context, job->registers);
    job->registers_changed = true;
  }
  job->phase.store(Freezer::kThaw, std::memory_order_release);
  wake_one(job->phase);
  dispose(job);
}

}  // namespace stillpoint::os
