// Keeps the calling thread from being stopped, whether or not it is attached.
#pragma once

#include <stillpoint/thread.hpp>

namespace stillpoint::os {

struct StopShield {
  static StopShield raise() {
    Thread* self = Thread::current();
    // Nothing interrupts a cooperative thread, and leaving the region would be a poll.
    if (self == nullptr || self->stop_mode() == StopMode::kCooperative) return {nullptr};
    self->enter_critical();
    return {self};
  }
  void lower() const {
    if (thread != nullptr) thread->leave_critical();
  }

  Thread* thread;
};

}  // namespace stillpoint::os
