// The length of every x86-64 instruction, and the meaning of those that bear on a frame, from the
// opcode maps of Intel's manual.
#include "unwind/musl/x86_64.hpp"

#include <optional>
#include <string_view>

namespace stillpoint::x86_64 {
namespace {

using follow::Path;
using follow::Step;
using follow::Value;

enum Register : unsigned { kRbp = 6, kRsp = 7, kNone = 16 };
constexpr unsigned kDwarfNumbers[] = {0, 2, 1, 3, kRsp, kRbp, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr std::uint32_t kWord = 8;
constexpr unsigned kSecondMap = 0x100;

// What follows each opcode: nothing (.), a ModRM byte (m), an immediate of one byte (b), of two or
// four (z) or of up to eight (v), an address (o), or a ModRM byte and then an immediate (B, Z; for
// only some operations, g and G). A prefix is p, and x ends the path.
// clang-format off
constexpr char kOperands[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBx.xxBZx.xxxbxx" "mmmmxxx.mmmmmmmm" "bbbbbbbbzzxb...." "pxppx.gG......mm"
    // After 0x0f.
    "mmmmx.xxxxxxxmxx" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "x.xxxxxxmxBxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xxxxmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "xx.mBmxxxxxmBmmm" "mmmmmmmmmxBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
// clang-format on
static_assert(sizeof kOperands == 2 * kSecondMap + 1);

struct Instruction {
  unsigned opcode = 0;
  unsigned rex = 0;
  bool is_short = false;
  unsigned operation = 0;   // The middle of the ModRM byte,
  unsigned reg = kNone;     // or the register that it names.
  unsigned direct = kNone;  // The other operand, if it is a register.
  unsigned base = kNone;    // Or if it is at a register plus `displacement`.
  std::int32_t displacement = 0;
  std::int32_t immediate = 0;

  bool is_wide() const { return (rex & 8) != 0; }
  unsigned extended(unsigned low_bits, unsigned rex_bit) const {
    return kDwarfNumbers[(low_bits & 7) | ((rex & rex_bit) != 0 ? 8 : 0)];
  }
};

template <typename T>
T take(Path& path) {
  path.pc += sizeof(T);
  return path.read<T>(path.pc - sizeof(T));
}

void read_modrm(Path& path, Instruction& in) {
  const unsigned modrm = take<std::uint8_t>(path);
  const unsigned mode = modrm >> 6;
  in.operation = (modrm >> 3) & 7;
  in.reg = in.extended(in.operation, 4);
  if (mode == 3) {
    in.direct = in.extended(modrm, 1);
    return;
  }
  const bool has_sib = (modrm & 7) == 4;
  const unsigned sib = has_sib ? take<std::uint8_t>(path) : modrm;
  const bool has_base = mode != 0 || (sib & 7) != 5;
  if (has_base && (!has_sib || in.extended(sib >> 3, 2) == kRsp)) in.base = in.extended(sib, 1);
  if (mode == 1) in.displacement = take<std::int8_t>(path);  // NOLINT(bugprone-signed-char-misuse)
  if (mode == 2 || !has_base) in.displacement = take<std::int32_t>(path);
}

std::optional<Instruction> decode(Path& path) {
  Instruction in;
  while (kOperands[in.opcode = take<std::uint8_t>(path)] == 'p') {
    in.rex = (in.opcode & 0xf0) == 0x40 ? in.opcode : 0;
    in.is_short |= in.opcode == 0x66;
  }
  if (in.opcode == 0x0f) in.opcode = kSecondMap | take<std::uint8_t>(path);
  if (in.opcode == (kSecondMap | 0x38) || in.opcode == (kSecondMap | 0x3a)) ++path.pc;

  const char form = kOperands[in.opcode];
  const auto is_any_of = [form](std::string_view forms) { return forms.find(form) != forms.npos; };
  if (form == 'x') return std::nullopt;
  if (is_any_of("mBZgG")) read_modrm(path, in);
  if (is_any_of("gG") && in.operation > 1) return in;
  if (form == 'o' || (form == 'v' && in.is_wide())) {
    path.pc += kWord;
  } else if (is_any_of("bBg")) {
    in.immediate = take<std::int8_t>(path);  // NOLINT(bugprone-signed-char-misuse)
  } else if (is_any_of("zZGv")) {
    in.immediate =
        in.is_short && !in.is_wide() ? take<std::int16_t>(path) : take<std::int32_t>(path);
  }
  return in;
}

Step push(Path& path, Value value) {
  path.machine.sp() = path.machine.sp().plus(-kWord);
  path.machine.store(path.machine.sp(), value);
  return Step::kWentOn;
}

Value pop(Path& path) {
  const Value address = path.machine.sp();
  path.machine.sp() = address.plus(kWord);
  return path.machine.load(address);
}

// Any register but these two may have been written unseen.
Step move(Path& path, unsigned to, unsigned from, std::int32_t plus = 0) {
  const auto holds_frame = [](unsigned number) { return number == kRsp || number == kRbp; };
  if (holds_frame(to))
    path.machine[to] = holds_frame(from) ? path.machine[from].plus(plus) : Value{};
  return Step::kWentOn;
}

Step compute(Path& path, const Instruction& in) {
  enum Operation : unsigned { kAdd = 0, kSubtract = 5, kCompare = 7 };
  if (in.operation == kCompare) return Step::kWentOn;
  const bool is_sum = in.operation == kAdd || in.operation == kSubtract;
  const std::uint32_t amount = in.immediate;
  return move(path, in.direct, is_sum ? in.direct : kNone,
              static_cast<std::int32_t>(in.operation == kAdd ? amount : -amount));
}

// A function may make so many checks that no run of tosses would pass them all.
Step branch(Path& path, Address target) {
  const auto crashes = [&](Address at) {
    return path.read<std::uint8_t>(at) == 0xf4 || path.read<std::uint16_t>(at) == 0x0b0f;
  };
  return path.jump_if(crashes(path.pc) || (!crashes(target) && path.toss()), target);
}

// A switch adds its table's address to the entry just before it jumps, and one of its cases
// follows. Any other jump through a register or memory is a call that returns for us.
Step step_indirect(Path& path, const Instruction& in, Address at) {
  enum Operation : unsigned { kCall = 2, kJump = 4, kPush = 6 };
  if (in.operation == kCall) return Step::kCalled;
  if (in.operation == kPush) return push(path, {});
  if (in.operation != kJump) return Step::kWentOn;
  const bool follows_add = (path.read<std::uint32_t>(at - 4) & 0xc0fff800) == 0xc0014800;
  return follows_add && in.direct != kNone ? Step::kWentOn : path.return_to(pop(path));
}

}  // namespace

Step step(Path& path) {
  const Address at = path.pc;
  const std::optional decoded = decode(path);
  if (!decoded) return Step::kLost;
  const Instruction& in = *decoded;
  const unsigned code = in.opcode;

  if ((code & ~7U) == 0x50) return push(path, path.machine[in.extended(code, 1)]);
  if ((code & ~7U) == 0x58) return path.machine[in.extended(code, 1)] = pop(path), Step::kWentOn;
  if ((code & ~15U) == 0x70 || (code & ~15U) == (kSecondMap | 0x80) || (code & ~3U) == 0xe0) {
    return branch(path, path.pc + in.immediate);
  }
  if (code < 0x38 && (code & 5) == 1)
    return move(path, (code & 2) != 0 ? in.reg : in.direct, kNone);
  switch (code) {
    case 0x68:
    case 0x6a:
    case 0x9c:
      return push(path, {});
    case 0x8f:
    case 0x9d:
      return pop(path), Step::kWentOn;
    case 0x81:
    case 0x83:
      return compute(path, in);
    case 0x89:
      return move(path, in.direct, in.reg);
    case 0x8b:
      return move(path, in.reg, in.direct);
    case 0x8d:
      return move(path, in.reg, in.base, in.displacement);
    case 0xc3:
      return path.return_to(pop(path));
    case 0xc9:  // leave
      move(path, kRsp, kRbp);
      return path.machine[kRbp] = pop(path), Step::kWentOn;
    case 0xe8:
      return Step::kCalled;
    case 0xe9:
    case 0xeb:
      return path.jump_if(true, path.pc + in.immediate);
    case 0xff:
      return step_indirect(path, in, at);
    case kSecondMap | 0x05:  // A system call, and then hlt.
      return path.read<std::uint8_t>(path.pc) == 0xf4 ? Step::kEndedThread : Step::kWentOn;
    default:
      return Step::kWentOn;
  }
}

}  // namespace stillpoint::x86_64
