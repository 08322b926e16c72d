// Looking at memory that may not be there. Touching another thread's guard page would take it
// away, so everything here asks first.

#include <algorithm>

#include "os/outside_control.hpp"
#include "os/thread_memory.hpp"
#include "os/windows/regions.hpp"

namespace stillpoint::os {

bool is_mapped(AddressRange range) {
  return all_regions(range, [](const Region& region) { return region.state == MEM_COMMIT; });
}

bool is_readable(AddressRange range) {
  return all_regions(range, [](const Region& region) { return region.is_readable(); });
}

AddressRange committed_part(AddressRange stack) {
  all_regions(stack, [&](const Region& region) {
    if (!region.is_readable()) stack.begin = std::min(region.range.end, stack.end);
    return true;
  });
  return stack;
}

AddressRange mapping_around(Address address) {
  const Region region(address);
  if (!region.is_readable()) return {};
  return committed_part({region.allocation, region.range.end});
}

void visit_copy(AddressRange range, RangeVisitor visit) {
  const LastErrorKept kept;
  Address words[2048 / sizeof(Address)];  // Divides a page, and suits a small stack.
  range = range.whole_words();
  all_regions(range, [&](const Region& region) {
    if (!region.is_readable()) return false;
    for (AddressRange left = region.range.intersection(range); !left.empty();) {
      const AddressRange piece{left.begin,
                               std::min(left.end, align_up(left.begin + 1, sizeof words))};
      if (ReadProcessMemory(GetCurrentProcess(), pointer_to(piece.begin), words, piece.size(),
                            nullptr) != 0) {
        visit(AddressRange::of(words, piece.size()));
      } else if (is_readable(piece)) {
        visit(copy_words(piece, words));  // Wine needs ptrace for the call.
      } else {
        return false;
      }
      left.begin = piece.end;
    }
    return true;
  });
}

// There are no signal stacks, no makecontext, and no fake frames.
AddressRange alternate_stack_in_use() { return {}; }
void visit_stack_pointer_before(AddressRange, Address, FunctionRef<void(Address)>) {}
bool holds_carved_stack(AddressRange) { return false; }
void* current_fake_stack() { return nullptr; }
void visit_fake_frames(void*, AddressRange, RangeVisitor) {}

}  // namespace stillpoint::os
