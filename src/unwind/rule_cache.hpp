// Remembers the rules at the addresses that walks have met.
//
// Nearly every frame is "the CFA is the stack or frame pointer plus a constant, and these
// registers lie near the return address", which fits in a few words. A walk is a chain of dependent
// loads (return address, rule, return address), so the table is indexed by the address's own low
// bits: one AND between two loads, where a hash would double the time.
//
// Nothing is ever invalidated. Each line names the owner of the code it was made from, and whoever
// reads it checks that the address still has that owner.
//
// A line is guarded by a sequence count. Readers never retry and writers never wait: either just
// goes without the cache. So both may run in a signal handler that interrupted the other.
#pragma once

#include <stillpoint/compiler.h>
#include <stillpoint/export.h>

#include <stillpoint/address.hpp>

#include <atomic>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "cpu/unwinding.hpp"

namespace stillpoint {

// The same value, as far as the optimiser knows another. It keeps a load on the critical path from
// sharing its address arithmetic with the loads around it, and so waiting for that.
SP_ALWAYS_INLINE inline Address opaque(Address value) {
  SP_OPAQUE(value);
  return value;
}

enum class Form : std::uint8_t {
  kFromSp,
  kFromFp,
  kOutermost,
  kSignalReturn,  // The kernel's signal context lies `return_offset` above the stack pointer.
};

struct alignas(8) FrameLayout {
  // Words down from the return address. Zero means that the register was not saved.
  using Slot = std::conditional_t<cpu::kHasLinkRegister || cpu::kLinkageBytes != 0, std::int8_t,
                                  std::uint8_t>;
  using Depth = std::conditional_t<cpu::kHasLinkRegister, std::int32_t, std::uint8_t>;
  static constexpr std::size_t kOtherBytes = sizeof(Form) + sizeof(Depth);

  Form form;
  Slot slot[align_up(cpu::kPreservedCount + kOtherBytes, 8) - kOtherBytes];
  Depth return_depth;

  // Few functions save any but the general registers.
  bool saves_others() const {
    Slot any = 0;
    for (unsigned i = cpu::kPreservedGeneralCount; i < cpu::kPreservedCount; ++i) any |= slot[i];
    return any != 0;
  }
};

// Every slot lies between cpu::kScratchBelowSp below the base register and cpu::kLinkageBytes above
// the CFA.
struct CompactRule {
  using Offset = std::conditional_t<cpu::kHasLinkRegister, std::int32_t, std::uint32_t>;

  Offset return_offset;  // From the base register up to the return address.
  FrameLayout layout;

  // From the CFA down to it. Where the call itself pushes it, that is a constant.
  Address return_depth() const {
    return cpu::kHasLinkRegister ? layout.return_depth : cpu::kEntryDepth;
  }
  Address cfa(Address base) const { return base + opaque(return_offset) + return_depth(); }
};

// Names one lifetime of one stretch of code.
enum class Owner : std::uint64_t {};
inline constexpr Owner kNobody{};

class RuleCache {
 public:
  // Null until the process has unwound enough to pay for the memory.
  static RuleCache* get() { return instance_.load(std::memory_order_acquire); }

  // `after` is one past the instruction in question, as a return address is. `accept` is asked
  // about the line's owner, and must have no effect that outlives a result of false.
  SP_ALWAYS_INLINE bool find(Address after, CompactRule& rule, auto accept) const {
    if (read(first_choice(after), after, rule, accept)) [[likely]] {
      return true;
    }
    return read(second_choice(after), after, rule, accept);
  }

  static void remember(Address after, CompactRule rule, Owner owner);

 private:
  static constexpr std::size_t kLayoutWords = sizeof(FrameLayout) / sizeof(std::uint64_t);
  struct LayoutWords {
    std::uint64_t word[kLayoutWords];
  };

  // Every store releases and every load acquires, so a reader that saw any part of a later write
  // also sees that the count has moved.
  struct alignas(32) Line {
    std::atomic<CompactRule::Offset> return_offset;
    std::atomic<std::uint32_t> sequence;  // Odd during a write.
    std::atomic<Address> key;
    std::atomic<Owner> owner;
    std::atomic<std::uint64_t> layout[kLayoutWords];

    void try_write(Address after, CompactRule rule, Owner its_owner);
  };

  // Calls are seldom closer than this, so the bits below it would tell little apart.
  static constexpr std::size_t kSpacing = 4;
  static constexpr unsigned kIndexBits = 14;
  static constexpr std::size_t kLines = std::size_t{1} << kIndexBits;

  // Both are an index times kSpacing.
  static std::size_t first_choice(Address after) { return after & ((kLines - 1) * kSpacing); }
  static std::size_t second_choice(Address after) {
    return ((after * 0x9e3779b97f4a7c15ULL) >> (64 - kIndexBits)) * kSpacing;
  }
  Line& line_at(std::size_t choice) const {
    return *pointer_to<Line>(address_of(lines_) + choice * (sizeof(Line) / kSpacing));
  }

  SP_ALWAYS_INLINE bool read(std::size_t choice, Address after, CompactRule& rule,
                             auto accept) const {
    const Line& line = line_at(opaque(choice));
    const std::uint32_t before = line.sequence.load(std::memory_order_acquire);
    rule.return_offset = line_at(choice).return_offset.load(std::memory_order_acquire);
    if (line.key.load(std::memory_order_acquire) != after ||
        !accept(line.owner.load(std::memory_order_acquire))) [[unlikely]] {
      return false;
    }
    LayoutWords words;
    for (std::size_t i = 0; i < kLayoutWords; ++i) {
      words.word[i] = line.layout[i].load(std::memory_order_acquire);
    }
    rule.layout = std::bit_cast<FrameLayout>(words);
    return line.sequence.load(std::memory_order_relaxed) == (before & ~1U);
  }

  static RuleCache* create();

  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): constinit rules that out.
  STILLPOINT_HIDDEN static constinit std::atomic<RuleCache*> instance_;
  Line lines_[kLines];
};

}  // namespace stillpoint
