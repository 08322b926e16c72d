// Feeds arbitrary bytes to the EXIDX parser and to the decoders that follow code, on any CPU. It
// passes if nothing crashes, hangs or reads out of bounds.
#include <cstdlib>

#include "unwind/arm/exidx.hpp"
#include "unwind/arm/transfers.hpp"
#include "unwind/musl/x86_64.hpp"

namespace stillpoint {
namespace {

using follow::Path;
using follow::Step;

void require(bool condition) {
  if (!condition) std::abort();
}

void follow_all_ways(AddressRange bytes) {
  const auto segment_at = [&](Address at) { return bytes.contains(at) ? bytes : AddressRange{}; };
  const Path start{follow::Machine(arm::kSp), bytes, bytes.begin + bytes.size() / 8 * 4};
  for (const std::size_t index_bytes : {std::size_t{8}, bytes.size()}) {
    const arm::Exidx tables{bytes.intersection({bytes.begin, bytes.begin + index_bytes}),
                            segment_at};
    for (const Address pc : {bytes.begin, bytes.end, ~Address{0}}) {
      Path path = start;
      const bool has_entry = undo_prologue(tables, pc, path) != arm::Undone::kNoEntry;
      require(has_entry || path.machine.sp() == start.machine.sp());
    }
  }
  for (Step (*step)(Path&) : {arm::step_thumb, arm::step_a32, x86_64::step}) {
    Path path = start;
    const Step end = find_path(
        path, [step](Path& walked) { return step(walked); }, [](const Path&) { return true; });
    require(end != Step::kWentOn && end != Step::kCalled);
  }
  for (const auto find : {arm::thumb_prologue_in, arm::a32_prologue_in}) {
    const Address entry = find(start, bytes);
    require(entry == 0 || bytes.contains(entry));
  }
  arm::follows_thumb_call(start);
  arm::follows_a32_call(start);
}

}  // namespace
}  // namespace stillpoint

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  stillpoint::follow_all_ways(stillpoint::AddressRange::of(data, size));
  return 0;
}
