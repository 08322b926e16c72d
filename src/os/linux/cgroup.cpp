#include "os/linux/cgroup.hpp"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <string_view>

#include "base/text_writer.hpp"
#include "os/linux/text_file.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kPathBytes = 768;

// Version 1 writes "no limit" as the largest multiple of the page size.
constexpr std::uint64_t kNoMemoryLimit = std::uint64_t{1} << 62;

void for_each_line_in(std::string_view folder, const char* file,
                      FunctionRef<bool(std::string_view)> visit) {
  char path[kPathBytes];
  if (!(TextWriter(path) << folder << '/' << file).truncated()) for_each_line(path, visit);
}

struct Group {
  std::string_view folder;
  bool unified;  // Version 2.

  // The number in the given field of a file's first line.
  std::optional<std::uint64_t> number(const char* file, int field = 0) const {
    std::optional<std::uint64_t> result;
    for_each_line_in(folder, file, [&](std::string_view line) {
      while (field-- > 0) take_field(line);
      result = leading_number(line);
      return false;
    });
    return result;
  }

  std::uint64_t page_cache_bytes() const {
    std::uint64_t bytes = 0;
    for_each_line_in(folder, "memory.stat", [&](std::string_view line) {
      const std::string_view key = take_field(line);
      if (key == (unified ? "active_file" : "total_active_file") ||
          key == (unified ? "inactive_file" : "total_inactive_file")) {
        bytes += leading_number(line).value_or(0);
      }
      return true;
    });
    return bytes;
  }
};

bool lists(std::string_view commas, std::string_view name) {
  while (!commas.empty()) {
    if (take_field(commas, ',') == name) return true;
  }
  return false;
}

// mountinfo writes a blank, a newline or a backslash as a backslash and three octal digits.
void append_unescaped(TextWriter& path, std::string_view text) {
  path << take_field(text, '\\');
  while (text.size() >= 3) {
    path << static_cast<char>(leading_number({text.data(), 3}, 8).value_or('?'));
    text.remove_prefix(3);
    path << take_field(text, '\\');
  }
}

// Appends the process's path in the controller's hierarchy, and says whether that is version 2.
bool find_membership(const char* process, std::string_view controller, TextWriter& path) {
  for (const bool unified : {false, true}) {
    for_each_line_in(process, "cgroup", [&](std::string_view line) {
      take_field(line, ':');
      const std::string_view controllers = take_field(line, ':');
      if (unified ? controllers.empty() : lists(controllers, controller)) path << line;
      return path.text().empty();
    });
    if (!path.text().empty()) return unified;
  }
  return false;
}

// Visits the process's own group, then each ancestor that the mount shows.
void for_each_group(const char* process, std::string_view controller,
                    FunctionRef<void(const Group&)> visit) {
  char membership_buffer[kPathBytes];
  TextWriter membership(membership_buffer);
  const bool unified = find_membership(process, controller, membership);
  if (membership.text().empty()) return;

  char folder_buffer[kPathBytes];
  TextWriter folder(folder_buffer);
  std::size_t mount_length = 0;
  for_each_line_in(process, "mountinfo", [&](std::string_view line) {
    for (int skipped = 0; skipped < 3; ++skipped) take_field(line);
    const std::string_view escaped_root = take_field(line);
    const std::string_view mount_point = take_field(line);
    while (!line.empty() && take_field(line) != "-") {
    }
    if (take_field(line) != (unified ? "cgroup2" : "cgroup")) return true;
    take_field(line);
    if (!unified && !lists(line, controller)) return true;

    char root_buffer[kPathBytes];
    TextWriter root(root_buffer);
    if (escaped_root != "/") append_unescaped(root, escaped_root);
    std::string_view below = membership.text();
    if (!below.starts_with(root.text())) return true;
    below.remove_prefix(root.text().size());
    if (!below.empty() && below.front() != '/') return true;
    append_unescaped(folder, mount_point);
    mount_length = folder.text().size();
    if (below != "/") folder << below;
    return false;
  });
  if (mount_length == 0 || folder.truncated()) return;

  for (std::string_view path = folder.text();; path = {path.data(), path.rfind('/')}) {
    visit({path, unified});
    if (path.size() <= mount_length) return;
  }
}

}  // namespace

std::optional<unsigned> cgroup_cpu_quota(const char* process) {
  std::optional<unsigned> fewest;
  for_each_group(process, "cpu", [&](const Group& group) {
    const auto quota = group.number(group.unified ? "cpu.max" : "cpu.cfs_quota_us");
    if (!quota || *quota == 0) return;
    const auto period =
        group.unified ? group.number("cpu.max", 1) : group.number("cpu.cfs_period_us");
    if (!period || *period == 0) return;
    fewest = std::min<std::uint64_t>((*quota - 1) / *period + 1, fewest.value_or(UINT_MAX));
  });
  return fewest;
}

std::optional<MemoryLimit> cgroup_memory_limit(const char* process) {
  std::optional<MemoryLimit> tightest;
  for_each_group(process, "memory", [&](const Group& group) {
    const auto limit = group.number(group.unified ? "memory.max" : "memory.limit_in_bytes");
    if (!limit || *limit >= kNoMemoryLimit || *limit > SIZE_MAX) return;
    std::uint64_t used =
        group.number(group.unified ? "memory.current" : "memory.usage_in_bytes").value_or(0);
    used = std::min(used - std::min(used, group.page_cache_bytes()), *limit);
    if (!tightest || *limit - used < tightest->limit - tightest->used) {
      tightest = {static_cast<std::size_t>(*limit), static_cast<std::size_t>(used)};
    }
  });
  return tightest;
}

}  // namespace stillpoint::os
