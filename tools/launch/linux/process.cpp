#include "launch/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "launch/linux/signal_relay.hpp"
#include "launch/linux/system_call.hpp"
#include "launch/program.hpp"

namespace stillpoint::launch {
namespace {

bool pin_to_one_cpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

bool redirect(const ScratchFile* file, int stream) {
  return file == nullptr ||
         (lseek(file->descriptor(), 0, SEEK_SET) == 0 && dup2(file->descriptor(), stream) >= 0);
}

// Returns only on failure, with the error number.
int execute(const Command& command, const Streams& streams) {
  for (const auto& [name, value] : command.environment) setenv(name.c_str(), value.c_str(), 1);
  if (!command.process_id_variable.empty()) {
    setenv(command.process_id_variable.c_str(), std::to_string(getpid()).c_str(), 1);
  }
  std::vector<char*> arguments;
  arguments.reserve(command.arguments.size() + 1);
  for (const std::string& word : command.arguments) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  if (redirect(streams.input, STDIN_FILENO) && redirect(streams.output, STDOUT_FILENO) &&
      redirect(streams.errors, STDERR_FILENO) && (!command.one_cpu || pin_to_one_cpu()) &&
      (command.directory.empty() || chdir(command.directory.c_str()) == 0)) {
    execvp(arguments[0], arguments.data());
  }
  return errno;
}

// By fork and not posix_spawn: a process's peak RSS includes the image it had before exec, which
// after vfork is all of the launcher, and after fork only its few private pages.
pid_t start(const Command& command, const Streams& streams, const SignalRelay& relay) {
  int failure[2];  // Carries an error number, or is closed by exec.
  or_throw(pipe2(failure, O_CLOEXEC), "cannot create a pipe");
  const pid_t launcher = getpid();
  const pid_t child = or_throw(fork(), "cannot start a process");
  if (child == 0) {
    const int report = fcntl(failure[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(EXIT_FAILURE);
    relay.restore();
    const int error = execute(command, streams);
    _exit(write(report, &error, sizeof error) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  close(failure[1]);
  int error = 0;
  const bool failed = read(failure[0], &error, sizeof error) > 0;
  close(failure[0]);
  if (!failed) return child;
  waitpid(child, nullptr, 0);
  throw explain_start_failure(command.arguments[0], error);
}

void close_all_but_standard_error() {
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  closefrom(STDERR_FILENO + 1);
}

double seconds(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

}  // namespace

Outcome run(const Command& command, const Streams& streams) {
  std::fflush(nullptr);
  SignalRelay relay;
  const auto began = std::chrono::steady_clock::now();
  const pid_t child = start(command, streams, relay);
  if (streams.hand_over) close_all_but_standard_error();
  rusage usage{};
  const int status = relay.wait_for(child, usage);
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - began;
  return {
      .ending = WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)}
                                    : Ending{.status = WEXITSTATUS(status)},
      .wall_seconds = wall.count(),
      .cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime),
      .peak_mebibytes = static_cast<double>(usage.ru_maxrss) / 1024,
      .interruption = relay.interruption(),
  };
}

void become(const Command& command) {
  throw explain_start_failure(command.arguments[0], execute(command, {}));
}

void end_like(Ending ending) {
  std::fflush(nullptr);
  if (ending.signal == 0) _exit(ending.status);
  prctl(PR_SET_DUMPABLE, 0);  // Our core must not overwrite the program's.
  take_default_action(ending.signal);
  _exit(128 + ending.signal);  // Process 1 is immune to its own signals.
}

std::string describe(Ending ending) {
  if (ending.signal == 0) return "exit status " + std::to_string(ending.status);
  return "signal " + std::to_string(ending.signal) + " (" + strsignal(ending.signal) + ")";
}

std::filesystem::path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace stillpoint::launch
