// The code map, the rule builder and the table parser.
#include <gtest/gtest.h>
#include <stillpoint/unwind.hpp>

#include <atomic>
#include <bit>
#include <map>
#include <random>
#include <thread>

#include "emulator.hpp"
#include "system.hpp"
#include "unwind/cfa_program.hpp"
#include "unwind/eh_frame.hpp"
#include "unwind/generated_code.hpp"
#include "unwind/made_up_code.hpp"

namespace stillpoint::testing {
namespace {

TEST(CodeMap, KeepsWhatWasRegistered) {
  int data = 0;
  std::string name = "Widget.paint";
  const AddressRange range{kBase + 5, kBase + 300};
  ASSERT_EQ(register_code({range, name, CodeKind::kTrampoline, nullptr, {}, &data}),
            CodeStatus::kOk);
  name.assign(name.size(), 'x');
  const CodeInfo found = find_code(range.end - 1).value_or(CodeInfo{});
  EXPECT_EQ(found.range, range);
  EXPECT_EQ(found.name, "Widget.paint");
  EXPECT_EQ(found.kind, CodeKind::kTrampoline);
  EXPECT_EQ(found.user_data, &data);
  EXPECT_FALSE(find_code(range.begin - 1) || find_code(range.end) || find_code(~Address{0}));
  EXPECT_FALSE(unregister_code(range.begin + 1));
  EXPECT_TRUE(unregister_code(range.begin));
  EXPECT_FALSE(unregister_code(range.begin) || find_code(range.begin));
}

TEST(CodeMap, NamesTheCauseOfARefusal) {
  const AddressRange range{kBase, kBase + 16};
  EXPECT_EQ(add({kBase, kBase}), CodeStatus::kBadRange);
  if (sizeof(Address) == 8) {
    EXPECT_EQ(add({kBase, ~Address{0}}), CodeStatus::kBadRange);
  }
  EXPECT_EQ(register_code({range, std::string(65536, 'n')}), CodeStatus::kTooLarge);
  const std::uint8_t junk[] = {200, 0, 0, 0, 1};
  EXPECT_EQ(register_code({.range = range, .eh_frame = junk}), CodeStatus::kBadRules);
  FrameRules too_long;
  too_long.stack_grew(17, 8);
  EXPECT_EQ(register_code({.range = range, .rules = &too_long}), CodeStatus::kBadRules);
  EXPECT_FALSE(find_code(kBase));
  EXPECT_EQ(register_code({range, std::string(65535, 'n')}), CodeStatus::kOk);
}

TEST(CodeMap, AgreesWithAnOrderedMapAtEverySize) {
  std::mt19937_64 random(1);
  for (const unsigned space_bits : {9, 14, 22, std::countr_zero(kBase)}) {
    std::map<Address, Address> model;
    const auto anywhere = [&]() -> Address {
      return kBase + random() % (Address{1} << space_bits);
    };
    const auto last_before = [&](Address limit) -> AddressRange {
      auto entry = model.lower_bound(limit);
      if (entry == model.begin()) return {};
      --entry;
      return {entry->first, entry->second};
    };
    for (int step = 0; step < emulator::rounds(20'000); ++step) {
      AddressRange range{anywhere(), 0};
      range.end = range.begin + 1 + random() % (Address{1} << (random() % (space_bits - 1)));
      const AddressRange other = last_before(range.end);
      const bool overlaps = other.end > range.begin;
      ASSERT_EQ(add(range), overlaps ? CodeStatus::kOverlap : CodeStatus::kOk);
      if (!overlaps) model[range.begin] = range.end;
      if (!other.empty() && random() % 2 == 0) {
        ASSERT_TRUE(unregister_code(other.begin));
        model.erase(other.begin);
      }
      for (const Address probe :
           {anywhere(), range.begin - 1, range.begin, range.end - 1, range.end, other.end - 1}) {
        const AddressRange expected = last_before(probe + 1);
        ASSERT_EQ(find_code(probe).value_or(CodeInfo{}).range,
                  expected.contains(probe) ? expected : AddressRange{});
      }
    }
    for (const auto& [begin, end] : model) ASSERT_TRUE(unregister_code(begin));
  }
}

TEST(CodeMap, ReusesItsMemoryAsCodeMovesThroughTheAddressSpace) {
  const std::size_t before = peak_memory_bytes();
  constexpr Address kStep = sizeof(Address) == 8 ? 1 << 20 : 1 << 16;
  for (Address begin = kBase; begin < kBase + 20'000 * kStep; begin += kStep) {
    ASSERT_EQ(add({begin, begin + 100}), CodeStatus::kOk);
    ASSERT_TRUE(unregister_code(begin));
  }
  EXPECT_LT(peak_memory_bytes() - before, 16 << 20);  // With no reuse it would be over 80 MiB.
}

// Even slots are always registered. Odd ones come and go, and so do far-off nodes of the tree.
constexpr Address kSlotBytes = 24;
constexpr Address kSlots = 64;
std::atomic<unsigned> wrong_answers{0};
std::atomic<unsigned> handler_runs{0};

void check_slots() {
  for (Address slot = 0; slot < kSlots; ++slot) {
    const Address begin = kBase + slot * kSlotBytes;
    const std::optional found = find_code(begin + 3);
    const bool is_right = found ? found->range == AddressRange{begin, begin + kSlotBytes} &&
                                      found->user_data == pointer_to(~begin)
                                : slot % 2 == 1;
    if (!is_right) ++wrong_answers;
  }
}

TEST(CodeMap, LookupsAreRightInSignalHandlersAndOtherThreadsDuringChanges) {
  for (Address slot = 0; slot < kSlots; slot += 2) {
    ASSERT_EQ(add({kBase + slot * kSlotBytes, kBase + (slot + 1) * kSlotBytes}), CodeStatus::kOk);
  }
  const auto handler = [] {
    check_slots();
    ++handler_runs;
  };
  std::atomic<bool> done{false};
  std::thread writer([&] {
    std::mt19937 random(2);
    while (!done) {
      const Address distance = random() % 4 == 0 ? Address{1} << (20 + random() % 8) : 0;
      const Address begin = kBase + distance + (random() % kSlots | 1) * kSlotBytes;
      if (!unregister_code(begin)) add({begin, begin + kSlotBytes});
    }
  });
  for (int round = 0; round < emulator::rounds(100'000) || handler_runs < 20; ++round) {
    if (round % 50 == 0) interrupt(writer, handler);
    check_slots();
  }
  done = true;
  writer.join();
  EXPECT_EQ(wrong_answers, 0);
}

// The lookup passes through a neighbour. At each of its instructions in turn, that neighbour is
// removed and its memory reused.
TEST(CodeMap, ALookupSurvivesRecyclingAtEveryInstruction) {
  constexpr Address kOthers = 1000;
  static int steps_to_go = 0;
  static const auto other = [](Address i) {
    return AddressRange::of(pointer_to(kBase / 2 + 128 * i), 8);
  };
  call_at_each_step([](void*) {
    if (steps_to_go-- != 0) return;
    unregister_code(kBase + 64);
    for (Address i = 0; i < kOthers; ++i) unregister_code(other(i).begin);
    for (Address i = 0; i < 2 * kOthers; ++i) add(other(i));
  });
  const Link look_up{[](const Link*) -> std::uint64_t {
    return find_code(kBase + 3).value_or(CodeInfo{}).range.begin;
  }};
  ASSERT_EQ(add({kBase, kBase + 8}), CodeStatus::kOk);
  ASSERT_EQ(run_chain(&look_up), kBase);
  for (int step = 0; steps_to_go <= 0; step += emulator::kInUse ? 3 : 1) {
    for (Address i = 0; i < 2 * kOthers; ++i) unregister_code(other(i).begin);
    for (Address i = 0; i < kOthers; ++i) add(other(i));
    add({kBase + 64, kBase + 72});
    steps_to_go = step;
    ASSERT_EQ(run_chain_stepping(&look_up), kBase) << "at step " << step;
  }
}

TEST(CodeMap, IsVisibleToExceptionsByChoice) {
  if (!kHasFrameRegistry) {
    EXPECT_EQ(register_code({.range = {kBase, kBase + 1}, .visibility = {.exceptions = true}}),
              CodeStatus::kNoExceptionRuntime);
    return;
  }
  const Link thrower{[](const Link*) -> std::uint64_t { throw 7; }};
  for (int round = 0; round < 3; ++round) {
    const Function outer({.saved = 5, .frame_pointer = true, .visibility = {.exceptions = true}});
    const Function inner({.saved = 3, .local_bytes = 900, .visibility = {.exceptions = true}});
    const Link chain[] = {outer.link(), inner.link(), thrower};
    EXPECT_THROW(run_chain(chain), int);
  }
  const Function hidden({});
  const Link chain[] = {hidden.link(), thrower};
  expect_no_exception_to_cross(chain);
}

TEST(CodeMap, NoThreadIsStoppedInCriticalCode) {
  const Function spinner({.deed = Deed::kSpin, .kind = CodeKind::kCritical});
  std::atomic<ChainFunction> gate[2] = {spinner.link().function, nullptr};
  std::atomic<Thread*> attached{nullptr};
  std::thread thread([&] {
    attached = Thread::attach();
    run_chain(reinterpret_cast<const Link*>(gate));
  });
  while (attached == nullptr) std::this_thread::yield();
  const auto visit = [&](const StoppedThread& stopped) {
    EXPECT_FALSE(spinner.range().contains(stopped.context().ip()));
  };
  int successes = 0;
  while (successes < 10'000 &&
         handshake(*attached, visit, std::chrono::milliseconds(100)) == StopResult::kDone) {
    ++successes;
  }
  EXPECT_LT(successes, 10'000);
  gate[1] = [](const Link*) -> std::uint64_t { return 0; };
  thread.join();
}

TEST(FrameRules, NamesTheFirstMistake) {
  const auto mistake = [](auto build) {
    FrameRules rules;
    build(rules);
    rules.epilogue_ended(100);
    EXPECT_EQ(register_code({.range = {kBase, kBase + 200}, .rules = &rules}),
              CodeStatus::kBadRules);
    return rules.error();
  };
  EXPECT_STREQ(mistake([](FrameRules&) {}), "an epilogue ended that had not begun");
  EXPECT_STREQ(mistake([](FrameRules& rules) { rules.popped(1, cpu::kFramePointer); }),
               "the stack shrank by more than it had grown");
  EXPECT_STREQ(mistake([](FrameRules& rules) { rules.pushed(1, 99); }), "no such register");
  EXPECT_STREQ(mistake([](FrameRules& rules) { rules.stack_grew(1, SIZE_MAX); }),
               "the frame is over 512 MiB");
  EXPECT_STREQ(mistake([](FrameRules& rules) { rules.frame_pointer_set(1); }),
               "the frame pointer must be a callee-saved register that has been saved");
  EXPECT_STREQ(mistake([](FrameRules& rules) {
                 rules.stack_grew(5, 8);
                 rules.stack_grew(4, 8);
               }),
               "an offset is lower than the one before it");
}

constexpr std::uint8_t kReturnColumn = cpu::kColumns[cpu::kReturnColumn];

// Walks from a function that has these rules, and its return address at the stack pointer.
WalkEnd walk_with(std::vector<std::uint8_t> instructions, Address sp,
                  Address* caller_ip = nullptr) {
  instructions.insert(instructions.begin(), {dwarf::kDefineCfaOffset, sizeof(Address),
                                             dwarf::kOffsetExtended, kReturnColumn, 1});
  constexpr AddressRange kCode{0x3000, 0x3010};
  std::uint8_t table[256];
  dwarf::ByteWriter out(table);
  dwarf::write_fde(
      {dwarf::standard_cie(), kCode, AddressRange::of(instructions.data(), instructions.size())},
      out);
  EXPECT_EQ(register_code({.range = kCode, .eh_frame = {table, out.size()}}), CodeStatus::kOk);
  Context context;
  context.set_ip(kCode.begin + 1);
  context.set_sp(sp);
  StackWalker walker(context, nullptr);
  while (walker.next()) {
    if (caller_ip != nullptr) *caller_ip = walker.frame().ip();
  }
  unregister_code(kCode.begin);
  return walker.end();
}

TEST(Damage, EachKindEndsTheWalkWithItsReason) {
  using namespace dwarf;
  Address stack[2] = {0x5555, 0};
  const Address sp = address_of(stack);
  EXPECT_EQ(walk_with({}, sp), WalkEnd::kNoRules);
  EXPECT_EQ(walk_with({}, sp + sizeof sp), WalkEnd::kOutermost);
  for (const Address wild : {Address{0}, Address{8}, ~Address{0} - 2, ~Address{0} << 12}) {
    EXPECT_EQ(walk_with({}, wild), WalkEnd::kUnreadableStack);
  }
  EXPECT_EQ(walk_with({kDefineCfaRegister, 0}, sp), WalkEnd::kUnknownRegister);
  EXPECT_EQ(
      walk_with({kDefineCfaOffset, 0, kValueExpression, kReturnColumn, 3, 0x0a, 0x02, 0x30}, sp),
      WalkEnd::kNoProgress);
  EXPECT_EQ(walk_with({kDefineCfaExpression, 3, 0x2f, 0xfd, 0xff}, sp), WalkEnd::kBadRules);
  EXPECT_EQ(walk_with({kDefineCfaExpression, 3, 0x31, 0x30, 0x1b}, sp), WalkEnd::kBadRules);
  EXPECT_EQ(walk_with({kDefineCfaExpression, 2, 0x38, 0x06}, sp), WalkEnd::kUnreadableStack);
}

TEST(Expressions, ComputeWhatDwarfSays) {
  const std::pair<std::vector<std::uint8_t>, std::int64_t> cases[] = {
      {{0x37, 0x33, 0x1c}, 4},                            // 7 - 3
      {{0x09, 0xf7, 0x32, 0x1b}, -4},                     // -9 / 2
      {{0x3e, 0x34, 0x1d, 0x35, 0x1e}, 10},               // 14 % 4 * 5
      {{0x11, 0x70, 0x32, 0x26}, -4},                     // -16 >> 2, signed
      {{0x0a, 0x00, 0x01, 0x34, 0x25, 0x31, 0x24}, 32},   // 256 >> 4 << 1
      {{0x09, 0xff, 0x30, 0x2d, 0x23, 0x80, 0x01}, 129},  // (-1 < 0) + 128
      {{0x31, 0x32, 0x33, 0x17}, 2},                      // Rotating 1 2 3 gives 3 1 2.
      {{0x31, 0x32, 0x33, 0x17, 0x13, 0x13}, 3},
      {{0x35, 0x36, 0x37, 0x15, 0x02, 0x14, 0x16, 0x1c}, 2},  // pick, over, swap, minus
      {{0x35, 0x1f, 0x19, 0x20}, -6},                         // ~abs(-5)
      {{0x39, 0x31, 0x28, 0x01, 0x00, 0x33}, 9},              // A branch that is taken,
      {{0x39, 0x30, 0x28, 0x01, 0x00, 0x33}, 3},              // and one that is not.
      {{0x70 + cpu::kStackPointer, 0x00, 0x94, 0x02}, 0x5678},
  };
  const Address word = 0x12345678;
  for (auto [code, expected] : cases) {
    const auto size = static_cast<std::uint8_t>(code.size());
    code.insert(code.begin(), {dwarf::kValueExpression, kReturnColumn, size});
    Address result = 0;
    walk_with(code, address_of(&word), &result);
    EXPECT_EQ(result, cpu::code_address(static_cast<Address>(expected)));
  }
}

}  // namespace
}  // namespace stillpoint::testing
