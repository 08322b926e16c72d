#include "statistics.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

#include "amounts.hpp"
#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

using analysis::ProcessRecord;
using analysis::Time;
using inspect::CollectionKind;
using OrderedJson = nlohmann::ordered_json;

constexpr std::size_t kProcessesShown = 5;
constexpr std::array kKinds{CollectionKind::kFull, CollectionKind::kMinor,
                            CollectionKind::kConcurrent};

class Distribution {
 public:
  Distribution(const auto& items, auto time_of) {
    for (const auto& item : items) times_.push_back(time_of(item));
    std::ranges::sort(times_);
  }

  std::size_t count() const { return times_.size(); }
  Time total() const { return std::accumulate(times_.begin(), times_.end(), Time{0}); }
  // By nearest rank.
  Time percentile(std::size_t percent) const {
    return times_.empty() ? 0 : times_[(times_.size() * percent + 99) / 100 - 1];
  }

  std::string text() const {
    return fmt::format("median {}, 90% {}, 99% {}, longest {}", time_text(percentile(50)),
                       time_text(percentile(90)), time_text(percentile(99)),
                       time_text(percentile(100)));
  }
  OrderedJson json() const {
    return {{"count", count()},         {"total_ns", total()},      {"p50_ns", percentile(50)},
            {"p90_ns", percentile(90)}, {"p99_ns", percentile(99)}, {"max_ns", percentile(100)}};
  }

 private:
  std::vector<Time> times_;
};

// The one that the longest wait for other threads was for.
struct SlowestThread {
  std::uint64_t id = 0;
  std::string name;
  Time wait = 0;
};

std::optional<SlowestThread> find_slowest_thread(const ProcessRecord& process) {
  std::optional<SlowestThread> slowest;
  const auto& events = process.thread_events;
  for (const ProcessRecord::Stop& stop : process.stops) {
    const analysis::Interval waiting = stop.phases.front();
    if (slowest && slowest->wait >= waiting.length()) continue;
    // A thread logs its arrival just after it has made it known.
    auto event =
        std::ranges::lower_bound(events, waiting.start, {}, &ProcessRecord::ThreadEvent::time);
    for (; event != events.end() && event->time <= stop.whole().end; ++event) {
      if (event->kind == (stop.refused ? EventKind::kStall : EventKind::kSuspend)) {
        slowest = {event->thread, "", waiting.length()};
      }
    }
  }
  if (slowest && process.thread_names.contains(slowest->id)) {
    slowest->name = process.thread_names.at(slowest->id);
  }
  return slowest;
}

struct Figures {
  explicit Figures(const ProcessRecord& process)
      : pauses(process.pauses, [](const auto& pause) { return pause.time.length(); }),
        waits(process.stops, [](const auto& stop) { return stop.phases.front().length(); }),
        slowest(find_slowest_thread(process)),
        refused_stops(std::ranges::count(process.stops, true, &ProcessRecord::Stop::refused)) {
    for (const ProcessRecord::Collection& collection : process.collections) {
      ++collections[static_cast<std::size_t>(collection.kind)];
      live = collection.live_bytes;
      most_live = std::max(most_live, live);
    }
    for (const ProcessRecord::HeapSize& size : process.heap) {
      resident = size.resident_bytes;
      most_resident = std::max(most_resident, resident);
    }
    const double seconds = static_cast<double>(std::max<Time>(process.end, 1)) / 1e9;
    rate = static_cast<std::uint64_t>(
        std::min(static_cast<double>(process.allocated_bytes()) / seconds, 1e18));
  }

  Distribution pauses;
  Distribution waits;
  std::optional<SlowestThread> slowest;
  std::size_t refused_stops;
  std::array<std::size_t, kKinds.size()> collections{};
  std::uint64_t live = 0, most_live = 0;
  std::uint64_t resident = 0, most_resident = 0;
  std::uint64_t rate = 0;
};

OrderedJson summary_json_of(const ProcessRecord& process) {
  const Figures figures(process);
  OrderedJson collections;
  for (const CollectionKind kind : kKinds) {
    collections[analysis::name_of(kind)] = figures.collections[static_cast<std::size_t>(kind)];
  }
  OrderedJson slowest;
  if (const auto& thread = figures.slowest) {
    slowest = {{"id", thread->id}, {"name", thread->name}, {"wait_ns", thread->wait}};
  }
  return {{"pid", process.id},
          {"executable", process.executable},
          {"elapsed_ns", process.end},
          {"exited", process.exited},
          {"collections", collections},
          {"pauses", figures.pauses.json()},
          {"time_to_stop", figures.waits.json()},
          {"refused_stops", figures.refused_stops},
          {"slowest_thread", slowest},
          {"allocated_bytes", process.allocated_bytes()},
          {"allocated_bytes_per_second", figures.rate},
          {"live_bytes", figures.live},
          {"peak_live_bytes", figures.most_live},
          {"resident_bytes", figures.resident},
          {"peak_resident_bytes", figures.most_resident}};
}

}  // namespace

std::string title_of(const ProcessRecord& process) {
  return fmt::format("{}, process {}, {}{}", launch::printable(process.executable), process.id,
                     time_text(process.end), process.exited ? "" : " up to its last record");
}

std::vector<std::pair<std::string, std::string>> summarize(const ProcessRecord& process) {
  const Figures figures(process);
  std::vector<std::pair<std::string, std::string>> rows;
  const auto& counts = figures.collections;
  rows.emplace_back("Collections", fmt::format("{} full, {} minor, {} concurrent", counts[0],
                                               counts[1], counts[2]));
  if (figures.pauses.count() != 0) {
    rows.emplace_back("Paused",
                      fmt::format("{} in {}, {} of the time", time_text(figures.pauses.total()),
                                  count_text(figures.pauses.count(), "pause"),
                                  percent_text(figures.pauses.total(), process.end)));
    rows.emplace_back("Pauses", figures.pauses.text());
  }
  if (figures.waits.count() != 0) rows.emplace_back("Time to stop", figures.waits.text());
  if (const auto& thread = figures.slowest) {
    rows.emplace_back("Slowest thread",
                      fmt::format("{} \"{}\", which took {} to stop", thread->id,
                                  launch::printable(thread->name), time_text(thread->wait)));
  }
  if (figures.refused_stops != 0)
    rows.emplace_back("Given up", count_text(figures.refused_stops, "stop"));
  if (!process.snapshots.empty()) {
    const Distribution times(process.snapshots, [](const auto& one) { return one.time.length(); });
    rows.emplace_back("Snapshots", fmt::format("{}, which took {} besides the pauses",
                                               times.count(), time_text(times.total())));
  }
  rows.emplace_back("Allocated", fmt::format("{}, or {}/s", size_text(process.allocated_bytes()),
                                             size_text(figures.rate)));
  if (!process.collections.empty()) {
    rows.emplace_back("Live", fmt::format("{} after the last collection, {} at most",
                                          size_text(figures.live), size_text(figures.most_live)));
  }
  rows.emplace_back("Resident heap",
                    fmt::format("{} at the end, {} at most", size_text(figures.resident),
                                size_text(figures.most_resident)));
  return rows;
}

void write_statistics(const analysis::Recording& recording, std::ostream& out) {
  const std::size_t shown = std::min(recording.size(), kProcessesShown);
  for (std::size_t i = 0; i < shown; ++i) {
    out << "stillpoint: " << title_of(recording[i]) << '\n';
    for (const auto& [label, text] : summarize(recording[i]))
      out << fmt::format("  {:<16}{}\n", label, text);
  }
  if (shown < recording.size()) {
    out << "stillpoint: the JSON has " << recording.size() - shown
        << " more, which allocated less\n";
  }
}

void write_statistics_json(const analysis::Recording& recording, std::ostream& out) {
  OrderedJson document{{"version", 1}, {"processes", OrderedJson::array()}};
  for (const ProcessRecord& process : recording)
    document["processes"].push_back(summary_json_of(process));
  out << document.dump(2, ' ', false, OrderedJson::error_handler_t::replace) << '\n';
}

}  // namespace stillpoint::command
