// The environment variables, read once as the collector starts.
#include <stillpoint/system.hpp>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/check.hpp"
#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

namespace stillpoint::libgc {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  text.remove_suffix(text.size() - (text.find_last_not_of(kBlanks) + 1));
  return text;
}

// Whatever the locale.
bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char a, char b) {
    return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b;
  });
}

class Variable {
 public:
  explicit Variable(const char* name) : name_(name), value_(std::getenv(name)) {}

  // libgc's switches are on whatever their value.
  bool is_set() const { return value_ != nullptr; }
  const char* value() const { return value_; }

  std::optional<std::size_t> count(std::size_t least = 0) const {
    const auto number = parse(1, false);
    if (number >= least) return number;
    return refuse(least == 0 ? "a whole number" : "a whole number above zero");
  }

  std::optional<std::size_t> bytes(std::size_t plain_unit = 1) const {
    if (const auto number = parse(plain_unit, true)) return number;
    return refuse("a size such as 512M: a whole number, then K, M, G or T, below 2^64");
  }

  // The position of the value among `words`.
  std::optional<std::size_t> choice(std::initializer_list<std::string_view> words,
                                    const char* expected) const {
    const auto* found =
        std::ranges::find_if(words, [&](auto word) { return is_word(text(), word); });
    return found != words.end() ? std::optional<std::size_t>(found - words.begin())
                                : refuse(expected);
  }

  std::optional<bool> on_or_off() const {
    const auto index = choice({"0", "1", "off", "on", "no", "yes", "false", "true"}, "on or off");
    return index ? std::optional(*index % 2 == 1) : std::nullopt;
  }

 private:
  std::string_view text() const { return value_ != nullptr ? trimmed(value_) : ""; }

  std::optional<std::size_t> parse(std::uint64_t unit, bool takes_suffix) const {
    const std::string_view all = text();
    std::uint64_t number = 0;
    const auto [rest, error] = std::from_chars(all.begin(), all.end(), number);
    if (error != std::errc{}) return std::nullopt;
    std::string_view suffix = trimmed({rest, all.end()});
    if (!suffix.empty()) {
      const std::size_t power = std::string_view("bBkKmMgGtT").find(suffix.front()) / 2;
      suffix.remove_prefix(1);
      const bool well_ended =
          suffix.empty() || (power != 0 && (is_word(suffix, "b") || is_word(suffix, "ib")));
      if (!takes_suffix || power > 4 || !well_ended) {
        return std::nullopt;
      }
      unit = std::uint64_t{1} << (10 * power);
    }
    if (number > UINT64_MAX / unit) return std::nullopt;
    return std::min<std::uint64_t>(number * unit, SIZE_MAX);  // One setting suits every CPU.
  }

  // An empty value counts as none.
  std::nullopt_t refuse(const char* expected) const {
    if (!text().empty()) report("ignoring ", name_, "=\"", text(), "\": expected ", expected);
    return std::nullopt;
  }

  const char* name_;
  const char* value_;
};

void read_diagnostic_settings() {
  if (Variable("GC_FIND_LEAK").is_set()) GC_find_leak = 1;
  client.aborts_on_leak = Variable("GC_ABORT_ON_LEAK").is_set();
  client.loops_on_abort = Variable("GC_LOOP_ON_ABORT").is_set();
  client.dumps_regularly = Variable("GC_DUMP_REGULARLY").is_set();
  client.dumps_address_map = Variable("GC_PRINT_ADDRESS_MAP").is_set();
  client.ignores_gcj_types = Variable("GC_IGNORE_GCJ_INFO").is_set();

  const char* path = Variable("GC_LOG_FILE").value();
  if (path == nullptr || *path == '\0') return;
  const std::optional<int> file = os::open_log(path);
  if (!file)
    return report("ignoring GC_LOG_FILE=\"", path, "\": it cannot be opened for appending");
  log_stream.redirect(*file);
  if (Variable("GC_ONLY_LOG_TO_FILE").is_set()) return;
  dump_stream.redirect(*file);
  error_stream.redirect(*file);
}

void read_libgc_settings() {
  if (Variable("GC_USE_ENTIRE_HEAP").is_set()) GC_use_entire_heap = 1;
  if (const auto count = Variable("GC_FULL_FREQUENCY").count(1)) {
    GC_full_freq = static_cast<int>(std::min<std::size_t>(*count, INT_MAX));
  }
  if (Variable("GC_DONT_GC").is_set()) ++GC_dont_gc;
  if (Variable("GC_ALL_INTERIOR_POINTERS").is_set()) GC_all_interior_pointers = 1;
  if (Variable("GC_DISABLE_INCREMENTAL").is_set()) client.incremental_forbidden = true;
  if (Variable("GC_ENABLE_INCREMENTAL").is_set())
    client.incremental = !client.incremental_forbidden;
  if (Variable("GC_PRINT_STATS").is_set() || Variable("GC_PRINT_VERBOSE_STATS").is_set()) {
    client.prints_statistics = true;
  }
  if (const auto bytes = Variable("GC_MAXIMUM_HEAP_SIZE").bytes()) client.max_heap_bytes = *bytes;
  if (const auto divisor = Variable("GC_FREE_SPACE_DIVISOR").count(1)) {
    GC_free_space_divisor = *divisor;
  }
  if (const auto limit = Variable("GC_PAUSE_TIME_TARGET").count(1)) GC_time_limit = *limit;
  if (const auto age = Variable("GC_UNMAP_THRESHOLD").count()) client.returns_memory = *age != 0;
  if (const auto on = Variable("GC_FORCE_UNMAP_ON_GCOLLECT").on_or_off()) {
    client.unmaps_on_collect = *on;
  }
}

}  // namespace

Environment read_environment() {
  read_diagnostic_settings();
  read_libgc_settings();
  Environment environment;
  environment.initial_heap_bytes = Variable("GC_INITIAL_HEAP_SIZE").bytes().value_or(0);

  gc::Options& options = environment.options;
  const std::size_t processors = Variable("GC_NPROCS").count(1).value_or(0);
  const std::size_t markers =
      Variable("GC_MARKERS")
          .count(1)
          .value_or(client.markers != 0 ? client.markers.load() : processors);
  options.markers = static_cast<unsigned>(std::min<std::size_t>(markers, UINT16_MAX));
  if (client.executable_pages) options.access = PageAccess::kReadWriteExecute;
  options.verifies = Variable("STILLPOINT_VERIFY").on_or_off().value_or(false);
  options.stress_bytes = Variable("STILLPOINT_STRESS").bytes(1024).value_or(0);
  options.mode = static_cast<gc::Mode>(
      Variable("STILLPOINT_MODE")
          .choice({"auto", "full", "minor", "concurrent"}, "auto, full, minor or concurrent")
          .value_or(0));
  options.tracking = static_cast<gc::Tracking>(
      Variable("STILLPOINT_TRACKING").choice({"auto", "on", "off"}, "auto, on or off").value_or(0));
  return environment;
}

}  // namespace stillpoint::libgc
