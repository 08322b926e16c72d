#include <stillpoint/memory.hpp>
#include <stillpoint/modules.hpp>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <deque>
#include <vector>

#include "os/thread_local.hpp"
#include "threads/roots_support.hpp"
#include "vector_register.hpp"

namespace stillpoint::test {
namespace {

TEST(Roots, LiveFramesAndNotDeadOnes) {
  NEEDS_REAL_SIGNALS();
  expect_found(1, [](const Body& body) { holding(1, body); });
  EXPECT_FALSE(Roots().cover(address_of(__builtin_frame_address(0)) - 16384));
}

#ifdef __x86_64__
TEST(Roots, RegistersVectorRegistersAndRedZone) {
  NEEDS_REAL_SIGNALS();
  unsigned leaf[4] = {};
  __get_cpuid_count(7, 0, &leaf[0], &leaf[1], &leaf[2], &leaf[3]);
  if ((leaf[1] & bit_AVX2) == 0) GTEST_SKIP() << "no AVX2";
  static std::atomic<int> phase;
  std::thread thread([] {
    Thread::attach();
    Address value = token(0);
    __asm__ volatile(
        "inc %0; mov %0, %%r11;"
        "inc %0; mov %0, -128(%%rsp);"
        "inc %0; vmovq %0, %%xmm1; vpermq $0x15, %%ymm1, %%ymm9; vpxor %%xmm1, %%xmm1, %%xmm1;"
        "xor %0, %0; movl $1, %1;"
        "1: pause; cmpl $2, %1; jne 1b"
        : "+r"(value), "+m"(phase)
        :
        : "r11", "xmm1", "xmm9", "memory");
  });
  eventually([] { return phase == 1; });
  const Roots roots;
  EXPECT_TRUE(roots.hold(1) && roots.hold(3));
  EXPECT_TRUE(roots.hold(2) || cpu::kRedZoneBytes == 0);
  phase = 2;
  thread.join();
}
#elif defined(__i386__) || defined(__arm__)
#ifdef __i386__
#define WITH_VECTORS __attribute__((target("sse2")))
#define HOLD_AND_SPIN                                                                   \
  "inc %0; mov %0, %%ecx; add $2, %0; movd %0, %%xmm7; pslldq $12, %%xmm7; xor %0, %0;" \
  "movl $1, (%1); 1: pause; cmpl $2, (%1); jne 1b"
#define HOLDERS "ecx", "xmm7"
#else
#define WITH_VECTORS __attribute__((target("fpu=neon")))
#define HOLD_AND_SPIN                                                         \
  "add ip, %0, #1; add %0, #3; vmov.32 d31[1], %0; mov %0, #1; str %0, [%1];" \
  "1: ldr %0, [%1]; cmp %0, #2; bne 1b"
#define HOLDERS "ip", "d31"
#endif

WITH_VECTORS void hold_in_registers(std::atomic<int>* phase) {
  Thread::attach();
  Address value = token(0);
  __asm__ volatile(HOLD_AND_SPIN : "+&r"(value) : "r"(phase) : HOLDERS, "cc", "memory");
}

TEST(Roots, RegistersAndVectorRegisters) {
  std::atomic<int> phase = 0;
  std::thread thread(hold_in_registers, &phase);
  eventually([&] { return phase == 1; });
  const Roots roots;
  EXPECT_TRUE(roots.hold(1));
  EXPECT_TRUE(roots.hold(3));
  phase = 2;
  thread.join();
}
#elif defined(VECTOR_REGISTER)
// Tokens are counted up as doubles, so that they are never in a general register.
constexpr double kTokenStep =
    std::bit_cast<double>(kTokenMask + 1) - std::bit_cast<double>(kTokenMask);

VectorValue token_in_last_lane(unsigned index) {
  VectorValue value = kLastLane * std::bit_cast<double>(token(0));
  __asm__ volatile("" : VECTOR_REGISTER(value));
  return value + kLastLane * (index * kTokenStep);
}

TEST(Roots, RegistersVectorRegistersAndRedZone) {
  static std::atomic<int> phase;
  std::thread thread([] {
    Thread::attach();
    VectorValue vector = token_in_last_lane(3);
    Address general = token(0);
#ifdef __powerpc64__
    __asm__ volatile("addi 0, %0, 2; std 0, -288(1); li 0, 0" : : "b"(general) : "r0", "memory");
    __asm__ volatile("addi 0, %0, 4; mtvsrd 13, 0; li 0, 0; mtvsrd 12, 0; xxmrghd 13, 12, 13"
                     :
                     : "b"(general)
                     : "r0", "vs12", "vs13");
#endif
    ++general;
    for (phase = 1; phase != 2;) __asm__ volatile("" : "+r"(general), VECTOR_REGISTER(vector));
  });
  eventually([] { return phase == 1; });
  const Roots roots;
  EXPECT_TRUE(roots.hold(1) && roots.hold(3));
  EXPECT_EQ(roots.hold(2), cpu::kRedZoneBytes != 0);
#ifdef __powerpc64__
  EXPECT_TRUE(roots.hold(4)) << "the half of a VSX register that is no floating-point register";
#endif
  phase = 2;
  thread.join();
}

TEST(Roots, FloatingPointRegistersThatABlockingRegionPreserves) {
  const Subject subject([](Subject& self) {
    double value = std::bit_cast<double>(token(0));
    __asm__ volatile("" : VECTOR_REGISTER(value));
    value += kTokenStep;
    __asm__ volatile("" : VECTOR_REGISTER(value));
    run_blocking([&self] { self.idle(); });
    __asm__ volatile("" : VECTOR_REGISTER(value));
  });
  EXPECT_TRUE(Roots().hold(1));
}
#endif

TEST(Roots, OnlyActiveSectionsOfNestedRegions) {
  std::atomic<Address> frames[4];
  const Subject subject([&](Subject& self) {
    const Body innermost = [&] { run_blocking([&] { deeper(frames[3], [&] { self.idle(); }); }); };
    const Body active = [&] { run_active([&] { deeper(frames[2], innermost); }); };
    deeper(frames[0], [&] { run_blocking([&] { deeper(frames[1], active); }); });
  });
  const Roots roots;
  EXPECT_TRUE(roots.cover(frames[0]));
  EXPECT_FALSE(roots.cover(frames[1]));
  EXPECT_TRUE(roots.cover(frames[2]));
  EXPECT_FALSE(roots.cover(frames[3]));
}

SP_THREAD_LOCAL ThreadLocal<Address> in_executable;

TEST(Roots, ThreadLocalsOfEveryKind) {
  void* module = dlopen(STILLPOINT_TLS_MODULE, RTLD_NOW);
  ASSERT_NE(module, nullptr) << dlerror();
  const auto in_module = reinterpret_cast<Address* (*)()>(dlsym(module, "last_thread_local_word"));
  const ThreadKey keys[70];  // The last lies beyond the block in the thread's descriptor.
  const auto fill = [&](Address first) {
    *static_cast<volatile Address*>(&*in_executable) = token(first);
    *in_module() = token(first + 1);
    keys[0].set(pointer_to(token(first + 2)));
    keys[69].set(pointer_to(token(first + 3)));
  };
  // Deep down, so that no stray copy is left in a live frame.
  const auto fill_far_below = [&](Address first) {
    std::atomic<Address> unused;
    std::function<void(int)> descend = [&](int depth) {
      depth == 0 ? fill(first) : deeper(unused, [&] { descend(depth - 1); });
    };
    descend(40);
  };
  const Subject subject([&](Subject& self) {
    fill_far_below(1);
    self.block();
  });
  const Subject never_used_the_module(&Subject::block);
  Thread::attach();
  fill_far_below(5);
  const Roots roots;
  for (Address number = 1; number <= 8; ++number) EXPECT_TRUE(roots.hold(number)) << number;
}

TEST(Roots, UnregisteredCoroutineAndTheStackBehindIt) {
  NEEDS_PLAIN_STACKS();
  expect_found(2, [](const Body& body) {
    holding(1, [&] { Coroutine(map_stack(), [&] { holding(2, body); }).enter(); });
  });
}

TEST(Roots, CoroutinesThatShareAMappingHaveItCopiedOnce) {
  NEEDS_PLAIN_STACKS();
  constexpr std::size_t kBytes = 32 * kStackBytes;
  const Address mapping = address_of(map_pages(kBytes + page_size()));
  mprotect(pointer_to(mapping + kBytes), page_size(), PROT_NONE);
  std::deque<Subject> subjects;
  const std::initializer_list<Address> places = {2, 31, 5, 1, 30, 3};
  for (const Address place : places) {
    subjects.emplace_back([=](Subject& self) {
      const Address begin = mapping + place * kStackBytes;
      Coroutine coroutine({begin, begin + kStackBytes},
                          [&] { holding(place, [&] { self.idle(); }); });
      Thread::current()->own_fiber().park([&] { coroutine.enter(); });
    });
  }
  const Roots roots;
  for (const Address place : places) EXPECT_TRUE(roots.hold(place)) << place;
  // Each thread's fake frames are looked for in all that may be its stack.
  if (!kOnWindows && dlsym(RTLD_DEFAULT, "__asan_get_current_fake_stack") != nullptr) return;
  EXPECT_LT(roots.bytes(), kBytes + kBytes / 4);
}

TEST(Roots, OwnStackWithAGuardPageInsideItsBounds) {
  SKIP_ON_WINDOWS("keeps a guard page of its own there");
  NEEDS_PLAIN_STACKS();
  const Subject subject([](Subject& self) {
    void* guard = pointer_to(Thread::current()->stack().begin + 4 * page_size());
    mprotect(guard, page_size(), PROT_NONE);
    holding(1, [&] { Coroutine(map_stack(), [&] { self.idle(); }).enter(); });
    mprotect(guard, page_size(), PROT_READ | PROT_WRITE);
  });
  EXPECT_TRUE(Roots().hold(1));
}

TEST(Roots, RuntimeBlockOrBaseBoundsACoroutineButAWrongBaseIsIgnored) {
  NEEDS_PLAIN_STACKS();
  Thread& self = *Thread::attach();
  const AddressRange mapping = map_stack();
  const AddressRange stack{mapping.begin, mapping.end - 8192};
  *pointer_to<Address>(mapping.end - 64) = token(2);
  const Address own_frame = address_of(__builtin_frame_address(0));
  Coroutine(stack, [&] {
    const Address frame = address_of(__builtin_frame_address(0));
    const Roots in_block(stack);
    EXPECT_TRUE(in_block.cover(frame) && in_block.cover(own_frame));
    EXPECT_FALSE(in_block.cover(stack.end));

    self.set_stack_base(stack.end);
    const Roots to_base;
    EXPECT_TRUE(to_base.cover(frame));
    EXPECT_FALSE(to_base.cover(stack.end) || to_base.cover(own_frame));

    self.set_stack_base(mapping.end + 64);  // In the guard page.
    const Roots general;
    EXPECT_TRUE(general.hold(2) && general.cover(own_frame));
  }).enter();
}

TEST(Fibers, ParkedAndRunningOnesCountOnlyTheirLiveFrames) {
  NEEDS_PLAIN_STACKS();
  Thread& self = *Thread::attach();
  Fiber fiber;
  ASSERT_TRUE(fiber.register_stack(map_stack()));
  EXPECT_FALSE(fiber.register_stack(map_stack()));
  const Address own_frame = address_of(__builtin_frame_address(0));
  std::atomic<Address> frame;
  const auto expect_precise = [&] {
    const Roots roots;
    EXPECT_TRUE(roots.cover(frame) && roots.cover(own_frame));
    EXPECT_FALSE(roots.cover(fiber.stack().begin) || roots.cover(own_frame - 32768));
  };
  Coroutine coroutine(fiber.stack(), [&] {
    deeper(frame, [&] {
      expect_precise();
      fiber.park([&] { coroutine.leave(); });
    });
  });
  self.own_fiber().park([&] { coroutine.enter(); });
  expect_precise();
  fiber.unregister_stack();
  EXPECT_FALSE(Roots().cover(frame));
}

TEST(Fibers, TenThousandAreFoundByAddress) {
  constexpr std::size_t kCount = 10'000;
  const Address first = address_of(map_pages(kCount * 512));
  const auto stack_of = [&](std::size_t index) {
    return AddressRange{first + index * 512 + 256, first + index * 512 + 512};
  };
  std::vector<Fiber> fibers(kCount);
  for (std::size_t step = 0; step < kCount; ++step) {
    const std::size_t index = step * 7919 % kCount;
    ASSERT_TRUE(fibers[index].register_stack(stack_of(index)));
  }
  for (std::size_t index = 1; index < kCount; index += 2) fibers[index].unregister_stack();
  for (std::size_t index = 2; index < kCount; index += 2) {
    ASSERT_EQ(find_stack(stack_of(index).end - 1), stack_of(index));
    ASSERT_EQ(find_stack(stack_of(index - 1).begin), stack_of(index));
  }
  const Roots roots;
  EXPECT_TRUE(roots.cover(stack_of(5000).begin));
  EXPECT_FALSE(roots.cover(stack_of(5001).begin));
  const Thread& self = *Thread::attach();
  EXPECT_EQ(find_stack(address_of(__builtin_frame_address(0))), self.stack());
  EXPECT_TRUE(find_stack(~Address{0}).empty());
}

// The caller is not attached, so nothing that it holds is a root.
TEST(Roots, ArgumentUntilTheStartAndExitValueUntilTheJoin) {
  static std::atomic<bool> started;
  const auto start = [](void* argument) {
    started = true;
    return pointer_to(address_of(argument) + 1);
  };
  NativeHandle handle;
  {
    const StoppedWorld world;  // Keeps the new thread from attaching.
    ASSERT_EQ(create_thread(&handle, nullptr, start, pointer_to(token(1))), 0);
    EXPECT_TRUE(Roots().hold(1));
  }
  eventually([&] { return started && !find_thread_by_handle(handle).alive(); });
  EXPECT_TRUE(Roots().hold(2));
  ASSERT_EQ(join_thread(handle, nullptr), 0);
  EXPECT_FALSE(Roots().hold(2));
}

TEST(Modules, SegmentsHoldWritableDataButNotRelocatedConstants) {
  static int writable = 1;
  static int zeroed;
  static int* const relocated[] = {&writable, &zeroed};
  int found = 0;
  with_pinned_modules([&](const PinnedModules& pinned) {
    pinned.for_each_data_segment([&](const DataSegment& segment) {
      EXPECT_FALSE(segment.range.contains(address_of(relocated)));
      for (const int* variable : relocated) {
        found += segment.in_executable && segment.range.contains(address_of(variable));
      }
    });
  });
  EXPECT_EQ(found, 2);
}

}  // namespace
}  // namespace stillpoint::test
