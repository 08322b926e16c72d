// Runs other programs so that they cannot tell that a launcher stands in between.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/scratch.hpp"

namespace stillpoint::launch {

// Variables to set on top of the launcher's own.
using Environment = std::map<std::string, std::string>;

struct Command {
  std::vector<std::string> arguments;
  Environment environment{};
  std::filesystem::path directory{};  // Empty for the launcher's own.
  bool one_cpu = false;
  std::string process_id_variable{};  // If not empty, it is set to the id that the program gets.
};

// A null stream is the launcher's own.
struct Streams {
  const ScratchFile* input = nullptr;
  const ScratchFile* output = nullptr;
  const ScratchFile* errors = nullptr;
  // The launcher closes all it inherited but standard error, so that the far end of a pipe
  // notices when the program closes its own.
  bool hand_over = false;
};

struct Ending {
  int status = 0;
  int signal = 0;  // Not zero if a signal ended the program.

  bool succeeded() const { return status == 0 && signal == 0; }
  bool operator==(const Ending&) const = default;
};

// The times and the memory cover the program and the descendants it waited for.
struct Outcome {
  Ending ending;
  double wall_seconds = 0;
  double cpu_seconds = 0;
  double peak_mebibytes = 0;  // Of the largest process.
  int interruption = 0;       // A signal that asked the launcher to quit meanwhile.
};

// The program could not be started. `status` is what a shell would exit with.
struct StartError : std::runtime_error {
  StartError(const std::string& message, int exit_status)
      : std::runtime_error(message), status(exit_status) {}
  int status;
};

// Waits for the program, passing signals on to it. It dies if the launcher is killed.
Outcome run(const Command& command, const Streams& streams = {});

// Makes this process the program.
[[noreturn]] void become(const Command& command);

// Ends this process the same way, by the same signal if need be.
[[noreturn]] void end_like(Ending ending);

// "exit status 3" or "signal 11 (Segmentation fault)".
std::string describe(Ending ending);

std::filesystem::path own_executable();
bool errors_go_to_terminal();

}  // namespace stillpoint::launch
