// The tables of Windows x64: read and written, beside the system's own unwinder.
#include <gtest/gtest.h>
#include <stillpoint/faults.hpp>

#include <array>
#include <cstring>
#include <random>

#include "unwind/chains.hpp"
#include "unwind/windows/dynamic_tables.hpp"

// Frames in styles that GCC does not emit. Each gives rbx, rsi and xmm6 other values, and goes on
// with the chain.
asm(R"(
        .macro call_next
        mov $1, %ebx
        mov $2, %esi
        pcmpeqd %xmm6, %xmm6
        add $8, %rcx
        call *-8(%rcx)
        .endm

        .text
        .seh_proc saves_in_home_space
saves_in_home_space:
        mov %rbx, 8(%rsp)
        mov %rsi, 16(%rsp)
        push %r12
        .seh_pushreg %r12
        sub $48, %rsp
        .seh_stackalloc 48
        .seh_savereg %rbx, 64
        .seh_savereg %rsi, 72
        movaps %xmm6, 32(%rsp)
        .seh_savexmm %xmm6, 32
        .seh_endprologue
        call_next
        lea 1f(%rip), %rdx
        jmp *%rdx
1:      jmp 2f
2:      mov 64(%rsp), %rbx
        mov 72(%rsp), %rsi
        movaps 32(%rsp), %xmm6
        lea leaf_with_no_entry(%rip), %rdx
        add $48, %rsp
        pop %r12
        rex.W jmp *%rdx
        .seh_endproc

        .seh_proc has_a_frame_register
has_a_frame_register:
        push %r13
        .seh_pushreg %r13
        push %rbx
        .seh_pushreg %rbx
        mov $0x90008, %eax
        call ___chkstk_ms
        sub %rax, %rsp
        .seh_stackalloc 0x90008
        lea 128(%rsp), %r13
        .seh_setframe %r13, 128
        mov %rsi, 0x88000(%rsp)
        .seh_savereg %rsi, 0x88000
        movaps %xmm6, 16(%rsp)
        .seh_savexmm %xmm6, 16
        .seh_endprologue
        sub $64, %rsp
        call_next
        mov 0x88000 - 128(%r13), %rsi
        movaps 16 - 128(%r13), %xmm6
        lea 0x90008 - 128(%r13), %rsp
        pop %rbx
        pop %r13
        jmp leaf_with_no_entry
        .seh_endproc

leaf_with_no_entry:
        nop
        rep ret

        .seh_proc has_a_cold_part
has_a_cold_part:
        push %rbx
        .seh_pushreg %rbx
        push %rsi
        .seh_pushreg %rsi
        sub $56, %rsp
        .seh_stackalloc 56
        movaps %xmm6, 32(%rsp)
        .seh_savexmm %xmm6, 32
        .seh_endprologue
        jmp cold_part
hot_again:
        movaps 32(%rsp), %xmm6
        add $48, %rsp
        pop %rcx
        pop %rsi
        pop %rbx
        ret
        .seh_endproc

        .seh_proc cold_part
        .seh_stackalloc 72
        .seh_savereg %rbx, 64
        .seh_savereg %rsi, 56
        .seh_savexmm %xmm6, 32
        .seh_endprologue
cold_part:
        call_next
        jmp hot_again
        .seh_endproc

        .seh_proc returns_xmm6
returns_xmm6:
        sub $56, %rsp
        .seh_stackalloc 56
        movaps %xmm6, 32(%rsp)
        .seh_savexmm %xmm6, 32
        .seh_endprologue
        mov $0x1234, %eax
        movq %rax, %xmm6
        punpcklqdq %xmm6, %xmm6
        add $8, %rcx
        call *-8(%rcx)
        movq %xmm6, %rax
        movhlps %xmm6, %xmm6
        movq %xmm6, %rdx
        add %rdx, %rax
        movaps 32(%rsp), %xmm6
        add $56, %rsp
        ret
        .seh_endproc
)");

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace stillpoint::testing {

extern "C" std::remove_pointer_t<ChainFunction> saves_in_home_space, has_a_frame_register,
    has_a_cold_part, returns_xmm6;

namespace {

constexpr std::uint64_t kXmm6Intact = std::uint64_t{2} * 0x1234;

using Preserved = std::array<Address, cpu::kPreservedCount + 2>;

Preserved preserved_by(auto value_of) {
  Preserved values{value_of(cpu::kInstructionPointer), value_of(cpu::kStackPointer)};
  std::ranges::transform(cpu::kPreserved, values.begin() + 2, value_of);
  return values;
}

// The frame that began the stepping stands still, so every instruction must lead to the same one.
struct Steps {
  bool asks_the_system = false;
  std::optional<Preserved> expected = {};
  unsigned count = 0;
  Address first_bad = 0;
} steps;

const Function* anchor;

std::optional<Preserved> anchor_by_walking(const Context& context) {
  for (StackWalker walker(context, nullptr); walker.next();) {
    if (!anchor->range().contains(walker.frame().ip())) continue;
    return preserved_by([&](unsigned number) { return walker.frame().value(number).value_or(0); });
  }
  return std::nullopt;
}

std::optional<Preserved> anchor_by_the_system(CONTEXT machine) {
  while (!anchor->range().contains(machine.Rip)) {
    if (!step_by_system(machine)) return std::nullopt;
  }
  const Context context = Context::from_signal(&machine);
  return preserved_by([&](unsigned number) { return context.get(number); });
}

// Wine takes the epilogue of a tail call for the function's body.
bool is_in_tail_call(Address ip) {
  const auto* code = pointer_to<const std::uint8_t>(ip);
  while ((*code & 0xf0) == 0x40 || (*code & 0xf8) == 0x58) ++code;
  return *code == 0xe9 || *code == 0xeb || (*code == 0xff && (code[1] & 0x38) == 0x20);
}

void check_step(void* system_context) {
  const Context context = Context::from_signal(system_context);
  const std::optional found = anchor_by_walking(context);
  if (steps.count++ == 0) steps.expected = found;
  const bool system_agrees = !steps.asks_the_system || is_in_tail_call(context.ip()) ||
                             anchor_by_the_system(*static_cast<CONTEXT*>(system_context)) == found;
  if ((!found || found != steps.expected || !system_agrees) && steps.first_bad == 0) {
    steps.first_bad = context.ip();
  }
}

void step_through(std::vector<Link> chain, bool asks_the_system) {
  const Function outermost({.saved = 5, .visibility = {.exceptions = true}});
  anchor = &outermost;
  steps = {asks_the_system};
  call_at_each_step(check_step);
  chain.insert(chain.begin(), {{returns_xmm6}, outermost.link(), {run_chain_stepping}});
  chain.push_back({[](const Link*) -> std::uint64_t { return 0; }});
  EXPECT_EQ(run_chain(chain.data()), kXmm6Intact);
  EXPECT_EQ(steps.first_bad, 0) << place_of(steps.first_bad);
}

// Not beside the system's, which is lost in libgcc's stack probe and at a jump to a cold part.
TEST(SystemTables, AreExactAtEveryInstructionOfEveryStyle) {
  for (int round = 0; round < 3; ++round) {
    step_through({{saves_in_home_space}, {has_a_frame_register}, {has_a_cold_part}}, false);
    EXPECT_GT(steps.count, 700);
  }
}

TEST(SystemTables, AreReadAsTheSystemReadsThem) {
  step_through({{through_qsort}, {through_a_stream}}, true);
  EXPECT_GT(steps.count, 500);
}

TEST(SystemTables, DescribeRegisteredCodeAtEveryInstruction) {
  const auto functions = functions_of_every_shape({.exceptions = true});
  step_through(links_to(functions), true);
  EXPECT_GT(steps.count, 400);
}

TEST(SystemTables, RefuseWhatTheyCannotDescribe) {
  constexpr AddressRange kCode{0x5000'0000, 0x5000'0040};
  const auto status = [&](std::size_t frame_bytes) {
    FrameRules rules;
    rules.pushed(1, cpu::kRbp);
    rules.frame_pointer_set(4);
    rules.stack_grew(11, frame_bytes);
    rules.saved(16, cpu::xmm(15), 0);
    const CodeStatus result =
        register_code({.range = kCode, .rules = &rules, .visibility = {.exceptions = true}});
    DWORD64 base = 0;
    EXPECT_EQ(RtlLookupFunctionEntry(kCode.end - 1, &base, nullptr) != nullptr,
              result == CodeStatus::kOk);
    EXPECT_EQ(unregister_code(kCode.begin), result == CodeStatus::kOk);
    EXPECT_EQ(RtlLookupFunctionEntry(kCode.end - 1, &base, nullptr), nullptr);
    return result;
  };
  EXPECT_EQ(status(240), CodeStatus::kOk);
  EXPECT_EQ(status(256), CodeStatus::kUnfitForExceptions);
}

TEST(SystemTables, LieNearCodeAnywhereAndGiveTheirMemoryBack) {
  FrameRules rules;
  rules.stack_grew(4, 40);
  const auto range = [](Address i) {
    return AddressRange::of(pointer_to((1 + i % 5) << 36 | i << 6), 32);
  };
  constexpr Address kCount = 4000;
  for (Address i = 0; i < kCount; ++i) {
    ASSERT_EQ(
        register_code({.range = range(i), .rules = &rules, .visibility = {.exceptions = true}}),
        CodeStatus::kOk);
  }
  std::vector<const void*> entries;
  for (Address i = 0; i < kCount; ++i) {
    DWORD64 base = 0;
    const RUNTIME_FUNCTION* entry = RtlLookupFunctionEntry(range(i).end - 1, &base, nullptr);
    ASSERT_NE(entry, nullptr);
    ASSERT_EQ(base + entry->BeginAddress, range(i).begin + 4);
    entries.push_back(entry);
    ASSERT_TRUE(unregister_code(range(i).begin));
  }
  for (const void* entry : entries) {
    MEMORY_BASIC_INFORMATION region;
    VirtualQuery(entry, &region, sizeof region);
    ASSERT_EQ(region.State, MEM_FREE);
  }
}

// Each input is one real function: its entry, its description and some of its code.
TEST(SystemTables, SurviveDamage) {
  const os::PeImage image(address_of(GetModuleHandleW(nullptr)));
  const AddressRange table = image.directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
  const std::span entries(pointer_to<const win64::FunctionEntry>(table.begin),
                          table.size() / sizeof(win64::FunctionEntry));
  std::mt19937 random(6);
  for (int round = 0; round < 10'000; ++round) {
    const win64::FunctionEntry& real = entries[random() % entries.size()];
    struct {
      win64::FunctionEntry entry = {64, 96, 12};
      std::uint8_t info[52];
      std::uint8_t code[32];
    } input;
    std::memcpy(input.info, pointer_to(image.range().begin + real.info), sizeof input.info);
    std::memcpy(input.code, pointer_to(image.range().begin + real.end - 16), sizeof input.code);
    auto* bytes = reinterpret_cast<std::uint8_t*>(&input);
    for (unsigned changes = random() % 6; changes != 0; --changes) bytes[random() % 32] = random();
    ASSERT_EQ(LLVMFuzzerTestOneInput(bytes, sizeof input), 0);
  }
}

TEST(VectorRegisters, AreRestoredForALandingPad) {
  static Exception exception{Function::examine};
  const Link thrower{
      [](const Link*) { return static_cast<std::uint64_t>(throw_exception(exception)); }};
  ASSERT_TRUE(catch_faults([](const Fault&) { static_cast<void>(throw_exception(exception)); }));
  const Function catcher({.catches = true});
  const Function divide({.deed = Deed::kDivideByZero});
  for (int round = 0; round < 200; ++round) {
    const Link chain[] = {{returns_xmm6},
                          catcher.link(),
                          {round % 2 == 0 ? saves_in_home_space : has_a_cold_part},
                          round % 3 == 0 ? divide.link() : thrower};
    ASSERT_EQ(run_chain(chain), kXmm6Intact);
  }
}

// What another compiler of generated code would give the system.
struct ForeignCode {
  // sub rsp, 40; add rcx, 8; call [rcx - 8]; add rsp, 40; ret
  std::uint8_t code[16] = {0x48, 0x83, 0xec, 40,   0x48, 0x83, 0xc1, 8,
                           0xff, 0x51, 0xf8, 0x48, 0x83, 0xc4, 40,   0xc3};
  std::uint8_t info[8] = {1, 4, 1, 0, 4, 0x42};
  RUNTIME_FUNCTION entry = {0, sizeof code, sizeof code};
};

TEST(DynamicTables, AreCrossed) {
  if (GetProcAddress(GetModuleHandleW(L"ntdll"), "RtlGetFunctionTableListHead") == nullptr) {
    GTEST_SKIP() << "this ntdll does not give out its list of tables";
  }
  void* page = VirtualAlloc(nullptr, 1, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
  auto* foreign = new (page) ForeignCode;
  ASSERT_TRUE(RtlAddFunctionTable(&foreign->entry, 1, address_of(page)));
  run({{reinterpret_cast<ChainFunction>(page)}},
      [] { EXPECT_EQ(walk_stack([](const Frame&) { return true; }), WalkEnd::kOutermost); });
  RtlDeleteFunctionTable(&foreign->entry);
}

TEST(DynamicTables, AreFoundInAListLikeTheSystems) {
  using win64::DynamicTable;
  const ForeignCode foreign;
  const Address base = address_of(&foreign);
  DynamicTable ring[3] = {};
  for (unsigned i = 0; i < 3; ++i) {
    ring[i].next = address_of(&ring[(i + 1) % 3]);
    ring[i].previous = address_of(&ring[(i + 2) % 3]);
  }
  static_assert(offsetof(DynamicTable, base) == 0x30 && offsetof(DynamicTable, count) == 0x54);
  ring[2].entries = address_of(&foreign.entry);
  ring[2].code = {base, base + sizeof foreign.code};
  ring[2].base = base;
  ring[2].count = 1;

  const auto frame_bytes_at = [&](Address offset) -> Address {
    const auto copy = [&](Address from, void* to, std::size_t bytes) {
      if (from - base < sizeof foreign) bytes = std::min(bytes, base + sizeof foreign - from);
      std::memcpy(to, pointer_to(from), bytes);
      return bytes;
    };
    dwarf::Row row;
    dwarf::Fde fde;
    RowQuery query{nullptr, base + offset, true, row, fde};
    const dwarf::Search search = win64::find_dynamic_row(address_of(ring), copy, query);
    return search == dwarf::Search::kFound ? row.cfa_offset : 0;
  };
  EXPECT_EQ(frame_bytes_at(0), 8);
  EXPECT_EQ(frame_bytes_at(8), 48);
  EXPECT_EQ(frame_bytes_at(15), 8);
  EXPECT_EQ(frame_bytes_at(16), 0);
  ring[2].type = DynamicTable::Type::kCallback;
  EXPECT_EQ(frame_bytes_at(8), 0);
  ring[2].type = DynamicTable::Type::kUnsorted;
  ring[1].next = address_of(&ring[1]);
  EXPECT_EQ(frame_bytes_at(8), 0);
}

}  // namespace
}  // namespace stillpoint::testing
