// The requester's side of a stop. Everything here needs the registry's lock.
#pragma once

#include <chrono>

#include "base/text_writer.hpp"
#include "threads/record.hpp"

namespace stillpoint {

// No sooner, and no more often, does a request ask the system whether it detains the stragglers.
inline constexpr std::chrono::nanoseconds kDetainedAfter = std::chrono::milliseconds(50);

// Holds some threads still. Threads that an enclosing request holds stay with that one.
class StopRequest {
 public:
  // `others` is how many threads may have to be waited for, as far as spinning is concerned.
  explicit StopRequest(unsigned others) : others_(others) {}

  // Begins to stop a thread other than the caller.
  void ask(ThreadRecord& thread);
  // True once all stand still. Threads that turn out to be dead are dropped from the registry.
  // It also ends when only threads that the system detains have yet to answer, for `grace`.
  bool await(std::chrono::nanoseconds patience, std::chrono::nanoseconds grace);
  // One of those, or zero.
  NativeId detained() const { return detained_; }
  void describe_stall(TextWriter& text) const;

  // The threads that were held, to be passed to let_go whether await succeeded or not.
  ThreadRecord* held() const { return held_; }

 private:
  void hold(ThreadRecord& thread);
  void interrupt(ThreadRecord& thread, os::Urgency urgency);
  void nudge_stragglers(std::chrono::nanoseconds silence);
  bool await_slowly(std::chrono::nanoseconds patience, std::chrono::nanoseconds grace);
  bool only_known_stragglers_remain() const;
  bool excuse_stragglers();
  void give_up();

  unsigned others_;
  ThreadRecord* held_ = nullptr;
  const ThreadRecord* straggler_ = nullptr;
  NativeId detained_ = 0;
  bool asked_any_ = false;
  bool asked_hybrid_ = false;
  bool spins_ = false;
};

// Ends a request. Suspended threads stay still.
void let_go(ThreadRecord* held);

}  // namespace stillpoint
