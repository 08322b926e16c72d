#include "heap/false_pointers.hpp"

#include <stillpoint/memory.hpp>

#include <span>
#include <utility>

namespace stillpoint::gc {

bool FalsePointers::prepare() {
  notes_ = static_cast<Notes*>(map_pages(kBlocks * sizeof(Notes)));
  return notes_ != nullptr;
}

void FalsePointers::age() {
  for (std::size_t group = 0; group < group_has_notes_.size(); ++group) {
    if (!group_has_notes_[group]) continue;
    Cells any = 0;
    for (Notes& notes : std::span(notes_ + group * kBlocksPerGroup, kBlocksPerGroup)) {
      notes.older = std::exchange(notes.newer, 0);
      any |= notes.older;
    }
    group_has_notes_[group] = any != 0;
  }
}

}  // namespace stillpoint::gc
