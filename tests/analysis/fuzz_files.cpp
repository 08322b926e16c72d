// Any bytes are either refused as a snapshot or a recording, or can be analysed to the end.
#include <cstdlib>
#include <string>

#include "analysis/decoder.hpp"
#include "analysis/recording.hpp"
#include "analysis/retention.hpp"

namespace stillpoint::analysis {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void analyse_snapshot(const std::string& file) {
  Snapshot snapshot(file);
  const Retention retention(snapshot, [](const RootSource& source) {
    return std::to_string(static_cast<int>(source.type)) + " " +
           std::to_string(source.place.offset);
  });
  require(retention.retained_bytes()[retention.top()] == snapshot.live_bytes());
  const std::vector<Node> starts = retention.chain_starts();
  for (Node object = 0; object < snapshot.object_count(); ++object) {
    require(snapshot.find(snapshot.address_of(object)) == object);
    require(retention.hold_of(object) != Hold::kUnknown && !retention.is_object(starts[object]));
  }
  for (const Node node : retention.find_retainers(retention.retained_bytes(), 3)) {
    const std::vector<Node> chain = retention.chain_to(node);
    require(chain.front() == starts[node] && !retention.name_of(chain.front()).empty());
    if (chain.size() > 1) require(retention.pointer_between(chain.end()[-2], node).target == node);
    std::uint64_t bytes = 0;
    retention.for_each_retained(node,
                                [&](Node object) { bytes += snapshot.shape_of(object).bytes; });
    require(bytes == retention.retained_bytes()[node]);
  }
}

// A whole chunk is mostly zeros, and too long to fuzz well.
void analyse_recording(std::string file) {
  file.resize(std::max(file.size(), inspect::kChunkBytes));
  for (const ProcessRecord& process : read_recording(file)) {
    for (const ProcessRecord::Stop& stop : process.stops)
      require(stop.whole().start <= stop.whole().end);
    for (const ProcessRecord::Pause& pause : process.pauses)
      require(pause.time.start <= pause.time.end);
  }
}

}  // namespace
}  // namespace stillpoint::analysis

// Returns 0 for libFuzzer.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace stillpoint;
  const std::string file(reinterpret_cast<const char*>(bytes), size);
  try {
    file.starts_with(inspect::kRecordingMagic) ? analysis::analyse_recording(file)
                                               : analysis::analyse_snapshot(file);
  } catch (const analysis::BadFile& refusal) {
    analysis::require(std::string_view(refusal.what()).starts_with("is "));
  }
  return 0;
}
