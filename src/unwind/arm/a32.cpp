// The A32 instructions that bear on a frame, from the ARMv7-A manual's chapter A5.
#include <bit>

#include "unwind/arm/transfers.hpp"

namespace stillpoint::arm {
namespace {

constexpr unsigned kAlways = 14;
constexpr std::uint32_t kMoveExitToR7 = 0xe3a07001;

bool is_call(std::uint32_t word) {
  const bool is_unconditional = field(word, 28, 4) > kAlways;
  return is_unconditional ? field(word, 25, 3) == 5
                          : field(word, 24, 4) == 0xb || (word & 0x0ffffff0) == 0x012fff30;
}

// Neighbours that test the same flags agree. The state is the condition that was taken to hold.
bool passes(Path& path, unsigned condition) {
  constexpr std::uint32_t kDecided = 16;
  if (condition >= kAlways) return path.decoder_state = 0, true;
  if ((path.decoder_state | 1) != (kDecided | condition | 1)) {
    path.decoder_state = kDecided | (path.toss() ? condition : condition ^ 1);
  }
  return path.decoder_state == (kDecided | condition);
}

Access access_of(std::uint32_t word) {
  return {field(word, 16, 4), flag(word, 20), flag(word, 23), flag(word, 24), flag(word, 21)};
}

// A single access that adds its offset afterwards always writes back.
Step transfer_single(Path& path, std::uint32_t word, bool loads, std::uint32_t offset,
                     unsigned words) {
  Access access = access_of(word);
  access.loads = loads;
  access.writes_back |= !access.offsets_first;
  const unsigned first = field(word, 12, 4);
  return transfer(path, access, offset, first, first | (words - 1));
}

Step compute(Path& path, std::uint32_t word) {
  enum Operation : unsigned { kSubtract = 2, kAdd = 4, kFirstTest = 8, kLastTest = 11, kMove = 13 };
  const unsigned operation = field(word, 21, 4);
  const unsigned to = field(word, 12, 4);
  if (operation >= kFirstTest && operation <= kLastTest) return Step::kWentOn;
  if (flag(word, 25) && (operation == kAdd || operation == kSubtract)) {
    const std::uint32_t value =
        std::rotr(field(word, 0, 8), static_cast<int>(2 * field(word, 8, 4)));
    return move(path, to, field(word, 16, 4), operation == kAdd ? value : -value);
  }
  if (!flag(word, 25) && operation == kMove && field(word, 4, 8) == 0) {
    return move(path, to, field(word, 0, 4));
  }
  return overwrite(path, to);
}

}  // namespace

Step step_a32(Path& path) {
  const Address at = path.pc;
  const auto word = path.read<std::uint32_t>(at);
  path.pc += sizeof word;
  if (!passes(path, field(word, 28, 4))) return Step::kWentOn;
  if (is_call(word)) return call(path);
  if (field(word, 28, 4) > kAlways) return Step::kWentOn;

  switch (field(word, 25, 3)) {
    case 0:
      if ((word & 0x0ffffff0) == 0x012fff10) return leave(path);  // bx
      if ((word & 0x005000d0) == 0x004000d0) {                    // ldrd, strd
        return transfer_single(path, word, !flag(word, 5),
                               field(word, 8, 4) << 4 | field(word, 0, 4), 2);
      }
      return flag(word, 7) && flag(word, 4) ? Step::kWentOn : compute(path, word);
    case 1:
      return compute(path, word);
    case 2:
      if (flag(word, 22)) return Step::kWentOn;
      return transfer_single(path, word, flag(word, 20), field(word, 0, 12), 1);
    case 3: {
      const bool is_udf = (word & 0x0ff000f0) == 0x07f000f0;
      const bool loads_pc = (word & 0x0010f010) == 0x0010f000;
      return is_udf || loads_pc ? Step::kLost : Step::kWentOn;
    }
    case 4:
      return transfer_list(path, access_of(word), field(word, 0, 16));
    case 5:
      return path.jump_if(true, at + 8 + sign_extended(field(word, 0, 24) << 2, 26));
    default:
      if (field(word, 24, 4) == 0xf && path.read<std::uint32_t>(at - 4) == kMoveExitToR7) {
        return Step::kEndedThread;
      }
      vfp_instruction(path, word);
      return Step::kWentOn;
  }
}

// A function may first push its arguments, or make room for them.
Address a32_prologue_in(const Path& path, AddressRange range) {
  for (Address at = range.end - 4; range.contains(at); at -= 4) {
    const auto word = path.read<std::uint32_t>(at);
    if ((word & 0xffffe000) != 0xe92d4000 && word != 0xe52de004) continue;
    const auto before = path.read<std::uint32_t>(at - 4);
    return (before & ~0xfU) == 0xe92d0000 || (before & ~0x1fU) == 0xe24dd000 ? at - 4 : at;
  }
  return 0;
}

bool follows_a32_call(const Path& path) {
  const auto word = path.read<std::uint32_t>(path.pc - 4);
  if (path.pc % 4 != 0 || !is_call(word)) return false;
  return field(word, 25, 3) != 5 ||
         path.code.contains(path.pc + 4 + sign_extended(field(word, 0, 24) << 2, 26));
}

}  // namespace stillpoint::arm
