// Injection by LD_PRELOAD. A preloaded library satisfies every later request for its SONAME, so
// the loader never searches an RPATH for it.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>

#include "launch/injection.hpp"

namespace stillpoint::launch {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPreload = "LD_PRELOAD";

// The loader splits at spaces and colons and expands $LIB, and offers no way to quote.
bool loader_can_spell(const fs::path& path) {
  return path.native().find_first_of(" :$") == std::string::npos;
}

// Nobody else may be able to change what programs will load from here.
fs::path private_folder() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  const bool usable = runtime != nullptr && runtime[0] == '/' && loader_can_spell(runtime) &&
                      access(runtime, W_OK) == 0;
  fs::path folder = fs::path(usable ? runtime : "/tmp") / "stillpoint-";
  folder += std::to_string(geteuid());
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw std::runtime_error("the libraries' path has a space, colon or dollar sign, and " +
                             folder.string() + " is not a private folder to link to them from");
  }
  return folder;
}

// The link stays, because the program's descendants may outlive the launcher.
fs::path alias_for(const fs::path& folder) {
  fs::path alias = private_folder() / std::to_string(std::hash<std::string>{}(folder));
  std::error_code error;
  fs::create_directory_symlink(folder, alias, error);
  if (fs::read_symlink(alias, error) != folder) {
    throw std::runtime_error("cannot link " + alias.string() + " to " + folder.string());
  }
  return alias;
}

}  // namespace

void inject(const fs::path& library, Environment& environment) {
  fs::path path = fs::absolute(library);
  if (!loader_can_spell(path)) path = alias_for(path.parent_path()) / path.filename();
  const char* inherited = std::getenv(kPreload);
  std::string& list = environment.try_emplace(kPreload, inherited ? inherited : "").first->second;
  // Last, because a sanitizer's runtime insists on being first.
  if (!list.empty()) list += ':';
  list += path;
}

}  // namespace stillpoint::launch
