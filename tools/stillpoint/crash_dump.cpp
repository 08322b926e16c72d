#include "crash_dump.hpp"

#include <strings.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "files.hpp"
#include "launch/injection.hpp"
#include "shim/settings.hpp"

namespace stillpoint::command {
namespace {

namespace fs = std::filesystem;

// The others cannot be caught, report crashes, or are the thread layer's own.
constexpr int kRequestSignals[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGHUP, SIGINT, SIGTERM};

// The program and its children may change directory. A percent sign in ours is no pattern.
std::string absolute_pattern(const fs::path& file) {
  std::string directory;
  for (const char letter : fs::current_path().string())
    directory.append(letter == '%' ? 2 : 1, letter);
  return (fs::path(directory) / file).string();
}

}  // namespace

int parse_signal(const std::string& word, const std::string& action) {
  std::string choices;
  for (const int signal : kRequestSignals) {
    const std::string name = sigabbrev_np(signal);
    for (const std::string& spelling : {name, "SIG" + name, std::to_string(signal)}) {
      if (strcasecmp(word.c_str(), spelling.c_str()) == 0) return signal;
    }
    choices += " " + name;
  }
  throw std::runtime_error("cannot " + action + " on signal '" + word + "'; the choices are" +
                           choices);
}

void arrange_dumps(const std::string& file, const std::string& signal,
                   launch::Environment& environment) {
  check_writable(file, "a dump");
  environment[shim::kDumpFileVariable] = absolute_pattern(file);
  if (!signal.empty())
    environment[shim::kDumpSignalVariable] = std::to_string(parse_signal(signal, "dump"));
  launch::inject(launch::find_own_library(shim::kLibrary), environment);
}

}  // namespace stillpoint::command
