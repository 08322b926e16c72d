// Holds every thread of the process still for a dump, attached or not.
//
// This is apart from the thread layer's stop because it must work when that cannot: the crash may
// have come inside a stop, or on a thread that holds the registry's lock.
#pragma once

#include <stillpoint/context.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/thread.hpp>

#include <cstdint>
#include <string_view>

namespace stillpoint::os {

struct ThreadSighting {
  enum class Registers : std::uint8_t {
    kAll,       // It answered, or it is the caller.
    kPosition,  // It did not, but it sleeps, and the system knows its instruction and stack
                // pointer.
    kNone,
  };

  NativeId id = 0;
  std::string_view name;
  std::string_view state;          // The system's word for it, before it was interrupted.
  const Thread* thread = nullptr;  // If it is attached and has answered.
  Registers registers = Registers::kNone;
  Context context;
};

// One at a time in the process. No lock that others take, and no allocation.
class RollCall {
 public:
  // Waits a bounded time for its turn. False if that does not come.
  static bool take_turn();
  static void end_turn();

  // During a turn. Returns when every thread has answered, or plainly will not.
  RollCall();
  RollCall(const RollCall&) = delete;
  RollCall& operator=(const RollCall&) = delete;

  // The caller comes first, with `own` as its registers. False if the others cannot be listed.
  bool for_each(const Context& own, FunctionRef<void(const ThreadSighting&)> visit) const;

  // Lets the threads go on. After a crash they never do.
  void dismiss();

  struct Answer;

 private:
  static constexpr unsigned kBuckets = 256;

  unsigned call_missing(bool wait_for_masked);
  unsigned collect(Answer* answers);
  const Answer* find(NativeId id) const;

  Answer* buckets_[kBuckets] = {};
};

}  // namespace stillpoint::os
