#include "launch/program.hpp"

#include <link.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>

namespace stillpoint::launch {
namespace {

namespace fs = std::filesystem;

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// The file that execvp took `name` to mean, or an empty path.
fs::path locate(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), F_OK) == 0 ? name : "";
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path file = fs::path(folder) / name;
    std::error_code ignored;
    if (fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

template <typename Record>
std::optional<Record> read_at(const fs::path& file, std::uint64_t offset) {
  std::ifstream stream(file, std::ios::binary);
  Record record;
  stream.seekg(static_cast<std::streamoff>(offset));
  if (!stream.read(reinterpret_cast<char*>(&record), sizeof record)) return std::nullopt;
  return record;
}

std::optional<ElfW(Ehdr)> elf_header(const fs::path& file) {
  const auto header = read_at<ElfW(Ehdr)>(file, 0);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  return header;
}

bool is_for_this_machine(const ElfW(Ehdr) & header) {
  const auto own = elf_header(own_executable());
  return !own ||
         (header.e_machine == own->e_machine && header.e_ident[EI_CLASS] == own->e_ident[EI_CLASS]);
}

bool names_a_loader(const fs::path& file, const ElfW(Ehdr) & header) {
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read_at<ElfW(Phdr)>(file, header.e_phoff + i * header.e_phentsize);
    if (segment && segment->p_type == PT_INTERP) return true;
  }
  return false;
}

bool gains_privileges(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return false;
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(file.c_str(), "security.capability", nullptr, 0) > 0);
}

// What follows "#!", or nothing if the file is no script.
std::optional<std::string> interpreter_line(const fs::path& file) {
  char line[256] = {};
  std::ifstream(file).getline(line, sizeof line);
  if (std::strncmp(line, "#!", 2) != 0) return std::nullopt;
  return line + 2;
}

std::string explain_missing_interpreter(const fs::path& file) {
  const auto line = interpreter_line(file);
  if (!line) return "the dynamic loader that it names is missing";
  if (line->ends_with('\r')) return "its #! line ends in a carriage return";
  return "its interpreter is missing (#!" + *line + ")";
}

}  // namespace

StartError explain_start_failure(const std::string& name, int error_number) {
  const fs::path file = locate(name);
  std::error_code ignored;
  std::string reason = std::strerror(error_number);
  if (error_number == ENOENT && file.empty()) {
    reason = name.find('/') == std::string::npos ? "command not found" : "no such file";
    if (name.find(' ') != std::string::npos) reason += " (give each argument as a separate word)";
    return {name + ": " + reason, kNotFound};
  }
  if (error_number == ENOENT) {
    reason = explain_missing_interpreter(file);
  } else if (fs::is_directory(file, ignored)) {
    reason = "it is a directory";
  } else if (error_number == EACCES && !file.empty()) {
    reason = "it is not executable";
  }
  return {"cannot run " + name + ": " + reason, kCannotExecute};
}

std::string explain_unused_collector(const std::string& name) {
  const fs::path file = locate(name);
  if (interpreter_line(file)) {
    return "it is a script, and either started no program that uses libgc.so.1 or cleared the "
           "environment first";
  }
  if (gains_privileges(file)) {
    return "it is set-user-ID, set-group-ID or has capabilities, so the loader takes no other "
           "library for it";
  }
  if (const auto header = elf_header(file)) {
    if (!is_for_this_machine(*header)) return "it is built for another architecture";
    if (!names_a_loader(file, *header)) {
      return "it is linked statically, so its collector, if it has one, cannot be replaced";
    }
  }
  return "it does not use libgc.so.1, has its own copy linked in, or ended before it allocated";
}

}  // namespace stillpoint::launch
