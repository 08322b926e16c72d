// Makes a launcher and its child look like one process to whoever sends signals.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>

namespace stillpoint::launch {

// Holds back every signal while it lives. Create it before forking, so that none is missed.
class SignalRelay {
 public:
  SignalRelay();
  ~SignalRelay() { restore(); }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;

  // Puts back the mask and dispositions that the launcher inherited. The child calls it too.
  void restore() const;

  // Passes signals on until `child` ends, and returns its wait status.
  int wait_for(pid_t child, rusage& usage);

  // The last signal that asked for an end, or zero.
  int interruption() const { return interruption_; }

 private:
  void pass_on(const siginfo_t& signal, pid_t child);
  void stop_like_child(int signal);

  sigset_t inherited_mask_{};
  sighandler_t inherited_child_handler_;
  int interruption_ = 0;
  bool asked_to_stop_ = false;
};

// Takes the default action for `signal` now, whatever the mask and the disposition.
void take_default_action(int signal);

}  // namespace stillpoint::launch
