// Attached threads: the ones that can be stopped, and whose stacks are roots.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/thread_attributes.h>
#include <stillpoint/address.hpp>
#include <stillpoint/fiber.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/sync.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace stillpoint {

// docs/threads.md has the table of transitions.
enum class ThreadState : std::uint32_t {
  kRunning,
  kRequested,  // Running, and asked to stop.
  kParked,     // Stopped by itself, at a poll or in the handler of the stop signal.
  kReleased,   // Free to go on, but not yet awake.
  kFrozen,     // Stopped from outside, by the system.
  kBlocking,   // In a blocking region.
  kDormant,    // In a blocking region that it may leave only under the registry's lock.
  kDetached,
};

STILLPOINT_API const char* name_of(ThreadState state);

enum class StopMode : std::uint8_t {
  kPreemptive,   // Interrupted wherever it is.
  kCooperative,  // Never interrupted: it polls, and waits only in blocking regions.
  kHybrid,       // Given a moment to poll, then interrupted.
};

using NativeHandle = std::uintptr_t;  // pthread_t, or a HANDLE that the library owns.
using NativeId = std::uint64_t;       // What the kernel and debuggers call the thread.
using ThreadName = std::array<char, 64>;

class Thread;

#ifndef _WIN32
namespace detail {
STILLPOINT_API extern __thread Thread* current_thread __attribute__((tls_model("initial-exec")));
}
#endif

// The memory of a Thread is never freed, but after a detach it serves another thread. Other
// threads than its own should hold a ThreadRef, or look at it while it is stopped or listed.
class Thread {
 public:
  // Null if the caller is not attached.
#ifdef _WIN32
  STILLPOINT_API static Thread* current();
#else
  static Thread* current() { return detail::current_thread; }
#endif
  // Does nothing to a thread that is attached. Null only when memory ran out.
  STILLPOINT_API static Thread* attach();
  // Happens by itself however the thread ends, after its thread-local destructors.
  STILLPOINT_API static void detach();

  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  // Small and dense, from zero. A later thread reuses it.
  std::uint32_t id() const { return id_; }
  NativeId native_id() const { return native_id_; }
  NativeHandle native_handle() const { return native_handle_; }
  bool is_main() const { return is_main_; }
  bool was_launched() const { return was_launched_; }  // By create_thread.
  // For on_lost: it went through the system's usual exit, and was not cut short.
  bool ended_normally() const { return ended_normally_; }
  ThreadState state() const { return state_.load(std::memory_order_acquire); }

  // What set_name gave, cut to fit, or else the system's name for the thread.
  STILLPOINT_API ThreadName name() const;
  // Only what set_name gave, and with no lock: it may be garbled if set_name is running.
  STILLPOINT_API ThreadName peek_name() const;
  STILLPOINT_API void set_name(std::string_view name);

  void* runtime_data() const { return runtime_data_.load(std::memory_order_acquire); }
  void set_runtime_data(void* data) { runtime_data_.store(data, std::memory_order_release); }

  // The head of the thread's chain of transition records. Generated code pushes and pops it.
  void** transition_slot() { return &transitions_; }
  void* const* transition_slot() const { return &transitions_; }

  // The system's bounds.
  AddressRange stack() const { return stack_; }
  // The same stack as a fiber, to park when the thread switches to another.
  Fiber& own_fiber() { return own_fiber_; }

  // The runtime's word for the cold end of the stack that this thread now runs on. While the
  // stack pointer is outside the thread's own stack and all is readable from there to the base,
  // that stretch is scanned and the thread's own stack is the runtime's to report. Takes no lock.
  void set_stack_base(Address base) { stack_base_.store(base, std::memory_order_relaxed); }
  Address stack_base() const {
    const Address base = stack_base_.load(std::memory_order_relaxed);
    return base != 0 ? base : stack_.end;
  }
  // Only for a signal stack that the system cannot report, such as one that disarms itself.
  STILLPOINT_API void set_alternate_stack(AddressRange stack);

  StopMode stop_mode() const { return stop_mode_.load(std::memory_order_relaxed); }
  void set_stop_mode(StopMode mode) { stop_mode_.store(mode, std::memory_order_relaxed); }

  // Stops here if asked to: a load and a branch. Only the thread itself calls it.
  void poll() {
    if (state_.load(std::memory_order_relaxed) == ThreadState::kRequested) [[unlikely]] {
      stop_at_poll();
    }
  }
  // For generated code, which calls poll() when this 32-bit word equals kRequested.
  const void* poll_word() const { return &state_; }

  // What CriticalRegion does, for code that cannot use a scope. The count is read only by this
  // thread's signal handler or while the thread is frozen, so ordering the compiler is enough.
  void enter_critical() {
    critical_depth_.store(critical_depth_.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void leave_critical() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    critical_depth_.store(critical_depth_.load(std::memory_order_relaxed) - 1,
                          std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    poll();
  }
  bool in_critical_region() const { return critical_depth_.load(std::memory_order_relaxed) != 0; }

 private:
  friend class ThreadRef;
  friend struct ThreadRecord;

  constexpr Thread() = default;
  STILLPOINT_API void stop_at_poll();

  std::atomic<ThreadState> state_{ThreadState::kDetached};
  std::atomic<std::uint32_t> critical_depth_{0};
  std::atomic<void*> runtime_data_{nullptr};
  void* transitions_ = nullptr;
  std::atomic<Address> stack_base_{0};
  std::atomic<std::uint64_t> serial_{0};  // Changes at each detach.
  std::atomic<StopMode> stop_mode_{StopMode::kPreemptive};
  bool is_main_ = false;
  bool was_launched_ = false;
  bool ended_normally_ = false;
  std::uint32_t id_ = 0;
  NativeId native_id_ = 0;
  NativeHandle native_handle_ = 0;
  AddressRange stack_;
  Fiber own_fiber_;
};

// Names one thread for good: once that has detached, the reference is dead, not dangling.
class ThreadRef {
 public:
  constexpr ThreadRef() = default;
  ThreadRef(Thread& thread)
      : thread_(&thread), serial_(thread.serial_.load(std::memory_order_acquire)) {}

  bool alive() const {
    return thread_ != nullptr && thread_->serial_.load(std::memory_order_acquire) == serial_;
  }
  // Null if dead.
  Thread* get() const { return alive() ? thread_ : nullptr; }

 private:
  Thread* thread_ = nullptr;
  std::uint64_t serial_ = 0;
};

// Attaches the caller for a scope, unless it is attached already.
class [[nodiscard]] ScopedAttach {
 public:
  ScopedAttach() : was_attached_(Thread::current() != nullptr) { Thread::attach(); }
  ~ScopedAttach() {
    if (!was_attached_) Thread::detach();
  }
  ScopedAttach(const ScopedAttach&) = delete;
  ScopedAttach& operator=(const ScopedAttach&) = delete;

 private:
  bool was_attached_;
};

// Puts off stops of the calling thread while it lives. It nests. Never wait inside one for
// something that a thread may hold while it stops others.
class [[nodiscard]] CriticalRegion {
 public:
  explicit CriticalRegion(Thread& self) : self_(self) { self_.enter_critical(); }
  ~CriticalRegion() { self_.leave_critical(); }
  CriticalRegion(const CriticalRegion&) = delete;
  CriticalRegion& operator=(const CriticalRegion&) = delete;

 private:
  Thread& self_;
};

// The system's bounds of the caller's stack, whether it is attached or not.
STILLPOINT_API AddressRange current_stack();

// No thread attaches or detaches while `visit` runs. Nothing is stopped.
STILLPOINT_API void list_threads(FunctionRef<void(Thread&)> visit);
STILLPOINT_API ThreadRef find_thread_by_id(std::uint32_t id);
STILLPOINT_API ThreadRef find_thread_by_native_id(NativeId id);
STILLPOINT_API ThreadRef find_thread_by_handle(NativeHandle handle);

// Attaches the threads that exist now and that others created, and returns how many. One that
// blocks the stop signal is left alone, as workers are.
STILLPOINT_API unsigned discover_threads();
// From now on every StoppedWorld does that first, and a thread that starts during one waits for
// its end. False except on Windows.
STILLPOINT_API bool discover_threads_at_every_stop();

// Like the system's calls, with its error numbers. The attributes are null, a pthread_attr_t, or on
// Windows an sp_thread_attributes. The thread is attached before `start` runs. `argument` is a root
// until then, and the exit value is one until the thread is joined or disowned. A cooperative
// thread waits for either call in a blocking region.
STILLPOINT_API int create_thread(NativeHandle* handle, const void* attributes,
                                 void* (*start)(void*), void* argument);
// Returns once a thread from create_thread has attached, so that it can be found. Returns at once
// for any other handle, and while the caller lists or holds threads, since none can attach then.
STILLPOINT_API void await_thread_start(NativeHandle handle);
STILLPOINT_API int join_thread(NativeHandle handle, void** exit_value);
STILLPOINT_API int disown_thread(NativeHandle handle);  // pthread_detach
[[noreturn]] STILLPOINT_API void exit_thread(void* exit_value);

// Runs `body` in a blocking region: no stop interrupts the thread or waits for it, and it cannot
// leave while the world is stopped. `body` must leave managed memory alone. Its frames are not
// roots. It may throw, longjmp out or be cancelled, but it may not switch fibers.
STILLPOINT_API void run_blocking(FunctionRef<void()> body);
// Inside a blocking region, runs `body` as an ordinary thread again. The two nest to any depth.
STILLPOINT_API void run_active(FunctionRef<void()> body);
// Takes `mutex`, and does any waiting in a blocking region, with signals held off.
STILLPOINT_API void lock_blocking(Mutex& mutex);

// Saves the caller's registers and stack pointer, then runs `body`. Inside it, the roots of the
// calling thread are that snapshot, so that a collector's own frames are not among them. The
// innermost call wins. `body` must return.
STILLPOINT_API void with_saved_context(FunctionRef<void()> body);

// Any hook may be null. Set them before a second thread attaches.
struct RuntimeHooks {
  // On that thread, still attached, with no lock held.
  void (*on_detach)(Thread&) = nullptr;
  // Before the registry's lock is taken. The loader's is not held.
  void (*before_fork)() = nullptr;
  void (*after_fork_in_parent)() = nullptr;
  // The registry already holds only the forking thread.
  void (*after_fork_in_child)() = nullptr;
  // For a thread that is gone without a detach: it made a raw exit call, this is a child process,
  // or this is Windows. On another thread, with the registry locked, perhaps during a stop.
  void (*on_lost)(Thread&) = nullptr;
};
STILLPOINT_API void set_runtime_hooks(const RuntimeHooks& hooks);

// The fork handlers, which the first attach installs. A program may call them around a fork of
// its own as well: they nest.
STILLPOINT_API void prepare_fork();
STILLPOINT_API void finish_fork_in_parent();
STILLPOINT_API void finish_fork_in_child();

}  // namespace stillpoint
