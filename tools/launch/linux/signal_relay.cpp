#include "launch/linux/signal_relay.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "launch/linux/system_call.hpp"

namespace stillpoint::launch {
namespace {

sigset_t every_signal() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

bool is_job_control_stop(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool asks_for_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// A terminal signals the whole process group, except that a hang-up goes to the session's leader
// alone. An alarm that was set before the launcher started is meant for the program.
bool child_has_it_too(const siginfo_t& signal, pid_t child) {
  if (signal.si_code != SI_KERNEL) return signal.si_pid == child;
  if (getpgid(child) != getpgrp()) return false;  // It left the group, as `timeout` does.
  if (signal.si_signo == SIGHUP || signal.si_signo == SIGCONT) return getsid(0) != getpid();
  return signal.si_signo != SIGALRM;
}

}  // namespace

// With SIGCHLD ignored, the kernel would discard the child's status.
SignalRelay::SignalRelay() : inherited_child_handler_(std::signal(SIGCHLD, SIG_DFL)) {
  const sigset_t all = every_signal();
  sigprocmask(SIG_BLOCK, &all, &inherited_mask_);
}

void SignalRelay::restore() const {
  std::signal(SIGCHLD, inherited_child_handler_);
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

int SignalRelay::wait_for(pid_t child, rusage& usage) {
  const sigset_t all = every_signal();
  for (;;) {
    siginfo_t signal;
    if (sigwaitinfo(&all, &signal) < 0) continue;
    if (signal.si_signo != SIGCHLD) {
      pass_on(signal, child);
      continue;
    }
    int status = 0;
    if (or_throw(wait4(child, &status, WNOHANG | WUNTRACED, &usage), "cannot wait") == 0) continue;
    if (WIFSTOPPED(status)) {
      stop_like_child(WSTOPSIG(status));
      continue;
    }
    // What is still pending came too late for the child, and must not cost us its status.
    for (const timespec now{}; sigtimedwait(&all, &signal, &now) > 0;) pass_on(signal, 0);
    return status;
  }
}

void SignalRelay::pass_on(const siginfo_t& signal, pid_t child) {
  const int number = signal.si_signo;
  if (asks_for_end(number) && !is_ignored(number)) interruption_ = number;
  if (is_job_control_stop(number)) asked_to_stop_ = true;
  if (number == SIGCONT) asked_to_stop_ = false;
  if (child == 0 || child_has_it_too(signal, child)) return;
  if (signal.si_code == SI_QUEUE) {
    sigqueue(child, number, signal.si_value);
  } else {
    kill(child, number);
  }
}

// A shell takes the terminal back only when its own child stops. But whoever sends SIGSTOP to the
// program alone will also continue it alone, and then the launcher must still be awake.
void SignalRelay::stop_like_child(int signal) {
  if (is_job_control_stop(signal) || asked_to_stop_) take_default_action(signal);
}

void take_default_action(int signal) {
  sigset_t only, mask;
  sigemptyset(&only);
  sigaddset(&only, signal);
  const sighandler_t handler = std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, &mask);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::signal(signal, handler);
}

}  // namespace stillpoint::launch
