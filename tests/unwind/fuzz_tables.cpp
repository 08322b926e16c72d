// Feeds arbitrary bytes to everything that reads a table or a stack. It passes if nothing crashes,
// hangs or reads out of bounds. `./dev fuzz` runs it under libFuzzer, and the tests with a seed.
#include <stillpoint/unwind.hpp>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "unwind/cfa_program.hpp"
#include "unwind/eh_frame.hpp"

namespace stillpoint {
namespace {

// Never mapped, so nothing else claims it.
constexpr AddressRange kCode{0x2000, 0x2100};

void require(bool condition) {
  if (!condition) std::abort();
}

// The bytes as .eh_frame_hdr, and as .eh_frame.
void parse(AddressRange bytes) {
  dwarf::Fde fde;
  for (const Address pc : {bytes.begin, bytes.end, kCode.begin}) {
    dwarf::Row row;
    if (dwarf::find_fde(bytes, bytes, pc, fde) == dwarf::Search::kFound) find_row(fde, pc, row);
  }
  Address position = bytes.begin;
  while (dwarf::next_fde(bytes, position, fde) == dwarf::Search::kFound) {
    require(fde.instructions.empty() || bytes.contains(fde.instructions));
    dwarf::Row row;
    find_row(fde, fde.code.end - 1, row);
  }
}

// Walks a stack made of the same bytes, whose words often point at the code or the stack.
void walk(std::span<const std::uint8_t> bytes, std::span<const std::uint8_t> eh_frame) {
  if (register_code({.range = kCode, .eh_frame = eh_frame}) != CodeStatus::kOk) return;
  Address stack[128];
  std::size_t used = 0;
  const auto next_word = [&]() -> Address {
    const std::uint8_t byte = bytes[bytes.size() - 1 - used++ % bytes.size()];
    if (byte % 4 == 0) return byte * 0x0101010101010101ULL;
    return byte % 4 == 1 ? address_of(&stack[byte / 2]) : kCode.begin + byte;
  };
  std::ranges::generate(stack, next_word);
  Context context;
  std::ranges::generate(context.registers, next_word);
  context.set_ip(kCode.begin + bytes.back());
  context.set_sp(address_of(&stack[16]));
  context.interrupted = true;

  Address addresses[64];
  require(backtrace(context, nullptr, addresses) >= 1);
  StackWalker walker(context, nullptr);
  while (walker.next()) {
    for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
      [[maybe_unused]] const volatile Address value = walker.frame().value(number).value_or(0);
    }
  }
  require(walker.end() != WalkEnd::kNone && unregister_code(kCode.begin));
}

// The bytes as the instructions of a well-formed record.
std::vector<std::uint8_t> wrap(AddressRange instructions, bool is_signal_frame) {
  dwarf::Fde fde{dwarf::standard_cie(), kCode, instructions};
  fde.cie.is_signal_frame = is_signal_frame;
  std::vector<std::uint8_t> table(instructions.size() + 128);
  dwarf::ByteWriter out(table);
  write_fde(fde, out);
  table.resize(out.size());
  return table;
}

}  // namespace
}  // namespace stillpoint

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stillpoint;
  if (size == 0) return 0;
  parse(AddressRange::of(data, size));
  walk({data, size}, {data, size});
  walk({data, size}, wrap(AddressRange::of(data + 1, std::min<std::size_t>(data[0] / 2, size - 1)),
                          data[0] % 2 != 0));
  return 0;
}
