// 32-bit Windows: code with no tables, and the list of handlers.
#include <gtest/gtest.h>

#include "unwind/chains.hpp"

// As other compilers would make them: with no CFI.
asm(R"(
        .text
_keeps_a_frame_pointer:
        .byte 0x8b, 0xff, 0x55, 0x8b, 0xec  # mov edi, edi; push ebp; mov ebp, esp
        push %ebx
        mov 8(%ebp), %ebx
        add $4, %ebx
        push %ebx
        call *-4(%ebx)
        mov -4(%ebp), %ebx
        leave
        ret

_installs_a_handler:
        push %ebp
        mov %esp, %ebp
        push $0
        push %fs:0
        mov %esp, %fs:0
        mov 8(%ebp), %ecx
        add $4, %ecx
        push %ecx
        call *-4(%ecx)
        ud2
)");

namespace stillpoint::testing {

extern "C" std::remove_pointer_t<ChainFunction> keeps_a_frame_pointer, installs_a_handler;

namespace {

// A walk must be complete at every instruction outside the system's own libraries.
unsigned step_through(std::vector<Link> chain) {
  static const Function anchor({.frame_pointer = true});
  static const void* const program = GetModuleHandleW(nullptr);
  static const void* const cxx_library = GetModuleHandleW(L"libstdc++-6");
  static unsigned steps = 0;
  static Address first_bad = 0;
  call_at_each_step([](void* system_context) {
    const Context context = Context::from_signal(system_context);
    MEMORY_BASIC_INFORMATION region;
    VirtualQuery(pointer_to(context.ip()), &region, sizeof region);
    if (region.AllocationBase != program && region.AllocationBase != cxx_library) return;
    StackWalker walker(context, nullptr);
    unsigned found = 0;
    while (walker.next()) found += anchor.range().contains(walker.frame().ip());
    if ((found != 1 || walker.end() != WalkEnd::kOutermost) && first_bad == 0) {
      first_bad = context.ip();
    }
    ++steps;
  });
  chain.insert(chain.begin(), {anchor.link(), {run_chain_stepping}});
  chain.push_back({[](const Link*) -> std::uint64_t { return 0; }});
  run_chain(chain.data());
  EXPECT_EQ(first_bad, 0) << place_of(first_bad);
  return steps;
}

TEST(FramePointers, CarryAWalkAtEveryInstructionOfCodeWithNoTable) {
  EXPECT_GT(step_through({{keeps_a_frame_pointer}, {keeps_a_frame_pointer}}), 20);
}

TEST(SingleStep, LibrariesFromMingwAndItsStackProbe) {
  EXPECT_GT(step_through({{with_alloca}, {through_a_stream}}), 500);
}

TEST(FramePointers, LoseTheOtherRegistersUnlessARecordHasThem) {
  const Function bare({.saved = 3, .frame_pointer = true});
  const Function careful(
      {.saved = 3, .frame_pointer = true, .transition = TransitionKind::kManagedToNative});
  for (const Function* function : {&bare, &careful}) {
    std::optional<Address> ebx = 0;
    run({function->link(), {keeps_a_frame_pointer}}, [&] {
      walk_stack([&](const Frame& frame) {
        if (frame.code() != nullptr) ebx = frame.value(cpu::kEbx);
        return true;
      });
    });
    EXPECT_EQ(ebx,
              function == &bare ? std::nullopt : std::optional<Address>(careful.mark(cpu::kEbx)));
  }
}

TEST(Handlers, OfDiscardedFramesAreTakenOffTheList) {
  static Exception exception{Function::examine};
  const Function catcher(
      {.frame_pointer = true, .transition = TransitionKind::kManagedToNative, .catches = true});
  const Link chain[] = {
      catcher.link(), {installs_a_handler}, {installs_a_handler}, {[](const Link*) {
        return static_cast<std::uint64_t>(throw_exception(exception));
      }}};
  const void* before = os::own_environment().stack.ExceptionList;
  EXPECT_EQ(run_chain(chain), Function::kCaught);
  EXPECT_EQ(os::own_environment().stack.ExceptionList, before);
}

}  // namespace
}  // namespace stillpoint::testing
