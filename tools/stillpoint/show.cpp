#include "show.hpp"

#include <stillpoint/dump.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "launch/text.hpp"
#include "symbolizer.hpp"

namespace stillpoint::command {
namespace {

using Json = nlohmann::json;
using launch::printable;

struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A part of the document that knows its own place, so that a complaint can name it.
class JsonPart {
 public:
  JsonPart(const Json& value, std::string place) : value_(value), place_(std::move(place)) {}

  bool has(const std::string& key) const {
    require(value_.is_object(), "an object");
    return value_.contains(key) && !value_[key].is_null();
  }
  JsonPart operator[](const std::string& key) const {
    const std::string place = place_.empty() ? key : place_ + "." + printable(key);
    if (!has(key)) throw Damage(place + " is missing");
    return {value_[key], place};
  }
  std::vector<JsonPart> elements() const {
    require(value_.is_array(), "an array");
    std::vector<JsonPart> all;
    for (const Json& element : value_) {
      all.emplace_back(element, place_ + "[" + std::to_string(all.size()) + "]");
    }
    return all;
  }
  std::vector<std::string> keys() const {
    require(value_.is_object(), "an object");
    std::vector<std::string> all;
    for (const auto& member : value_.items()) all.push_back(member.key());
    return all;
  }

  std::string text() const {
    require(value_.is_string(), "a string");
    return value_;
  }
  std::uint64_t number() const {
    require(value_.is_number_unsigned(), "a whole number");
    return value_;
  }
  std::uint64_t address() const {
    const std::string digits = text();
    const char* end = digits.data() + digits.size();
    std::uint64_t value = 0;
    require(digits.starts_with("0x"), "an address");
    const auto result = std::from_chars(digits.data() + 2, end, value, 16);
    require(result.ec == std::errc() && result.ptr == end, "an address");
    return value;
  }
  std::string text_or_empty(const std::string& key) const {
    return has(key) ? (*this)[key].text() : "";
  }
  bool flag(const std::string& key) const {
    if (!has(key)) return false;
    (*this)[key].require(value_[key].is_boolean(), "true or false");
    return value_[key];
  }

 private:
  void require(bool condition, const char* what) const {
    if (!condition) throw Damage(place_ + " is not " + what);
  }

  const Json& value_;
  std::string place_;
};

std::string hex(std::uint64_t value, int width = 1) {
  return fmt::format("0x{:0{}x}", value, width);
}

// Prints into memory, so that a damaged file yields its error and nothing else.
class DumpPrinter {
 public:
  explicit DumpPrinter(const ShowOptions& options) : options_(options) {}

  std::string print(const JsonPart& dump) {
    print_heading(dump);
    if (dump.has("threads") || !dump.flag("truncated")) {
      for (const JsonPart& thread : dump["threads"].elements()) print_thread(thread);
    }
    if (dump.flag("other_threads_unknown")) out_ << "\nThe other threads could not be listed.\n";
    if (dump.flag("truncated"))
      out_ << "\nThe dump ends here, unfinished: space or time ran out.\n";
    if (!symbolizer_.problems().empty()) out_ << "\nSome frames have no source lines:\n";
    for (const std::string& problem : symbolizer_.problems()) {
      out_ << "  " << printable(problem) << "\n";
    }
    return out_.str();
  }

 private:
  void print_heading(const JsonPart& dump) {
    out_ << "Process";
    if (dump.has("pid")) out_ << " " << dump["pid"].number();
    if (dump.has("executable")) out_ << " (" << printable(dump["executable"].text()) << ")";
    if (dump.has("signal")) {
      const JsonPart signal = dump["signal"];
      out_ << " died of " << printable(signal["name"].text());
      if (signal.has("address")) out_ << " at address " << hex(signal["address"].address());
    }
    out_ << "\n";
  }

  void print_thread(const JsonPart& thread) {
    out_ << "\nThread " << thread["id"].number() << " \"" << printable(thread["name"].text())
         << "\", " << (thread.flag("crashed") ? "crashed" : printable(thread["state"].text()));
    if (thread.has("runtime_state")) {
      out_ << " (attached: " << printable(thread["runtime_state"].text()) << ")";
    }
    out_ << (thread.flag("answered") ? "\n" : ", did not answer\n");
    if (thread.has("ctx") && (options_.registers || thread.flag("crashed"))) {
      print_registers(thread["ctx"]);
    }
    if (thread.has("frames")) print_frames(thread["frames"].elements());
    const std::string end = thread.text_or_empty("end");
    if (!end.empty() && end != "outermost frame") {
      out_ << "  The walk stopped here: " << printable(end) << "\n";
    }
  }

  void print_registers(const JsonPart& context) {
    std::vector<std::pair<std::string, std::uint64_t>> registers;
    int name_width = 6;
    int digits = 8;
    for (const std::string& name : context.keys()) {
      if (!context.has(name)) continue;
      const auto& [label, value] = registers.emplace_back(printable(name), context[name].address());
      name_width =
          std::max(name_width, static_cast<int>(std::min<std::size_t>(label.size(), 8)) + 2);
      if (value > UINT32_MAX) digits = 16;
    }
    int column = 0;
    for (const auto& [label, value] : registers) {
      out_ << std::right << std::setw(name_width) << label << " " << hex(value, digits)
           << (++column % 4 == 0 ? "\n" : "");
    }
    if (column % 4 != 0) out_ << "\n";
  }

  // A run of frames at one address, as in a recursion, is printed once.
  void print_frames(const std::vector<JsonPart>& frames) {
    std::uint64_t next_index = 0;
    for (std::size_t first = 0, end = 0; first < frames.size(); first = end) {
      const JsonPart& frame = frames[first];
      const std::uint64_t index = frame["index"].number();
      if (index > next_index) out_ << "        ... " << index - next_index << " frames left out\n";
      for (end = first + 1; end < frames.size(); ++end) {
        if (frames[end]["ip"].address() != frame["ip"].address() ||
            frames[end]["index"].number() != index + (end - first)) {
          break;
        }
      }
      print_frame(frame, index);
      if (end - first > 1) out_ << "        ... and " << end - first - 1 << " more of the same\n";
      next_index = index + (end - first);
    }
  }

  void print_frame(const JsonPart& frame, std::uint64_t index) {
    const std::string kind = frame["kind"].text();
    const std::string module = frame.text_or_empty("module");
    std::string where = kind == "native" ? "" : kind;
    std::vector<SourcePlace> places;
    if (!module.empty()) {
      // A return address belongs to the line after the call, or to the next function.
      const std::uint64_t offset = frame["offset"].address();
      const bool is_exact = frame.flag("interrupted") || kind == "signal";
      places =
          symbolizer_.find(module, frame.text_or_empty("build_id"), offset - (is_exact ? 0 : 1));
      where += (where.empty() ? "" : ", ") + file_name(module) + "+" + hex(offset);
    } else {
      where += ", " + (frame.has("offset") ? "+" + hex(frame["offset"].address())
                                           : hex(frame["ip"].address()));
    }
    if (places.empty()) places.emplace_back();
    if (places.back().function.empty()) {
      places.back().function = demangle(frame.text_or_empty("symbol"));
    }

    for (const SourcePlace& place : places) {
      out_ << "  " << std::left << std::setw(5)
           << (&place == &places.front() ? "#" + std::to_string(index) : "") << " "
           << (place.function.empty() ? "?" : printable(place.function));
      if (!place.file.empty()) out_ << " at " << printable(place.file) << ":" << place.line;
      out_ << " (" << (&place == &places.back() ? printable(where) : "inlined") << ")\n";
    }
  }

  const ShowOptions& options_;
  Symbolizer symbolizer_;
  std::ostringstream out_;
};

Json read_document(const std::string& path, const std::string& name) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      path == "-" ? stdin : std::fopen(path.c_str(), "rb"), std::fclose);
  const int first = file ? std::getc(file.get()) : EOF;
  if (!file || std::ferror(file.get()) != 0) {
    throw std::runtime_error("cannot read " + name + ": " + std::strerror(errno));
  }
  if (first == EOF) throw std::runtime_error(name + " is empty");
  std::ungetc(first, file.get());
  try {
    return Json::parse(file.get());
  } catch (const Json::parse_error& error) {
    throw Damage(std::feof(file.get()) != 0
                     ? "it is cut short after " + std::to_string(error.byte - 1) + " bytes"
                     : "it is not valid JSON at byte " + std::to_string(error.byte));
  } catch (const Json::out_of_range&) {
    throw Damage("it holds a number that is out of range");
  }
}

}  // namespace

void show(const ShowOptions& options) {
  const std::string name = options.file == "-" ? "standard input" : printable(options.file);
  try {
    const Json document = read_document(options.file, name);
    if (!document.contains("format") || document["format"] != "stillpoint-dump") {
      throw std::runtime_error(name + " is JSON, but not a Stillpoint dump");
    }
    const JsonPart dump(document, "");
    if (const std::uint64_t version = dump["version"].number(); version != kDumpVersion) {
      throw std::runtime_error(name + " is a dump of version " + std::to_string(version) +
                               ", and this command reads version " + std::to_string(kDumpVersion));
    }
    if (!(std::cout << DumpPrinter(options).print(dump) << std::flush)) {
      throw std::runtime_error("cannot write to standard output");
    }
  } catch (const Damage& damage) {
    throw std::runtime_error(name + " is damaged or not a dump: " + damage.what());
  }
}

}  // namespace stillpoint::command
