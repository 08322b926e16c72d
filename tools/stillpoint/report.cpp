// The page is report.html, which builds itself from one piece of JSON. It puts names into the
// document only as text nodes.
#include "report.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "amounts.hpp"
#include "files.hpp"
#include "findings.hpp"
#include "statistics.hpp"

namespace stillpoint::command {
namespace {

using analysis::ProcessRecord;
using Json = nlohmann::json;

constexpr std::string_view kPage =
#include "report.html.inc"
    ;
constexpr std::string_view kPlaceOfData = "{{data}}";

constexpr std::size_t kProcessesCharted = 5;
constexpr std::size_t kRetainersShown = 8;
constexpr std::size_t kSharesShown = 10;
constexpr std::uint64_t kColumns = 1000;

using Point = std::pair<analysis::Time, std::uint64_t>;

// Keeps the lowest and the highest point of each column, so a long run loses no peak.
std::vector<Point> thin_out(const std::vector<Point>& points, analysis::Time end) {
  const auto column = [&](const Point& point) { return point.first / (end / kColumns + 1); };
  std::vector<Point> kept;
  for (auto first = points.begin(); first != points.end();) {
    const auto last = std::find_if(
        first, points.end(), [&](const Point& point) { return column(point) != column(*first); });
    const auto [low, high] = std::ranges::minmax_element(first, last, {}, &Point::second);
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
    first = last;
  }
  return kept;
}

Json json_of(const ProcessRecord& process) {
  std::map<std::string, std::vector<Point>> heap, pauses;
  for (const ProcessRecord::HeapSize& size : process.heap) {
    heap["resident"].emplace_back(size.time, size.resident_bytes);
    heap["in use"].emplace_back(size.time, size.used_bytes);
  }
  for (const ProcessRecord::Collection& collection : process.collections) {
    heap["after a collection"].emplace_back(collection.time, collection.live_bytes);
  }
  for (const ProcessRecord::Pause& pause : process.pauses) {
    pauses[analysis::name_of(pause.ends.value_or(inspect::CollectionKind::kConcurrent))]
        .emplace_back(pause.time.start, pause.time.length());
  }
  for (auto* chart : {&heap, &pauses}) {
    for (auto& [name, points] : *chart) points = thin_out(points, process.end);
  }
  return {{"title", title_of(process)},
          {"end", process.end},
          {"heap", heap},
          {"pauses", pauses},
          {"summary", summarize(process)}};
}

Json json_of(const Shares& shares) {
  Json rows = Json::array();
  for (const Share& share : std::span(shares).first(std::min(shares.size(), kSharesShown))) {
    rows.push_back({{"name", share.name}, {"bytes", share.bytes}, {"objects", share.objects}});
  }
  return rows;
}

Json json_of(const std::vector<Retainer>& retainers) {
  Json all = Json::array();
  for (const Retainer& retainer : retainers) {
    all.push_back({{"name", retainer.name},
                   {"bytes", retainer.bytes},
                   {"objects", retainer.objects},
                   {"chain", retainer.chain},
                   {"warning", retainer.warning},
                   {"shapes", json_of(retainer.shapes)},
                   {"sites", json_of(retainer.sites)}});
  }
  return all;
}

Json json_of_snapshot(Input input) {
  Findings findings(std::move(input));
  const Retainer whole = findings.whole();
  Json json{{"headlines", findings.headlines()},
            {"bytes", whole.bytes},
            {"retainers",
             json_of(findings.retainers(findings.retention().retained_bytes(), kRetainersShown))},
            {"falsePointers", json_of(findings.false_pointers(kRetainersShown))},
            {"cycles", json_of(findings.finalizer_cycles())},
            {"roots", json_of(findings.by_root())},
            {"shapes", json_of(whole.shapes)},
            {"sites", json_of(whole.sites)}};
  findings.report_problems();
  return json;
}

Json json_of_recording(Input input) {
  const analysis::Recording recording = load_recording(std::move(input));
  Json json{{"count", recording.size()}, {"processes", Json::array()}};
  for (std::size_t i = 0; i < std::min(recording.size(), kProcessesCharted); ++i) {
    json["processes"].push_back(json_of(recording[i]));
  }
  return json;
}

}  // namespace

void write_report(const std::vector<std::string>& files, const std::string& output) {
  check_not_input(output, files);
  Json data;
  for (const std::string& file : files) {
    Input input = read_input(file);
    const bool recording = is_recording(input);
    const std::string key = recording ? "recording" : "snapshot";
    if (data.contains(key)) throw std::runtime_error("a report takes only one " + key);
    data[key] =
        recording ? json_of_recording(std::move(input)) : json_of_snapshot(std::move(input));
  }
  save(output, [&](std::ostream& out) {
    const std::size_t place = kPage.find(kPlaceOfData);
    out << kPage.substr(0, place);
    // Within a script element, only "<" means anything to HTML.
    for (const char letter : data.dump(-1, ' ', true, Json::error_handler_t::replace)) {
      letter == '<' ? out << "\\u003c" : out << letter;
    }
    out << kPage.substr(place + kPlaceOfData.size());
  });
}

}  // namespace stillpoint::command
