// Stopping threads: all of them, or one at a time.
//
// A thread's registers and stack mean something only while it stands still. StoppedWorld and
// StoppedThread are the proof that it does. A stopped thread may hold any lock, malloc's and the
// loader's included, so code that runs under either must not allocate or call the loader.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/thread.hpp>

#include <chrono>

namespace stillpoint {

// A stop gives up when no thread has answered for this long. With this patience and no other, it
// waits five times as long for a thread that the kernel or a debugger keeps from running.
inline constexpr std::chrono::nanoseconds kDefaultPatience = std::chrono::seconds(2);

struct RootVisitor {
  // Scan these words now, conservatively. They may be a copy that is gone afterwards.
  FunctionRef<void(AddressRange)> visit;
  // For a stack pointer outside every known stack: the runtime's own block around it (a coroutine
  // stack allocated in the collected heap), or an empty range.
  FunctionRef<AddressRange(Address)> enclosing_block;
};

// One thread that stands still, for the length of the callback that receives this.
class StoppedThread {
 public:
  StoppedThread(const StoppedThread&) = delete;
  StoppedThread& operator=(const StoppedThread&) = delete;

  Thread& thread() const { return thread_; }
  // Where it stopped, or where it entered its blocking region.
  STILLPOINT_API const Context& context() const;
  // Has it go on with other registers. False unless context().interrupted, and where the system
  // says that they may be stale.
  STILLPOINT_API bool set_context(const Context& context) const;
  // Its registers, the stacks that it is using, and its static thread-local data.
  STILLPOINT_API void visit_roots(const RootVisitor& visitor) const;

 private:
  friend struct ThreadRecord;
  explicit StoppedThread(Thread& thread) : thread_(thread) {}

  Thread& thread_;
};

// Belongs to the thread that made it, which need not be attached.
class [[nodiscard]] StoppedWorld {
 public:
  // Stops every other attached thread, with no system call if none is running. If one cannot be
  // stopped in time, all are released and the object is false.
  STILLPOINT_API explicit StoppedWorld(std::chrono::nanoseconds patience = kDefaultPatience);
  STILLPOINT_API ~StoppedWorld();
  StoppedWorld(const StoppedWorld&) = delete;
  StoppedWorld& operator=(const StoppedWorld&) = delete;

  explicit operator bool() const { return stopped_; }
  // Which thread did not stop, its state and why. Empty after a success.
  const char* failure() const { return failure_; }

  // Both include the caller, if it is attached.
  STILLPOINT_API void for_each_thread(FunctionRef<void(Thread&)> visit) const;
  STILLPOINT_API void inspect_threads(FunctionRef<void(const StoppedThread&)> visit) const;

  // Everything that threads hold: registers, the active parts of their stacks, alternate and
  // coroutine stacks, parked fibers, thread-local variables, thread-specific values,
  // AddressSanitizer's fake frames, and the arguments and exit values of create_thread. The
  // thread-locals of libraries loaded at run time are found only inside with_pinned_modules.
  STILLPOINT_API void visit_roots(const RootVisitor& visitor) const;

 private:
  Thread* held_ = nullptr;
  bool stopped_ = false;
  bool discovers_ = false;
  char failure_[254];
};

enum class StopResult : unsigned char {
  kDone,
  kGone,     // The thread has detached.
  kStalled,  // It did not stop in time. The event log has the address, if one is known.
  kRefused,  // The call makes no sense here, such as resuming a thread that is not suspended.
};

// Holds one thread still, runs `visit` on the calling thread, and lets it go. The others run on.
// The target may be the caller, a suspended thread, or one in a stopped world.
STILLPOINT_API StopResult handshake(ThreadRef thread, FunctionRef<void(const StoppedThread&)> visit,
                                    std::chrono::nanoseconds patience = kDefaultPatience);
// The same with each attached thread in turn, the caller too. Returns how many stalled.
STILLPOINT_API unsigned handshake_all(FunctionRef<void(const StoppedThread&)> visit,
                                      std::chrono::nanoseconds patience = kDefaultPatience);

// A thread stays still until it has been resumed as often as it was suspended. One that suspends
// itself returns then. One in a blocking region carries on, but cannot leave it.
STILLPOINT_API StopResult suspend(ThreadRef thread,
                                  std::chrono::nanoseconds patience = kDefaultPatience);
STILLPOINT_API StopResult resume(ThreadRef thread);
STILLPOINT_API unsigned suspend_count(ThreadRef thread);

// A thread interrupted inside such code is let go and tried again, with back-off, until it is
// outside. False if the range is empty or overlaps another, or if memory ran out.
[[nodiscard]] STILLPOINT_API bool add_critical_code(AddressRange code);
STILLPOINT_API void remove_critical_code(AddressRange code);
// For a runtime that has its own index of code: asked as well, in a signal handler.
STILLPOINT_API void set_critical_code_test(bool (*is_critical)(Address ip));

// Called on a thread that parks, perhaps in a signal handler: before it counts as stopped, and
// before it goes on. Either may be null.
struct SuspensionCallbacks {
  void (*on_suspend)(Thread&, const Context&) = nullptr;
  void (*on_resume)(Thread&) = nullptr;
};
STILLPOINT_API void set_suspension_callbacks(const SuspensionCallbacks& callbacks);

// SIGPWR unless set. Setting fails once the signal has been used, or if it cannot be caught.
STILLPOINT_API int stop_signal();
STILLPOINT_API bool set_stop_signal(int signal);

// From now on a thread that has a signal stack is stopped on that, so a stop cannot overflow its
// own. It is not the default, because some programs leave a signal stack that is tiny or gone.
STILLPOINT_API void stop_on_alternate_stacks();

}  // namespace stillpoint
