#include "analysis/recording.hpp"

#include <algorithm>
#include <utility>

#include "analysis/decoder.hpp"

namespace stillpoint::analysis {
namespace {

using namespace inspect;

// Later releases may add numbers to a record, and types of record.
using Numbers = std::array<std::uint64_t, kPhaseCount + 1>;

Interval between(Time start, Time end) { return {start, std::max(start, end)}; }

// A phase that was skipped has no time, and becomes empty.
ProcessRecord::Stop stop_from(const Numbers& numbers) {
  ProcessRecord::Stop stop{numbers[0], {}, numbers[2] == 0};
  Time end = numbers.back();
  for (std::size_t i = stop.phases.size(); i-- > 0;) {
    const Time start = numbers[i + 1] != 0 ? std::min(numbers[i + 1], end) : end;
    stop.phases[i] = {start, std::exchange(end, start)};
  }
  return stop;
}

// A pause is recorded after the stop and the collection that it holds.
void add_pause(ProcessRecord& process, std::uint64_t thread, Interval time) {
  ProcessRecord::Pause pause{thread, time, false, std::nullopt};
  if (!process.stops.empty() && process.stops.back().whole().end > time.start) {
    pause.stops_world = true;
    pause.time.start = std::min(time.start, process.stops.back().whole().start);
  }
  if (!process.collections.empty() && process.collections.back().time > pause.time.start) {
    pause.ends = process.collections.back().kind;
  }
  process.pauses.push_back(pause);
}

// Returns the record's time.
Time add_record(ProcessRecord& process, Record type, const Numbers& n, std::string_view text) {
  switch (type) {
    case Record::kProcess:
      process.executable = text;
      return 0;
    case Record::kThread:
      process.thread_names[n[0]] = text;
      return 0;
    case Record::kStop:
      return process.stops.emplace_back(stop_from(n)).whole().end;
    case Record::kPause:
      add_pause(process, n[0], between(n[1], n[2]));
      return n[2];
    case Record::kCollection:
      if (n[1] > static_cast<std::uint64_t>(CollectionKind::kConcurrent)) return 0;
      process.collections.push_back({n[0], static_cast<CollectionKind>(n[1]), n[2], n[3]});
      return n[0];
    case Record::kHeap:
      process.heap.push_back({n[0], n[1], n[2], n[3]});
      return n[0];
    case Record::kThreadEvent:
      process.thread_events.push_back({n[0], n[1], static_cast<EventKind>(n[2])});
      return n[0];
    case Record::kShift:
      process.shifts.push_back({n[0], between(n[1], n[2]), n[3]});
      return n[2];
    case Record::kSnapshot:
      process.snapshots.push_back({between(n[0], n[1]), std::string(text)});
      return n[1];
    case Record::kExit:
      process.exited = true;
      return n[0];
    case Record::kNone:
      break;
  }
  return 0;
}

void read_records(Decoder& in, ProcessRecord& process) {
  while (in.remaining() != 0) {
    const auto type = static_cast<Record>(in.take(1).front());
    if (type == Record::kNone) return;
    Numbers numbers{};
    const std::uint64_t count = in.number_below(in.remaining(), "a record");
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t number = in.number();
      if (i < numbers.size()) numbers[i] = number;
    }
    const std::string_view text = in.take(in.number_below(in.remaining(), "a record"));
    process.end = std::max(process.end, add_record(process, type, numbers, text));
  }
}

}  // namespace

Recording read_recording(std::string_view file) {
  Recording recording;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> index_of;
  std::size_t start = 0;
  do {
    Decoder in(file.substr(0, start + kChunkBytes), start);
    in.expect_header(kRecordingMagic, kRecordingVersion);
    Decoder(file, start).take(kChunkBytes);
    const std::uint64_t id = in.number();
    const std::uint64_t origin = in.number();
    const auto [entry, is_new] = index_of.try_emplace({id, origin}, recording.size());
    if (is_new) recording.emplace_back();
    ProcessRecord& process = recording[entry->second];
    process.id = id;
    process.origin = origin;
    read_records(in, process);
  } while ((start += kChunkBytes) < file.size());

  for (ProcessRecord& process : recording) {
    std::ranges::sort(process.thread_events, {}, &ProcessRecord::ThreadEvent::time);
  }
  std::ranges::sort(recording, std::greater(), &ProcessRecord::allocated_bytes);
  return recording;
}

const char* name_of(CollectionKind kind) {
  return kind == CollectionKind::kFull    ? "full"
         : kind == CollectionKind::kMinor ? "minor"
                                          : "concurrent";
}

}  // namespace stillpoint::analysis
