#include <stillpoint/frame_rules.hpp>

#include <cstdlib>
#include <utility>

#include "cpu/unwinding.hpp"
#include "unwind/byte_writer.hpp"
#include "unwind/cfa_program.hpp"

namespace stillpoint {
namespace {

constexpr std::ptrdiff_t kWord = sizeof(Address);
constexpr std::size_t kMaxFrameBytes = std::size_t{1} << 29;
constexpr std::size_t kLongestStep = 32;  // An advance and one instruction.

constexpr unsigned kShortColumns = 64;  // Those that fit in the instruction's own byte.

// A wide register is named by its first word.
bool is_recorded(unsigned which) {
  return (cpu::is_preserved(which) && !cpu::is_upper_half(which)) ||
         (cpu::kHasLinkRegister && which == cpu::kReturnColumn);
}

bool is_small(std::ptrdiff_t offset) {
  constexpr auto kLimit = static_cast<std::ptrdiff_t>(kMaxFrameBytes);
  return -kLimit <= offset && offset <= kLimit;
}

void write_advance(std::size_t distance, dwarf::ByteWriter& out) {
  if (distance == 0) return;
  if (distance < 0x40) return out.byte(dwarf::kAdvance | distance);
  if (distance <= UINT8_MAX) {
    out.byte(dwarf::kAdvance1);
    return out.byte(distance);
  }
  out.byte(dwarf::kAdvance4);
  out.write(static_cast<std::uint32_t>(distance));
}

}  // namespace

FrameRules::FrameRules()
    : now_{cpu::kEntryDepth, cpu::kEntryDepth, cpu::kStackPointer, {}}, before_epilogue_(now_) {}

FrameRules::~FrameRules() { std::free(bytes_); }

bool FrameRules::require(bool condition, const char* mistake) {
  if (!condition && error_ == nullptr) error_ = mistake;
  return error_ == nullptr;
}

bool FrameRules::move_to(std::size_t at, unsigned which) {
  require(which < cpu::kRegisterCount, "no such register");
  require(at <= UINT32_MAX, "an offset is 4 GiB or more");
  if (require(at >= extent_, "an offset is lower than the one before it")) extent_ = at;
  return error_ == nullptr;
}

void FrameRules::emit(auto write) {
  if (error_ != nullptr) return;
  if (capacity_ - size_ < kLongestStep) {
    const std::size_t capacity = 2 * (capacity_ + kLongestStep);
    auto* bytes = static_cast<std::uint8_t*>(std::realloc(bytes_, capacity));
    if (bytes == nullptr) {
      error_ = "out of memory";
      return;
    }
    bytes_ = bytes;
    capacity_ = capacity;
  }
  dwarf::ByteWriter out({bytes_ + size_, kLongestStep});
  write_advance(extent_ - emitted_extent_, out);
  emitted_extent_ = extent_;
  write(out);
  size_ += out.size();
}

void FrameRules::define_base(unsigned base, std::ptrdiff_t depth) {
  if (!require(depth >= 0, "the frame pointer lies above the frame")) return;
  emit([&](dwarf::ByteWriter& out) {
    out.byte(base == now_.base ? dwarf::kDefineCfaOffset : dwarf::kDefineCfa);
    if (base != now_.base) out.unsigned_leb(base);
    out.unsigned_leb(depth);
  });
  now_.base = base;
  now_.base_depth = depth;
}

void FrameRules::move_stack(std::size_t at, std::size_t grown, std::size_t shrunk) {
  const auto depth = static_cast<std::size_t>(now_.sp_depth);
  require(grown <= kMaxFrameBytes && depth + grown <= kMaxFrameBytes, "the frame is over 512 MiB");
  require(shrunk <= depth - cpu::kEntryDepth, "the stack shrank by more than it had grown");
  if (!move_to(at)) return;
  now_.sp_depth = static_cast<std::ptrdiff_t>(depth + grown - shrunk);
  if (now_.base == cpu::kStackPointer) define_base(cpu::kStackPointer, now_.sp_depth);
}

void FrameRules::stack_grew(std::size_t at, std::size_t bytes) { move_stack(at, bytes, 0); }
void FrameRules::stack_shrank(std::size_t at, std::size_t bytes) { move_stack(at, 0, bytes); }

void FrameRules::pushed(std::size_t at, unsigned which) {
  stack_grew(at, kWord);
  saved(at, which, 0);
}

void FrameRules::popped(std::size_t at, unsigned which) {
  const std::ptrdiff_t slot = now_.sp_depth;
  stack_shrank(at, kWord);
  if (move_to(at, which) && now_.saved_depth[which] == slot) restored(at, which);
}

void FrameRules::saved(std::size_t at, unsigned which, std::ptrdiff_t offset_from_sp) {
  if (!move_to(at, which) || !is_recorded(which)) return;
  std::ptrdiff_t& depth = now_.saved_depth[which];
  if (depth != 0 || !require(is_small(offset_from_sp), "an offset is over 512 MiB")) return;
  depth = now_.sp_depth - offset_from_sp;
  const bool is_in_linkage = depth < 0 && std::cmp_less(-depth, cpu::kLinkageBytes);
  require((depth > cpu::kEntryDepth || is_in_linkage) && depth % kWord == 0,
          "a register is saved outside the frame, or not on a word boundary");
  emit([&](dwarf::ByteWriter& out) {
    const unsigned column = cpu::kColumns[which];
    if (column < kShortColumns && depth > 0) {
      out.byte(dwarf::kOffset | column);
      return out.unsigned_leb(depth / kWord);
    }
    out.byte(dwarf::kOffsetSigned);
    out.unsigned_leb(column);
    out.signed_leb(depth / kWord);
  });
}

void FrameRules::restored(std::size_t at, unsigned which) {
  if (!move_to(at, which) || now_.saved_depth[which] == 0) return;
  now_.saved_depth[which] = 0;
  if (which == now_.base) define_base(cpu::kStackPointer, now_.sp_depth);
  emit([&](dwarf::ByteWriter& out) {
    const unsigned column = cpu::kColumns[which];
    if (column < kShortColumns) return out.byte(dwarf::kRestore | column);
    out.byte(dwarf::kRestoreExtended);
    out.unsigned_leb(column);
  });
}

void FrameRules::frame_pointer_set(std::size_t at, unsigned which, std::ptrdiff_t offset) {
  if (!move_to(at, which) || !require(is_small(offset), "an offset is over 512 MiB")) return;
  require(
      now_.saved_depth[which] != 0 && which < cpu::kInstructionPointer && cpu::is_preserved(which),
      "the frame pointer must be a callee-saved register that has been saved");
  define_base(which, now_.sp_depth - offset);
}

void FrameRules::stack_reset(std::ptrdiff_t offset) {
  require(now_.base != cpu::kStackPointer, "the stack was reset with no frame pointer set");
  if (require(is_small(offset) && now_.base_depth - offset >= cpu::kEntryDepth,
              "the stack was reset to outside the frame")) {
    now_.sp_depth = now_.base_depth - offset;
  }
}

void FrameRules::epilogue_begins() {
  require(!in_epilogue_, "an epilogue began inside another");
  in_epilogue_ = true;
  before_epilogue_ = now_;
  emit([](dwarf::ByteWriter& out) { out.byte(dwarf::kRememberState); });
}

void FrameRules::epilogue_ended(std::size_t at) {
  require(in_epilogue_, "an epilogue ended that had not begun");
  move_to(at);
  in_epilogue_ = false;
  now_ = before_epilogue_;
  emit([](dwarf::ByteWriter& out) { out.byte(dwarf::kRestoreState); });
}

void FrameRules::outermost(std::size_t at) {
  move_to(at);
  emit([](dwarf::ByteWriter& out) {
    out.byte(dwarf::kUndefine);
    out.unsigned_leb(cpu::kColumns[cpu::kReturnColumn]);
  });
}

}  // namespace stillpoint
