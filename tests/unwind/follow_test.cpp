// EXIDX and the decoders that follow code. They are plain functions of bytes, so every CPU tests
// them all. The instructions were assembled by GNU as.
#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "unwind/arm/exidx.hpp"
#include "unwind/arm/transfers.hpp"
#include "unwind/musl/x86_64.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace stillpoint::follow {
namespace {

using arm::kLr;
using arm::kR7;
using arm::kSp;
using arm::Undone;

constexpr unsigned kRbx = 3;
constexpr unsigned kRbp = 6;
constexpr unsigned kRsp = 7;

Value sum(unsigned base, int offset) { return Value::initial(base).plus(offset); }
Value loaded(unsigned base, int offset) {
  return {Value::kLoaded, static_cast<std::uint8_t>(base), offset};
}

// An index of one entry, for a function at the index itself, and then the words of its table.
struct Unwound {
  explicit Unwound(std::vector<std::uint32_t> words) {
    words.insert(words.begin(), 0);
    const auto all = AddressRange::of(words.data(), 4 * words.size());
    const auto segment_at = [&](Address at) { return all.contains(at) ? all : AddressRange{}; };
    result = arm::undo_prologue({{all.begin, all.begin + 8}, segment_at}, all.end, path);
  }

  Path path{Machine(kSp), {}, 0};
  Undone result;
};
constexpr std::uint32_t kInTable = 4;

TEST(Exidx, UndoesEachKindOfPrologue) {
  const Unwound plain({0x8002a9b0});  // sub sp, 12 after push {r4, r5, lr}
  ASSERT_EQ(plain.result, Undone::kReturned);
  EXPECT_EQ(plain.path.machine.sp(), sum(kSp, 24));
  EXPECT_EQ(plain.path.machine[5], loaded(kSp, 16));
  EXPECT_EQ(plain.path.machine[6], sum(6, 0));
  EXPECT_EQ(plain.path.return_address, loaded(kSp, 20));

  // From r7: 0x204 + 4 * 129 bytes, d9 and d10, then r7 and lr.
  const Unwound framed({kInTable, 0x810297b2, 0x8101c991, 0x8408b0b0});
  ASSERT_EQ(framed.result, Undone::kReturned);
  EXPECT_EQ(framed.path.machine[arm::kD8 + 2], loaded(kR7, 1032));
  EXPECT_EQ(framed.path.machine[arm::kD8 + 5], loaded(kR7, 1044));
  EXPECT_EQ(framed.path.return_address, loaded(kR7, 1052));

  const Unwound with_personality({kInTable, 0x1234, 0x00b10cb0});  // pop {r2, r3}
  EXPECT_EQ(with_personality.path.machine.sp(), sum(kSp, 8));
  EXPECT_EQ(with_personality.path.return_address, sum(kLr, 0));
}

TEST(Exidx, TellsDamageFromAFunctionWithNoEntry) {
  EXPECT_EQ(Unwound({1}).result, Undone::kNoEntry);
  EXPECT_EQ(Unwound({0x808000b0}).result, Undone::kDamaged);  // Refuses to unwind.
  EXPECT_EQ(Unwound({0x800000b1}).result, Undone::kDamaged);  // Lacks an operand.
  EXPECT_EQ(Unwound({0x83b0b0b0}).result, Undone::kDamaged);
  EXPECT_EQ(Unwound({kInTable, 0x81050000}).result, Undone::kDamaged);
  EXPECT_EQ(Unwound({0x1000}).result, Undone::kDamaged);
}

template <typename Unit>
Path followed(Step (*step)(Path&), unsigned sp, const std::vector<Unit>& code, unsigned from,
              Step expected = Step::kReturned) {
  Path path{Machine(sp), AddressRange::of(code.data(), code.size() * sizeof(Unit)),
            address_of(&code[from])};
  const auto has_address = [](const Path& end) { return end.return_address != Value{}; };
  EXPECT_EQ(find_path(path, [step](Path& walked) { return step(walked); }, has_address), expected);
  return path;
}

TEST(Following, ThumbFromAnyPointOfAFunction) {
  const std::vector<std::uint16_t> code = {
      0xe92d, 0x4180,  //  0: push {r7, r8, lr}
      0xed2d, 0x8b02,  //  2: vpush {d8}
      0xb083,          //  4: sub sp, 12
      0xaf00,          //  5: mov r7, sp
      0xebad, 0x0d00,  //  6: sub sp, r0
      0x4788,          //  8: blx r1
      0x2800,          //  9: cmp r0, 0
      0xd0fc,          // 10: beq 8
      0x370c,          // 11: adds r7, 12
      0x46bd,          // 12: mov sp, r7
      0xecbd, 0x8b02,  // 13: vpop {d8}
      0xe8bd, 0x8180,  // 15: pop {r7, r8, pc}
  };
  const auto from = [&](unsigned at) { return followed(arm::step_thumb, kSp, code, at); };
  EXPECT_EQ(from(0).machine.sp(), sum(kSp, 0));
  EXPECT_EQ(from(0).return_address, sum(kLr, 0));
  EXPECT_EQ(from(2).machine[arm::kD8 + 1], sum(arm::kD8 + 1, 0));
  EXPECT_EQ(from(2).machine[8], loaded(kSp, 4));
  EXPECT_EQ(from(9).machine[arm::kD8], loaded(kR7, 12));
  EXPECT_EQ(from(9).return_address, loaded(kR7, 28));
  EXPECT_EQ(from(12).machine.sp(), sum(kR7, 20));
  EXPECT_EQ(from(15).machine.sp(), sum(kSp, 12));
}

TEST(Following, A32ToAConditionalReturn) {
  const std::vector<std::uint32_t> code = {
      0xe2500001,  // subs r0, 1
      0x028ddb01,  // addeq sp, 1024
      0x08bd8010,  // popeq {r4, pc}
      0xeafffffb,  // b 0
  };
  const Path path = followed(arm::step_a32, kSp, code, 0);
  EXPECT_EQ(path.machine.sp(), sum(kSp, 1032));
  EXPECT_EQ(path.machine[4], loaded(kSp, 1024));
}

TEST(Following, TheNextFunctionsReturnIsNotTakenForThatOfOneThatHasNone) {
  const std::vector<std::uint16_t> code = {0x4788 /* blx r1 */, 0xb510 /* push */, 0xbd10};
  followed(arm::step_thumb, kSp, code, 0, Step::kLost);
}

TEST(Following, X86AcrossInstructionsOfEveryLength) {
  const std::vector<std::uint8_t> code = {
      0x48, 0xb8, 0xc3, 0xc3, 0xc3, 0xc3, 0xc3, 0xc3, 0xc3, 0xc3,  // movabs rax, ...
      0x66, 0xc7, 0x84, 0x24, 0xc3, 0xc3, 0x00, 0x00, 0xc3, 0xc3,  // mov word [rsp + ...], ...
      0xf7, 0x05, 0xc3, 0xc3, 0x00, 0x00, 0xc3, 0xc3, 0xc3, 0xc3,  // test [rip + ...], ...
      0x66, 0x0f, 0x70, 0xc3, 0xc3,                                // pshufd
      0xf7, 0xdb,                                                  // neg ebx
      0x75, 0x02, 0x0f, 0x0b,                                      // jne over ud2
      0x48, 0x83, 0xec, 0x80,                                      // sub rsp, -128
      0x5b, 0x5d, 0xc3};                                           // pop rbx; pop rbp; ret
  const Path path = followed(x86_64::step, kRsp, code, 0);
  EXPECT_EQ(path.machine[kRbx], loaded(kRsp, 128));
  EXPECT_EQ(path.machine[kRbp], loaded(kRsp, 136));
  EXPECT_EQ(path.machine.sp(), sum(kRsp, 152));
}

TEST(Following, SurvivesRandomBytes) {
  std::mt19937 random(6);
  for (int round = 0; round < 1000; ++round) {
    std::vector<std::uint8_t> bytes(random() % 96);
    for (std::uint8_t& byte : bytes) byte = random() % 4 == 0 ? 0 : random();
    ASSERT_EQ(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()), 0);
  }
}

}  // namespace
}  // namespace stillpoint::follow
