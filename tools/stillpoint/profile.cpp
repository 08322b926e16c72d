#include "profile.hpp"

#include <zlib.h>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cmath>
#include <map>

#include "launch/text.hpp"
#include "names.hpp"

namespace stillpoint::command {
namespace {

using analysis::Snapshot;
using protozero::pbf_writer;

struct Stack {
  std::vector<SourcePlace> calls;
  std::uint64_t objects;
  std::uint64_t bytes;
  double live_objects = 0;
  std::uint64_t live_bytes = 0;
};

std::vector<Stack> stacks_of(const Snapshot& snapshot) {
  if (snapshot.sample_interval == 0) {
    throw std::runtime_error(
        "the snapshot has no allocation sites: run the program with --sample-allocations");
  }
  Names names(snapshot);
  std::vector<Stack> stacks;
  stacks.reserve(snapshot.sites.size());
  for (const Snapshot::Site& site : snapshot.sites)
    stacks.push_back({names.calls_of(site), site.objects, site.bytes});
  for (const Snapshot::Sample& sample : snapshot.samples) {
    stacks[sample.site].live_bytes += sample.bytes;
    stacks[sample.site].live_objects += static_cast<double>(sample.bytes) /
                                        static_cast<double>(snapshot.shape_of(sample.object).bytes);
  }
  names.report_problems();
  return stacks;
}

void write_folded(const Snapshot& snapshot, std::uint64_t Stack::* bytes, std::ostream& out) {
  std::map<std::string, std::uint64_t> lines;
  for (const Stack& stack : stacks_of(snapshot)) {
    if (stack.*bytes == 0) continue;
    std::string line;
    for (auto call = stack.calls.rbegin(); call != stack.calls.rend(); ++call) {
      std::string name = launch::printable(call->function);
      std::ranges::replace(name, ';', ',');  // The format has no way to quote its separator.
      line.append(line.empty() ? "" : ";").append(name);
    }
    lines[line] += stack.*bytes;
  }
  for (const auto& [line, total] : lines) out << line << ' ' << total << '\n';
}

// The field numbers are those of pprof's profile.proto.
class PprofWriter {
 public:
  explicit PprofWriter(std::uint64_t interval) {
    string("");
    add_value_type(kSampleType, "alloc_objects", "count");
    add_value_type(kSampleType, "alloc_space", "bytes");
    add_value_type(kSampleType, "inuse_objects", "count");
    add_value_type(kSampleType, "inuse_space", "bytes");
    add_value_type(kPeriodType, "space", "bytes");
    profile_.add_uint64(kPeriod, interval);
  }

  void add(const Stack& stack) {
    std::vector<std::uint64_t> locations;
    locations.reserve(stack.calls.size());
    for (const SourcePlace& call : stack.calls) locations.push_back(location(call));
    const std::array values{stack.objects, stack.bytes,
                            static_cast<std::uint64_t>(std::llround(stack.live_objects)),
                            stack.live_bytes};
    pbf_writer sample(profile_, kSample);
    sample.add_packed_uint64(1, locations.begin(), locations.end());
    sample.add_packed_uint64(2, values.begin(), values.end());
  }

  const std::string& bytes() const { return bytes_; }

 private:
  enum Field {
    kSampleType = 1,
    kSample,
    kLocation = 4,
    kFunction,
    kString,
    kPeriodType = 11,
    kPeriod
  };

  std::uint64_t string(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) profile_.add_string(kString, text);
    return entry->second;
  }

  void add_value_type(Field field, const std::string& type, const std::string& unit) {
    const std::array names{string(type), string(unit)};
    pbf_writer value_type(profile_, field);
    value_type.add_uint64(1, names[0]);
    value_type.add_uint64(2, names[1]);
  }

  std::uint64_t function(const SourcePlace& call) {
    const std::pair names{string(launch::printable(call.function)),
                          string(launch::printable(call.file))};
    const auto [entry, is_new] = functions_.try_emplace(names, functions_.size() + 1);
    if (is_new) {
      pbf_writer message(profile_, kFunction);
      message.add_uint64(1, entry->second);
      message.add_uint64(2, names.first);
      message.add_uint64(4, names.second);
    }
    return entry->second;
  }

  std::uint64_t location(const SourcePlace& call) {
    const std::pair key{function(call), call.line};
    const auto [entry, is_new] = locations_.try_emplace(key, locations_.size() + 1);
    if (is_new) {
      pbf_writer message(profile_, kLocation);
      message.add_uint64(1, entry->second);
      pbf_writer line(message, 4);
      line.add_uint64(1, key.first);
      line.add_int64(2, key.second);
    }
    return entry->second;
  }

  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::map<std::string, std::uint64_t> strings_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::uint64_t, int>, std::uint64_t> locations_;
};

std::string gzip(std::string bytes) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWithGzipHeader, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

void write_pprof(const Snapshot& snapshot, std::ostream& out) {
  PprofWriter writer(snapshot.sample_interval);
  for (const Stack& stack : stacks_of(snapshot)) writer.add(stack);
  out << gzip(writer.bytes());
}

void write_folded_live(const Snapshot& snapshot, std::ostream& out) {
  write_folded(snapshot, &Stack::live_bytes, out);
}

void write_folded_allocated(const Snapshot& snapshot, std::ostream& out) {
  write_folded(snapshot, &Stack::bytes, out);
}

}  // namespace stillpoint::command
