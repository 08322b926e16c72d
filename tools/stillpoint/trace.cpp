#include "trace.hpp"

#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace stillpoint::command {
namespace {

using analysis::Interval;
using analysis::ProcessRecord;
using analysis::Time;
using Json = nlohmann::json;

constexpr std::array kPhaseNames{"stopping",        "roots",      "marking",
                                 "weak references", "reclaiming", "resuming"};

// Tracks that belong to no one thread of the program. No system's thread ids get this high.
constexpr std::uint64_t kSnapshotTrack = 1'000'000'000;
constexpr std::uint64_t kFirstHelperTrack = kSnapshotTrack + 1;

// Writes event by event, since a long run has millions.
class TraceWriter {
 public:
  TraceWriter(std::ostream& out, std::uint64_t origin) : out_(out), origin_(origin) {}

  void add(const ProcessRecord& process) {
    process_ = &process;
    add_name("process_name", process.id, process.executable);
    for (const auto& [id, name] : process.thread_names) add_name("thread_name", id, name);
    add_collections();
    add_stopped_threads();
    add_own_tracks();
    for (const ProcessRecord::HeapSize& size : process.heap) {
      add_event('C', "heap bytes", process.id, size.time,
                fmt::format(FMT_COMPILE(R"(,"args":{{"in use":{},"resident":{}}})"),
                            size.used_bytes, size.resident_bytes));
    }
  }

 private:
  // Only names from the program need a JSON library, which would take ten times as long for the
  // rest.
  static std::string json_string(const std::string& text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  // `more` is further members, each after a comma. Times are in microseconds.
  void add_event(char type, std::string_view name, std::uint64_t thread, Time time,
                 std::string_view more) {
    time += process_->origin - origin_;
    out_ << fmt::format(
        FMT_COMPILE(R"({}{{"ph":"{}","name":"{}","pid":{},"tid":{},"ts":{}.{:03}{}}})"),
        std::exchange(separator_, ",\n"), type, name, process_->id, thread, time / 1000,
        time % 1000, more);
  }
  void add_name(const char* type, std::uint64_t thread, const std::string& name) {
    add_event('M', type, thread, 0, fmt::format(R"(,"args":{{"name":{}}})", json_string(name)));
  }
  void add_slice(std::string_view name, std::uint64_t thread, Interval time,
                 std::string_view more = "") {
    add_event('X', name, thread, time.start,
              fmt::format(FMT_COMPILE(R"(,"dur":{}.{:03}{})"), time.length() / 1000,
                          time.length() % 1000, more));
  }

  void add_collections() {
    for (const ProcessRecord::Pause& pause : process_->pauses) {
      add_slice(pause.ends          ? analysis::name_of(*pause.ends) + std::string(" collection")
                : pause.stops_world ? "stop before concurrent marking"
                                    : "helping to mark",
                pause.thread, pause.time);
    }
    for (const ProcessRecord::Stop& stop : process_->stops) {
      for (std::size_t i = 0; i < stop.phases.size(); ++i) {
        if (stop.phases[i].length() == 0) continue;
        add_slice(stop.refused ? "stopping, in vain" : kPhaseNames[i], stop.thread, stop.phases[i]);
      }
    }
    for (const ProcessRecord::Collection& collection : process_->collections) {
      add_event('C', "collected bytes", process_->id, collection.time,
                fmt::format(FMT_COMPILE(R"(,"args":{{"live":{},"reclaimed":{}}})"),
                            collection.live_bytes, collection.reclaimed_bytes));
    }
  }

  // A thread whose waking was not recorded is shown as stopped until the world went on.
  Time end_of_stop_at(Time time) const {
    const auto stop = std::ranges::partition_point(
        process_->stops, [&](const ProcessRecord::Stop& one) { return one.whole().end < time; });
    return stop != process_->stops.end() && stop->whole().start <= time ? stop->whole().end : time;
  }

  void add_stopped_threads() {
    std::map<std::uint64_t, Time> since;
    const auto release = [&](std::uint64_t thread, std::optional<Time> time) {
      const auto stopped = since.extract(thread);
      if (!stopped) return;
      add_slice("stopped", thread,
                {stopped.mapped(), time.value_or(end_of_stop_at(stopped.mapped()))});
    };
    for (const auto& [time, thread, kind] : process_->thread_events) {
      if (kind == EventKind::kSuspend) {
        release(thread, std::nullopt);
        since[thread] = time;
      } else if (kind == EventKind::kResume) {
        release(thread, time);
      } else {
        add_event('i', kind == EventKind::kRetry ? "in a critical region" : "did not stop", thread,
                  time, R"(,"s":"t")");
      }
    }
    while (!since.empty()) release(since.begin()->first, std::nullopt);
  }

  void add_own_tracks() {
    std::set<std::uint64_t> helpers;
    for (const ProcessRecord::Shift& shift : process_->shifts) {
      const std::uint64_t track = kFirstHelperTrack + shift.helper;
      if (helpers.insert(track).second) {
        add_name("thread_name", track, "gc-marker " + std::to_string(shift.helper));
      }
      add_slice("marking", track, shift.time,
                fmt::format(R"(,"args":{{"scanned bytes":{}}})", shift.scanned_bytes));
    }
    if (!process_->snapshots.empty()) add_name("thread_name", kSnapshotTrack, "snapshots");
    for (const ProcessRecord::SnapshotFile& snapshot : process_->snapshots) {
      add_slice("snapshot", kSnapshotTrack, snapshot.time,
                fmt::format(R"(,"args":{{"file":{}}})", json_string(snapshot.path)));
    }
  }

  std::ostream& out_;
  std::uint64_t origin_;
  const ProcessRecord* process_ = nullptr;
  const char* separator_ = "\n";
};

}  // namespace

void write_trace(const analysis::Recording& recording, std::ostream& out) {
  std::uint64_t origin = UINT64_MAX;
  for (const ProcessRecord& process : recording) origin = std::min(origin, process.origin);
  out << R"({"displayTimeUnit":"ms","traceEvents":[)";
  TraceWriter writer(out, origin);
  for (const ProcessRecord& process : recording) writer.add(process);
  out << "\n]}\n";
}

}  // namespace stillpoint::command
