// Conformance: start-up, allocation, what keeps an object alive, and client-defined kinds.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <fstream>
#include <new>
#include <set>

#include "libgc/batch.hpp"

// No header declares it, but ECL assigns to it.
extern "C" GC_push_other_roots_proc GC_push_other_roots;

namespace libgc_test {
namespace {

constexpr std::size_t sizes[] = {0,    1,    15,   16,   17,   24,       100,     255,    256,
                                 1000, 2047, 2048, 4096, 8191, 16 * KiB, 100'000, 3 * MiB};
constexpr int uncollectable_kind = 2;
constexpr int atomic_uncollectable_kind = 3;

void* static_slots[batch_size];

// Slots that the collector does not know of.
void** unscanned_slots() {
  static std::vector<void*> slots(batch_size);
  return slots.data();
}

void start_without_interior_pointers() {
  GC_set_all_interior_pointers(0);
  GC_INIT();
}

int kind_of(const void* object) { return GC_get_kind_and_size(object, nullptr); }

TEST(Startup, TheFirstAllocationStartsTheCollector) {
  EXPECT_FALSE(GC_is_init_called());
  EXPECT_EQ(GC_get_heap_size(), 0u);
  EXPECT_EQ(GC_base(static_slots), nullptr);
  static_slots[0] = GC_malloc(8);
  EXPECT_TRUE(GC_is_init_called());
  GC_init();
  EXPECT_EQ(GC_base(static_slots[0]), static_slots[0]);
  EXPECT_EQ(GC_get_version() >> 8, GC_VERSION_MAJOR << 8 | GC_VERSION_MINOR);
  GC_deinit();
}

template <class Value>
void check_setting(const char* name, Value (*get)(), void (*set)(Value),
                   std::type_identity_t<Value> initial, std::type_identity_t<Value> other,
                   const std::type_identity_t<Value>* variable = nullptr) {
  EXPECT_EQ(get(), initial) << name;
  set(other);
  EXPECT_EQ(get(), other) << name;
  EXPECT_EQ(variable ? *variable : other, other) << name;
}
#define CHECK_SETTING(name, ...) check_setting(#name, GC_get_##name, GC_set_##name, __VA_ARGS__)
#define CHECK_VARIABLE(name, ...) CHECK_SETTING(name, __VA_ARGS__, &GC_##name)

TEST(Startup, SettingsHaveTheirDefaultsAndKeepWhatIsSet) {
  CHECK_VARIABLE(all_interior_pointers, 1, 0);
  CHECK_VARIABLE(dont_expand, 0, 1);
  CHECK_VARIABLE(dont_precollect, 0, 1);
  CHECK_VARIABLE(finalize_on_demand, 0, 1);
  CHECK_VARIABLE(find_leak, 0, 1);
  CHECK_VARIABLE(free_space_divisor, 3, 7);
  CHECK_VARIABLE(full_freq, 19, 5);
  CHECK_VARIABLE(java_finalization, 1, 0);
  CHECK_VARIABLE(max_retries, 0, 2);
  CHECK_VARIABLE(no_dls, 0, 1);
  CHECK_VARIABLE(non_gc_bytes, 0, 64);
  CHECK_VARIABLE(time_limit, GC_TIME_UNLIMITED, 12);
  CHECK_SETTING(allocd_bytes_per_finalizer, 10000, 0);
  CHECK_SETTING(disable_automatic_collection, 0, 1);
  CHECK_SETTING(force_unmap_on_gcollect, 0, 1);
  CHECK_SETTING(manual_vdb_allowed, 0, 1);
  CHECK_SETTING(max_prior_attempts, 1, 3);
  CHECK_SETTING(min_bytes_allocd, 1, 4096);
  CHECK_SETTING(pages_executable, 0, 1);
  CHECK_SETTING(rate, 10, 20);
#ifndef _WIN32
  CHECK_SETTING(suspend_signal, SIGPWR, SIGUSR1);
  CHECK_SETTING(thr_restart_signal, SIGXCPU, SIGUSR2);
#endif
  GC_set_time_limit_tv({7, 500});
  EXPECT_EQ(GC_get_time_limit(), 7u);
  EXPECT_EQ(GC_get_time_limit_tv().tv_nsec, 500u);
  EXPECT_FALSE(GC_is_init_called());
}

TEST(Startup, ReadsTheEnvironmentThatMainSet) {
  setenv("GC_INITIAL_HEAP_SIZE", "40M", 1);
  setenv("GC_FREE_SPACE_DIVISOR", "1", 1);
  setenv("GC_NPROCS", "1", 1);
  GC_INIT();
  GC_start_mark_threads();
  EXPECT_GE(GC_get_heap_size(), 40 * MiB);
  EXPECT_EQ(GC_get_free_space_divisor(), 1u);
  EXPECT_EQ(GC_get_parallel(), 0);
}

TEST(Startup, ExecutablePagesRunCode) {
#if defined(__aarch64__)
  const std::uint32_t return_42[] = {0x52800540, 0xd65f03c0};
#elif defined(__arm__)
  const std::uint32_t return_42[] = {0xe3a0002a, 0xe12fff1e};
#elif defined(__mips__)
  const std::uint32_t return_42[] = {0x03e00008, 0x2402002a};
#elif defined(__powerpc64__)
  const std::uint32_t return_42[] = {0x3860002a, 0x4e800020};
#elif defined(__riscv)
  const std::uint32_t return_42[] = {0x02a00513, 0x00008067};
#else
  const unsigned char return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};
#endif
  GC_set_pages_executable(1);
  GC_INIT();
  auto* code = static_cast<char*>(GC_malloc_atomic(sizeof return_42));
  std::memcpy(code, return_42, sizeof return_42);
  __builtin___clear_cache(code, code + sizeof return_42);
  EXPECT_EQ(reinterpret_cast<int (*)()>(code)(), 42);
}

TEST(Allocation, EveryAllocatorGivesAlignedObjectsOfItsKind) {
  GC_INIT();
  const struct {
    void* (*allocate)(std::size_t);
    int kind;
  } allocators[] = {
      {GC_malloc, GC_I_NORMAL},
      {GC_malloc_stubborn, GC_I_NORMAL},
      {GC_malloc_ignore_off_page, GC_I_NORMAL},
      {GC_malloc_atomic, GC_I_PTRFREE},
      {GC_malloc_atomic_ignore_off_page, GC_I_PTRFREE},
      {GC_malloc_uncollectable, uncollectable_kind},
      {GC_malloc_atomic_uncollectable, atomic_uncollectable_kind},
      {[](std::size_t n) { return GC_malloc_kind(n, GC_I_PTRFREE); }, GC_I_PTRFREE},
      {[](std::size_t n) { return GC_malloc_kind_global(n, GC_I_NORMAL); }, GC_I_NORMAL},
      {[](std::size_t n) { return GC_generic_malloc(n, GC_I_NORMAL); }, GC_I_NORMAL},
      {[](std::size_t n) { return GC_generic_malloc_ignore_off_page(n, 1); }, GC_I_NORMAL},
      {[](std::size_t n) { return GC_generic_malloc_uncollectable(n, 2); }, uncollectable_kind},
      {[](std::size_t n) { return GC_generic_or_special_malloc(n, 3); }, atomic_uncollectable_kind},
  };
  for (const auto& [allocate, kind] : allocators) {
    for (const std::size_t bytes : sizes) {
      SCOPED_TRACE(testing::Message() << bytes << " bytes of kind " << kind);
      for (int round = 0; round < 3; ++round) {
        char* object = static_cast<char*>(allocate(bytes));
        std::size_t usable = 0;
        ASSERT_EQ(GC_get_kind_and_size(object, &usable), kind);
        ASSERT_EQ(word(object) % GC_GRANULE_BYTES, 0u);
        ASSERT_EQ(GC_size(object), usable);
        ASSERT_GE(usable, bytes);
        ASSERT_EQ(GC_base(object + bytes / 2), object);
        ASSERT_TRUE(GC_is_heap_ptr(object));
        const bool zeroed = kind == GC_I_NORMAL || kind == uncollectable_kind;
        ASSERT_TRUE(!zeroed || filled_with(object, bytes, 0));
        std::memset(object, 0xff, bytes);
        GC_free(object);
      }
    }
  }
  GC_free(nullptr);
}

TEST(Allocation, ReclaimedMemoryComesBackZeroedAndTheHeapStaysSmall) {
  GC_INIT();
  for (const std::size_t bytes : {24, 500, 5000, 70'000}) {
    for (std::size_t done = 0; done < 24 * MiB; done += bytes) {
      void* object = GC_malloc(bytes);
      ASSERT_TRUE(filled_with(object, bytes, 0)) << bytes;
      GC_reachable_here(std::memset(object, 0xee, bytes));
    }
  }
  EXPECT_LT(GC_get_heap_size(), 24 * MiB);
}

TEST(Allocation, FreedMemoryIsReusedWithoutACollection) {
  GC_INIT();
  GC_disable();
  for (const std::size_t bytes : {40, 3000, 100'000}) {
    for (std::size_t done = 0; done < 32 * MiB; done += bytes) GC_free(GC_malloc_atomic(bytes));
  }
  EXPECT_LT(GC_get_heap_size(), 16 * MiB);
}

TEST(Allocation, InteriorPointersAddAByte) {
  GC_INIT();
  EXPECT_EQ(GC_size(GC_malloc(15)), 16u);
  EXPECT_EQ(GC_size(GC_malloc(16)), 32u);
  EXPECT_EQ(GC_size(GC_malloc_many(16)), 32u);
  EXPECT_EQ(GC_get_size_map_at(16), 32u);
  EXPECT_EQ(GC_get_size_map_at(1 << 20), SIZE_MAX);
  for (const std::size_t bytes : sizes) {
    char* object = static_cast<char*>(GC_malloc_atomic(bytes));
    EXPECT_EQ(GC_base(object + bytes), object) << bytes;
    EXPECT_EQ(GC_size(object + std::min(bytes, KiB)), GC_size(object)) << bytes;
  }
}

TEST(Allocation, WithoutThemAPairIsTwoWords) {
  GC_all_interior_pointers = 0;
  GC_INIT();
  EXPECT_EQ(GC_size(GC_malloc(16)), 16u);
  EXPECT_EQ(GC_size(GC_malloc(0)), 16u);
  EXPECT_EQ(GC_size(GC_malloc_many(24)), 32u);
}

TEST(Allocation, ForeignAddressesAreNotObjects) {
  GC_INIT();
  static_slots[0] = GC_malloc(8);
  void* mapped = mmap(nullptr, MiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (void* address : {pointer(0), pointer(1), pointer(~GC_word{0}), pointer(~(~GC_word{0} >> 1)),
                        mapped, static_cast<void*>(&mapped), static_cast<void*>(static_slots),
                        static_cast<void*>(unscanned_slots())}) {
    EXPECT_EQ(GC_base(address), nullptr) << address;
    EXPECT_FALSE(GC_is_heap_ptr(address)) << address;
  }
  void* large = GC_malloc(4 * MiB);
  GC_free(large);
  EXPECT_EQ(GC_base(large), nullptr);
}

TEST(Allocation, ReallocKeepsKindAndContentsAndZeroesGrowth) {
  GC_INIT();
  for (const int kind : {GC_I_PTRFREE, GC_I_NORMAL, uncollectable_kind}) {
    for (const std::size_t from : sizes) {
      for (const std::size_t to :
           std::initializer_list<std::size_t>{1, 40, from + 1, from / 2 + 1, 200'000}) {
        SCOPED_TRACE(testing::Message() << from << " to " << to << " bytes of kind " << kind);
        void* old = std::memset(GC_generic_or_special_malloc(from, kind), 7, from);
        char* object = static_cast<char*>(GC_realloc(old, to));
        ASSERT_EQ(kind_of(object), kind);
        ASSERT_GE(GC_size(object), to);
        ASSERT_TRUE(filled_with(object, std::min(from, to), 7));
        ASSERT_TRUE(kind == GC_I_PTRFREE || to < from || filled_with(object + from, to - from, 0));
        ASSERT_EQ(GC_realloc(object, 0), nullptr);
      }
    }
  }
  EXPECT_EQ(kind_of(GC_realloc(nullptr, 0)), GC_I_NORMAL);
}

TEST(Allocation, ShrinkingForgetsTheTail) {
  GC_INIT();
  for (const std::size_t bytes : {100, 1000, 100'000}) {
    void* shrunk = GC_realloc(std::memset(GC_malloc(bytes), 7, bytes), bytes - 20);
    EXPECT_TRUE(filled_with(static_cast<char*>(GC_realloc(shrunk, bytes)) + bytes - 20, 20, 0));
  }
}

TEST(Allocation, AlignedObjectsLiveByTheirAlignedAddress) {
  start_without_interior_pointers();
  for (std::size_t alignment = 8; alignment <= 4096; alignment *= 2) {
    void* object = nullptr;
    ASSERT_EQ(GC_posix_memalign(&object, alignment, 100), 0);
    EXPECT_EQ(word(object) % alignment, 0u);
    EXPECT_TRUE(filled_with(object, 100, 0));
  }
  EXPECT_EQ(GC_posix_memalign(static_slots, sizeof(void*) / 2, 8), EINVAL);
  EXPECT_EQ(GC_posix_memalign(static_slots, 24, 8), EINVAL);
  const Batch aligned([](std::size_t index, char* object) { static_slots[index] = object; }, 40,
                      [](std::size_t bytes) { return GC_memalign(256, bytes); });
  EXPECT_TRUE(survives(aligned));
}

TEST(Allocation, StringsAreCopiedIntoAtomicObjects) {
  EXPECT_STREQ(GC_strdup("still"), "still");
  EXPECT_EQ(GC_strdup(nullptr), nullptr);
  EXPECT_STREQ(GC_strndup("stillpoint", 5), "still");
  EXPECT_STREQ(GC_strndup("still", SIZE_MAX), "still");
  EXPECT_EQ(kind_of(GC_strdup("")), GC_I_PTRFREE);
}

TEST(Allocation, CellsOfAListStayAllocatedAcrossCollections) {
  start_without_interior_pointers();
  for (std::size_t bytes = 16; bytes <= 256; bytes += 16) {
    // A list may be as short as one cell, but they do not stay so.
    int attempts = 0;
    do {
      GC_generic_malloc_many(bytes, GC_I_NORMAL, &static_slots[0]);
    } while (!GC_NEXT(static_slots[0]) && ++attempts < 10);
    collect();
    churn(64 * KiB, bytes);
    std::set<void*> seen;
    for (void* cell = static_slots[0]; cell; cell = GC_NEXT(cell)) {
      ASSERT_TRUE(seen.insert(cell).second);
      ASSERT_EQ(GC_base(cell), cell);
      ASSERT_GE(GC_size(cell), bytes);
      ASSERT_TRUE(filled_with(static_cast<void**>(cell) + 1, bytes - sizeof cell, 0));
    }
    EXPECT_GT(seen.size(), 1u);
    GC_generic_malloc_many(bytes, GC_I_PTRFREE, &static_slots[1]);
    EXPECT_EQ(kind_of(static_slots[1]), GC_I_PTRFREE);
  }
  EXPECT_GE(GC_size(GC_malloc_many(50'000)), 50'000u);
}

TEST(Allocation, InlineMacrosBuildAList) {
  start_without_interior_pointers();
  static void* lists[GC_TINY_FREELISTS];
  void* list = nullptr;
  for (GC_word number = 1; number <= 50'000; ++number) {
    void* words = nullptr;
    GC_MALLOC_WORDS(words, number % 60, lists);
    ASSERT_TRUE(filled_with(words, number % 60 * sizeof words, 0));
    GC_CONS(list, number, list, lists);
  }
  collect();
  churn(MiB, 16);
  GC_word expected = 50'000;
  for (auto** pair = static_cast<void**>(list); pair; pair = static_cast<void**>(pair[1])) {
    ASSERT_EQ(word(pair[0]), expected--);
  }
  EXPECT_EQ(expected, 0u);
}

TEST(Allocation, InlineListsCanStartByCounting) {
  start_without_interior_pointers();
  static void* lists[GC_TINY_FREELISTS] = {nullptr, pointer(1)};
  int direct = 0;
  for (int count = 0; count < 20; ++count) {
    void* object = nullptr;
    GC_FAST_MALLOC_GRANS(object, 1, lists, 10, GC_I_NORMAL, (++direct, GC_malloc(16)), (void)0);
    EXPECT_EQ(GC_size(object), 16u);
  }
  EXPECT_EQ(direct, 5);
}

TEST(Allocation, TheKernelCanWriteIntoOldObjects) {
  GC_INIT();
  const std::string path = testing::TempDir() + "libgc-zeros-" + std::to_string(getpid());
  std::ofstream(path) << std::string(2 * MiB, '\0');
  const int zeros = open(path.data(), O_RDONLY);
  for (void* object : {GC_malloc(MiB), GC_malloc_atomic(MiB)}) {
    std::memset(object, 1, MiB);
    await_collections(3);
    ASSERT_EQ(read(zeros, object, MiB), static_cast<ssize_t>(MiB));
    EXPECT_TRUE(filled_with(object, MiB, 0));
  }
  close(zeros);
  unlink(path.data());
}

class OutOfMemory : public testing::Test {
 protected:
  void SetUp() override { GC_set_warn_proc(GC_ignore_warn_proc); }

  // Fills the heap up to its limit, lets go, and returns how much had fitted.
  static std::size_t fill_and_release(std::size_t bytes) {
    std::vector<void*> held;
    while (void* object = GC_malloc_uncollectable(bytes)) held.push_back(object);
    for (void* object : held) GC_free(object);
    return held.size() * bytes;
  }
};

constexpr std::size_t absurd_bytes = sizeof(void*) == 8 ? GiB * MiB : SIZE_MAX - 64 * MiB;

TEST_F(OutOfMemory, AbsurdSizesFailAndHarmNothing) {
  const Batch kept(static_slots);
  for (const std::size_t bytes : {SIZE_MAX, SIZE_MAX - 15, SIZE_MAX - 5000,
                                  std::max(SIZE_MAX / 2, absurd_bytes), absurd_bytes}) {
    errno = 0;
    EXPECT_EQ(GC_malloc(bytes), nullptr);
    EXPECT_EQ(errno, ENOMEM);
    EXPECT_EQ(GC_malloc_atomic(bytes), nullptr);
    EXPECT_EQ(GC_malloc_uncollectable(bytes), nullptr);
    EXPECT_EQ(GC_malloc_ignore_off_page(bytes), nullptr);
    EXPECT_EQ(GC_memalign(64, bytes), nullptr);
    EXPECT_EQ(GC_malloc_explicitly_typed(bytes, 0), nullptr);
    EXPECT_EQ(GC_calloc_explicitly_typed(bytes, 32, 0), nullptr);
    EXPECT_EQ(GC_realloc(static_slots[0], bytes), nullptr);
    EXPECT_FALSE(GC_expand_hp(bytes));
  }
  EXPECT_TRUE(survives(kept));
}

TEST_F(OutOfMemory, TheLimitHoldsAndTheHeapRecovers) {
  setenv("GC_MAXIMUM_HEAP_SIZE", "16M", 1);
  GC_INIT();
  GC_set_max_retries(1);
  for (const std::size_t bytes : {200'000, 1000, 30'000}) {
    const std::size_t fitted = fill_and_release(bytes);
    EXPECT_GT(fitted, 8 * MiB) << bytes;
    EXPECT_LE(fitted, 16 * MiB) << bytes;
    collect();
  }
  churn(64 * MiB, 1000);
}

TEST_F(OutOfMemory, TheHookMayCollectAllocateThrowOrJump) {
  GC_INIT();
  GC_set_max_heap_size(16 * MiB);
  const GC_oom_func substitute = [](std::size_t bytes) {
    GC_gcollect();
    return std::memcpy(GC_malloc(sizeof bytes), &bytes, sizeof bytes);
  };
  GC_set_oom_fn(substitute);
  EXPECT_EQ(GC_get_oom_fn(), substitute);
  EXPECT_EQ(*static_cast<volatile std::size_t*>(GC_malloc(GiB)), GiB);

  GC_oom_fn = [](std::size_t) -> void* { throw std::bad_alloc(); };
  EXPECT_THROW(GC_reachable_here(GC_malloc_atomic(GiB)), std::bad_alloc);
  EXPECT_THROW(GC_reachable_here(GC_realloc(GC_malloc(8), GiB)), std::bad_alloc);

  static std::jmp_buf escape;
  GC_set_oom_fn([](std::size_t) -> void* { std::longjmp(escape, 1); });
  if (setjmp(escape) == 0) FAIL() << GC_malloc(GiB);
  EXPECT_TRUE(survives(Batch(static_slots)));
}

TEST_F(OutOfMemory, AWarningReachesAWrappedHook) {
  static GC_warn_proc wrapped;
  static const char* kept_format;
  GC_INIT();
  wrapped = GC_get_warn_proc();
  GC_set_warn_proc(
      [](char* format, GC_word argument) { wrapped(format, argument), kept_format = format; });
  EXPECT_EQ(GC_malloc(absurd_bytes), nullptr);
  scrub_stack();
  ASSERT_NE(kept_format, nullptr);
  EXPECT_NE(std::strstr(kept_format, "Out of "), nullptr) << kept_format;
}

TEST(Roots, StaticDataAndStacksAreRootsAndMallocIsNot) {
  void* on_stack[batch_size];
  const Batch in_static(static_slots), in_frame(on_stack), in_malloc(unscanned_slots());
  EXPECT_TRUE(dies(in_malloc));
  EXPECT_TRUE(survives(in_static));
  EXPECT_TRUE(survives(in_frame));
  GC_noop1(word(on_stack));
  EXPECT_EQ(GC_clear_stack(on_stack), on_stack);
  std::fill_n(static_slots, batch_size, nullptr);
  EXPECT_TRUE(dies(in_static));
}

TEST(Roots, OnlyPointerKindsAreScanned) {
  constexpr std::size_t bytes = batch_size * sizeof(void*);
  void* normal = GC_malloc(bytes);
  void* atomic = GC_malloc_atomic(bytes);
  const auto batch_in = [](void* holder) { return Batch(static_cast<void**>(holder)); };
  EXPECT_TRUE(survives(batch_in(normal)));
  EXPECT_TRUE(dies(batch_in(atomic)));
  EXPECT_TRUE(dies(batch_in(GC_malloc_atomic_uncollectable(bytes))));
  GC_reachable_here(normal);
  GC_reachable_here(atomic);
}

TEST(Roots, UncollectableObjectsAreRootsUntilFreed) {
  void** holders = unscanned_slots();
  const Batch held([&](std::size_t index, char* object) {
    const std::size_t words = 2 + index * index;
    holders[index] = GC_malloc_uncollectable(words * sizeof object);
    static_cast<void**>(holders[index])[words - 1] = object;
  });
  EXPECT_TRUE(survives(held));
  EXPECT_TRUE(survives(Batch(nullptr, 48, GC_malloc_atomic_uncollectable)));
  for_batch([&](std::size_t index) { GC_free(holders[index]); });
  EXPECT_TRUE(dies(held));
}

TEST(Roots, AnyOffsetCountsWithInteriorPointers) {
  void** holder = new_slots(batch_size);
  for (const std::size_t bytes : {16, 48, 2048, 64 * 1024}) {
    for (const std::size_t offset : {std::size_t{6}, bytes - 1, bytes}) {
      const Batch batch([&](std::size_t n, char* object) { holder[n] = object + offset; }, bytes);
      EXPECT_TRUE(survives(batch)) << offset << " into " << bytes;
    }
  }
}

TEST(Roots, OnlyDisplacementsCountWithoutThemExceptOnStacks) {
  start_without_interior_pointers();
  GC_register_displacement(1);
  void** holder = new_slots(batch_size);
  for (void** slots : {holder, static_cast<void**>(static_slots)}) {
    EXPECT_TRUE(survives(Batch(slots, 0)));
    EXPECT_TRUE(survives(Batch(slots, 1)));
    EXPECT_TRUE(dies(Batch(slots, 2)));
    EXPECT_TRUE(dies(Batch(slots, 16)));
  }
  void* on_stack[batch_size];
  EXPECT_TRUE(survives(
      Batch([&](std::size_t n, char* object) { on_stack[n] = object + n * 601; }, 64 * KiB)));
  GC_reachable_here(on_stack);
}

TEST(Roots, RangesAreAddedAndRemoved) {
  GC_INIT();
  void** slots = unscanned_slots();
  GC_add_roots(reinterpret_cast<char*>(slots) - 3, slots + batch_size);
  const Batch batch(slots);
  GC_remove_roots(slots + 1, slots + 50);  // The range does not lie within this one.
  EXPECT_TRUE(survives(batch));
  GC_remove_roots(slots - 1, slots + batch_size + 1);
  EXPECT_TRUE(dies(batch));
}

TEST(Roots, StaticDataCanBeExcluded) {
  GC_INIT();
  GC_exclude_static_roots(static_slots, static_slots + batch_size);
  EXPECT_TRUE(dies(Batch(static_slots)));
  GC_clear_exclusion_table();
  static void* elsewhere;
  GC_exclude_static_roots(&elsewhere, &elsewhere + 1);  // libgc crashes on an empty table.
  EXPECT_TRUE(survives(Batch(static_slots)));
}

TEST(Roots, StaticDataCanBeLeftOutAfterStartup) {
  GC_INIT();
  EXPECT_TRUE(GC_is_tmp_root(static_slots));
  EXPECT_FALSE(GC_is_tmp_root(unscanned_slots()));
  GC_add_roots(unscanned_slots(), unscanned_slots() + batch_size);
  GC_no_dls = 1;
  GC_clear_roots();
  EXPECT_TRUE(dies(Batch(static_slots)));
  EXPECT_TRUE(dies(Batch(unscanned_slots())));
  GC_add_roots(static_slots, static_slots + batch_size);
  EXPECT_TRUE(survives(Batch(static_slots)));
}

TEST(Roots, ALoadedLibraryIsARootUnlessFiltered) {
  GC_INIT();
  void* library = GC_dlopen(PLUGIN_PATH, RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  const Batch batch(static_cast<void**>(dlsym(library, "plugin_slots")));
  EXPECT_TRUE(survives(batch));
  GC_register_has_static_roots_callback([](const char* name, void*, std::size_t) -> int {
    return std::strstr(name, "libgc_plugin") == nullptr;
  });
  EXPECT_TRUE(dies(batch));
}

// Has `push` supply the unscanned slots, from a hook that chains to the previous one.
void push_slots_with(void (*push)(void*, void*)) {
  static const GC_push_other_roots_proc previous = GC_get_push_other_roots();
  static void (*chosen)(void*, void*);
  chosen = push;
  GC_set_push_other_roots(
      [] { chosen(unscanned_slots(), unscanned_slots() + batch_size), previous(); });
}

TEST(Roots, AHookPushesRanges) {
  start_without_interior_pointers();
  push_slots_with(GC_push_all);
  EXPECT_TRUE(survives(Batch(unscanned_slots())));
  EXPECT_TRUE(dies(Batch(unscanned_slots(), 24)));
  push_slots_with(GC_push_all_eager);
  EXPECT_TRUE(survives(Batch(unscanned_slots(), 24)));
  push_slots_with([](void* begin, void* end) {
    GC_push_finalizer_structures();
    GC_push_conditional(begin, end, 1);
  });
  EXPECT_TRUE(survives(Batch(unscanned_slots())));
}

TEST(Roots, AHookMarksAnAtomicObjectAndItsContents) {
  start_without_interior_pointers();
  static const GC_push_other_roots_proc previous = GC_push_other_roots;
  static void** stacks = unscanned_slots();
  GC_push_other_roots = [] {
    for (std::size_t index = 0; index < batch_size && stacks[index]; ++index) {
      GC_push_conditional(stacks[index], static_cast<void**>(stacks[index]) + 1, 1);
      GC_set_mark_bit(stacks[index]);
    }
    previous();
  };
  EXPECT_TRUE(survives(Batch([](std::size_t index, char* object) {
    GC_NEXT(stacks[index] = GC_malloc_atomic(48)) = object;
  })));
}

TEST(Roots, DeepAndWideStructuresAreTraced) {
  constexpr std::size_t count = 500'000;
  void** wide = new_slots(count);
  for (std::size_t index = 0; index < count; ++index) wide[index] = new_slots(1);
  const Batch behind_wide([&](std::size_t n, char* object) { GC_NEXT(wide[n * 5000]) = object; });
  void* deep = new_slots(batch_size);
  const Batch behind_deep(static_cast<void**>(deep));
  for (std::size_t index = 0; index < count; ++index) {
    void** link = new_slots(1);
    *link = std::exchange(deep, link);
  }
  EXPECT_TRUE(survives(behind_wide));
  EXPECT_TRUE(is_intact(behind_deep));
  GC_reachable_here(wide);
  GC_reachable_here(deep);
}

// Checks which words of the objects from `allocate` are scanned.
void expect_layout(const std::function<void*()>& allocate,
                   std::initializer_list<std::size_t> scanned,
                   std::initializer_list<std::size_t> ignored) {
  for_batch([&](std::size_t index) { static_slots[index] = allocate(); });
  const auto batch_at = [](std::size_t slot) {
    return Batch(
        [=](std::size_t n, char* object) { static_cast<void**>(static_slots[n])[slot] = object; });
  };
  for (const std::size_t slot : scanned) EXPECT_TRUE(survives(batch_at(slot))) << "word " << slot;
  for (const std::size_t slot : ignored) EXPECT_TRUE(dies(batch_at(slot))) << "word " << slot;
}

GC_descr layout_of(std::initializer_list<std::size_t> pointer_words, std::size_t words) {
  GC_word bitmap[16] = {};
  for (const std::size_t index : pointer_words) GC_set_bit(bitmap, index);
  return GC_make_descriptor(bitmap, words);
}

TEST(Kinds, TypedObjectsAreScannedByTheirLayout) {
  GC_INIT();
  const GC_descr sparse = layout_of({0, 2}, 3), prefix = layout_of({0, 1}, 4);
  const GC_descr longer = layout_of({1, 63, 64, 700}, 800), none = layout_of({}, 2);
  expect_layout([&] { return GC_malloc_explicitly_typed(32, sparse); }, {0, 2}, {1, 3});
  expect_layout([&] { return GC_malloc_explicitly_typed(32, prefix); }, {0, 1}, {2});
  expect_layout([&] { return GC_malloc_explicitly_typed(16, none); }, {}, {0, 1});
  expect_layout([&] { return GC_malloc_explicitly_typed_ignore_off_page(6400, longer); },
                {1, 63, 64, 700}, {0, 62, 65, 799});
}

TEST(Kinds, TypedArraysRepeatTheirLayout) {
  GC_INIT();
  const GC_descr element = layout_of({1}, 3);
  expect_layout([&] { return GC_calloc_explicitly_typed(4, 3 * sizeof(void*), element); },
                {1, 4, 10}, {0, 11});
  expect_layout([&] { return GC_calloc_explicitly_typed(999, 3 * sizeof(void*), element); },
                {1, 2995}, {3, 2996});
}

int new_kind(GC_word descriptor, int add_size = 0) {
  return static_cast<int>(GC_new_kind(GC_new_free_list(), descriptor, add_size, 1));
}

TEST(Kinds, EveryFormOfDescriptorIsHonoured) {
  GC_INIT();
  constexpr GC_word word_2 = GC_word{1} << (GC_WORDSZ - 3) | GC_DS_BITMAP;
  const int by_length = new_kind(2 * sizeof(void*) | GC_DS_LENGTH),
            whole = new_kind(GC_DS_LENGTH, 1);
  const int by_bitmap = new_kind(word_2), by_object = new_kind(sizeof(void*) | GC_DS_PER_OBJECT);
  const int by_type = new_kind(GC_word{GC_DS_PER_OBJECT} - sizeof(void*) - GC_INDIR_PER_OBJ_BIAS);
  static const GC_word type[] = {0, word_2};
  const auto with_word = [](int kind, std::size_t slot, GC_word value) {
    void* object = GC_generic_malloc(40, kind);
    static_cast<GC_word*>(object)[slot] = value;
    return object;
  };
  expect_layout([&] { return GC_generic_malloc(40, by_length); }, {0, 1}, {2});
  expect_layout([&] { return GC_generic_malloc(40, whole); }, {0, 4}, {});
  expect_layout([&] { return GC_generic_malloc(40, by_bitmap); }, {2}, {1, 3});
  expect_layout([&] { return with_word(by_object, 1, word_2); }, {2}, {0, 3});
  expect_layout([&] { return with_word(by_type, 0, word(type)); }, {2}, {1, 3});
  EXPECT_EQ(kind_of(GC_realloc(GC_generic_malloc(40, whole), 5000)), whole);
}

TEST(Kinds, AMarkProcedureFollowsOutsideMemoryWithoutBound) {
  start_without_interior_pointers();
  static std::vector<void*> outside(200'000);
  const GC_mark_proc mark = [](GC_word* object, GC_ms_entry* top, GC_ms_entry* limit,
                               GC_word environment) {
    if (environment != 5 || object[1] == 0) return top;
    for (void*& slot : outside) top = GC_MARK_AND_PUSH(slot, top, limit, &slot);
    for (const GC_word junk : {GC_word{0}, GC_word{7}, ~GC_word{0}, word(&outside)}) {
      top = GC_mark_and_push(pointer(junk), top, limit, nullptr);
    }
    return top;
  };
  int kind = 0;
  through(GC_call_with_alloc_lock, [&] {
    const unsigned index = GC_new_proc_inner(mark);
    kind =
        static_cast<int>(GC_new_kind_inner(GC_new_free_list_inner(), GC_MAKE_PROC(index, 5), 0, 1));
  });
  EXPECT_GE(GC_new_proc(mark), unsigned{GC_RESERVED_MARK_PROCS});
  auto* owner = static_cast<GC_word*>(static_slots[0] = GC_generic_malloc(16, kind));
  owner[1] = 1;
  GC_disable();
  for (void*& slot : outside) slot = new_slots(2);
  GC_enable();
  const Batch batch([](std::size_t n, char* object) { GC_NEXT(outside[n * 2000]) = object; });
  EXPECT_TRUE(survives(batch));
  owner[1] = 0;
  EXPECT_TRUE(dies(batch));
}

}  // namespace
}  // namespace libgc_test
