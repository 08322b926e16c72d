#include "files.hpp"

#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iostream>

#include "analysis/decoder.hpp"
#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

namespace fs = std::filesystem;

std::runtime_error failure(const std::string& action, const std::string& file) {
  return std::runtime_error("cannot " + action + " '" + launch::printable(file) +
                            "': " + std::strerror(errno));
}

auto load(Input&& input, auto parse) {
  try {
    return parse(std::move(input.bytes));
  } catch (const analysis::BadFile& problem) {
    throw std::runtime_error(input.name + " " + problem.what());
  }
}

}  // namespace

// Stops early if the contents are not ours, which may be endless.
Input read_input(const std::string& file) {
  std::ifstream in(file == "-" ? "/dev/stdin" : file, std::ios::binary);
  Input input{file == "-" ? "standard input" : launch::printable(file), ""};
  std::string& bytes = input.bytes;
  char buffer[65536];
  while (in.read(buffer, sizeof buffer).gcount() > 0) {
    const bool is_start = bytes.empty();
    bytes.append(buffer, in.gcount());
    if (!is_start) continue;
    if (!bytes.starts_with("stillpoint-")) return input;
    std::error_code unknown;
    if (const std::uintmax_t size = fs::file_size(file, unknown); !unknown) bytes.reserve(size);
  }
  if (!in.eof()) throw failure("read", file);
  return input;
}

analysis::Recording load_recording(Input input) {
  return load(std::move(input), analysis::read_recording);
}

analysis::Snapshot load_snapshot(Input input, const analysis::Progress& progress) {
  return load(std::move(input),
              [&](std::string bytes) { return analysis::Snapshot(std::move(bytes), progress); });
}

bool is_recording(const Input& input) {
  if (input.bytes.starts_with(inspect::kRecordingMagic)) return true;
  if (input.bytes.starts_with(inspect::kSnapshotMagic)) return false;
  throw std::runtime_error(input.name + (input.bytes.empty()
                                             ? " is empty"
                                             : " is neither a recording nor a heap snapshot"));
}

void check_writable(const fs::path& file, const std::string& what) {
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error("cannot write " + what + " to '" + file.string() + "': " + why);
  };
  if (!file.has_filename()) refuse("that is not the name of a file");
  if (fs::is_directory(file)) refuse("it is a directory");
  const fs::path holder = fs::exists(file) ? file : fs::absolute(file).parent_path() / ".";
  if (access(holder.c_str(), W_OK) != 0) refuse(std::strerror(errno));
}

void check_not_input(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code unknown;
    if (fs::equivalent(input, output, unknown)) {
      throw std::runtime_error("the output would replace the input " + launch::printable(input));
    }
  }
}

void save(const std::string& file, const std::function<void(std::ostream&)>& write) {
  std::ofstream opened;
  // A name such as /dev/stderr may stand for a file that the program has written to.
  if (file != "-") opened.open(file, file.starts_with("/dev/") ? std::ios::app : std::ios::trunc);
  std::ostream& out = file == "-" ? std::cout : opened;
  if (out) write(out);
  if (!out.flush()) throw failure("write", file == "-" ? "standard output" : file);
}

}  // namespace stillpoint::command
