// Conformance: checked allocation, leak finding, the rarer kinds, dumps and the C++ interface.
#define GC_ATOMIC_UNCOLLECTABLE
#include <gmock/gmock-matchers.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <map>
#include <new>
#include <string>

#include "libgc/batch.hpp"

// These come last, so that they see the thread settings above.
#include <gc/gc_allocator.h>
#include <gc/gc_cpp.h>

namespace libgc_test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

void* static_slots[batch_size];

#ifdef _WIN32
const testing::ExitedWithCode aborted(3);
#else
const testing::KilledBySignal aborted(SIGABRT);
#endif

std::string errors_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

std::string output_of(const std::function<void()>& action) {
  testing::internal::CaptureStdout();
  action();
  return testing::internal::GetCapturedStdout();
}

std::string text_of(const void* address) { return (testing::Message() << address).GetString(); }

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

void* checked(std::size_t bytes) { return GC_debug_malloc(bytes, "maker.c", 42); }

// Writes where the compiler cannot object.
void damage(void* object, std::ptrdiff_t offset) {
  volatile GC_word address = word(object) + offset;
  *static_cast<char*>(pointer(address)) ^= 1;
}

TEST(Checked, EveryAllocatorAddsTheSameHeader) {
  GC_INIT();
  EXPECT_EQ(GC_get_debug_header_size(), 4 * sizeof(GC_word));
  EXPECT_EQ(GC_debug_header_size, 4 * sizeof(GC_word));
  const std::pair<void*, int> objects[] = {
      {GC_debug_malloc_atomic(40, GC_EXTRAS), 0},
      {GC_debug_malloc_atomic_ignore_off_page(40, GC_EXTRAS), 0},
      {GC_debug_strdup("text", GC_EXTRAS), 0},
      {GC_debug_malloc(40, GC_EXTRAS), 1},
      {GC_debug_malloc_ignore_off_page(40, GC_EXTRAS), 1},
      {GC_debug_malloc_stubborn(40, GC_EXTRAS), 1},
      {GC_debug_malloc_replacement(40), 1},
      {GC_debug_realloc_replacement(nullptr, 40), 1},
      {GC_debug_malloc_uncollectable(40, GC_EXTRAS), 2},
      {GC_debug_generic_or_special_malloc(40, 2, GC_EXTRAS), 2},
      {GC_debug_malloc_atomic_uncollectable(40, GC_EXTRAS), 3},
  };
  EXPECT_EQ(errors_of([&] {
              for (const auto& [object, kind] : objects) {
                EXPECT_EQ(GC_USR_PTR_FROM_BASE(GC_base(object)), object);
                EXPECT_TRUE(kind == 0 || kind == 3 || filled_with(object, 40, 0));
                void* grown = GC_debug_realloc(std::memset(object, 7, 5), 3000, GC_EXTRAS);
                EXPECT_EQ(GC_get_kind_and_size(GC_base(grown), nullptr), kind);
                EXPECT_TRUE(filled_with(grown, 5, 7));
                std::memset(grown, 8, 3000);
                GC_gcollect();
                GC_debug_free(grown);
              }
              GC_debug_free(nullptr);
              GC_gcollect();
            }),
            "");
  EXPECT_STREQ(GC_debug_strndup("stillpoint", 5, GC_EXTRAS), "still");
  EXPECT_EQ(GC_debug_strdup(nullptr, GC_EXTRAS), nullptr);
  EXPECT_EQ(GC_debug_realloc(checked(8), 0, GC_EXTRAS), nullptr);
  errors_of([] { EXPECT_EQ(checked(SIZE_MAX - 8), nullptr); });
}

TEST(Checked, ObjectsLiveByTheProgramsPointer) {
  GC_set_all_interior_pointers(0);
  GC_INIT();
  GC_debug_register_displacement(3);
  auto** holder = static_cast<void**>(checked(sizeof static_slots));
  for (const std::size_t offset : {0, 3}) {
    const auto place = [&](std::size_t n, char* object) {
      GC_debug_ptr_store_and_dirty(&holder[n], object + offset);
    };
    EXPECT_TRUE(survives(Batch(place, 48, checked)));
  }
  GC_debug_change_stubborn(holder);
  GC_debug_end_stubborn_change(holder);
}

TEST(Checked, FinalizersGetTheProgramsPointer) {
  static std::size_t right;
  const GC_finalization_proc check = [](void* object, void* data) {
    right += filled_with(object, 16, 7) && data == &right;
  };
  for (const auto add :
       {GC_debug_register_finalizer, GC_debug_register_finalizer_ignore_self,
        GC_debug_register_finalizer_no_order, GC_debug_register_finalizer_unreachable}) {
    for_batch([&](std::size_t) {
      void* object = std::memset(checked(16), 7, 16);
      GC_finalization_proc old_finalizer = check;
      void* old_data = nullptr;
      add(object, count_finalization, static_slots, &old_finalizer, nullptr);
      EXPECT_EQ(old_finalizer, nullptr);
      add(object, check, &right, &old_finalizer, &old_data);
      EXPECT_TRUE(old_finalizer == count_finalization && old_data == static_slots);
    });
    collect();
    EXPECT_TRUE(nearly_all(std::exchange(right, 0)));
    collect();
    right = 0;
  }
}

TEST(Checked, OverwritesAreReportedWithTheirSource) {
  for (const std::ptrdiff_t offset : {16, -1}) {
    damage(static_slots[0] = checked(16), offset);
    const char* source = offset > 0 ? "smashed.*maker.c:42" : "smashed";
    EXPECT_THAT(errors_of(GC_gcollect), ContainsRegex(source));
    EXPECT_THAT(errors_of([] { GC_debug_free(static_slots[0]); }), ContainsRegex(source));
    static_slots[0] = nullptr;
  }
}

TEST(Checked, MisusedFreesAreReported) {
  void* object = checked(16);
  EXPECT_EQ(errors_of([&] { GC_debug_free(object); }), "");
  EXPECT_THAT(errors_of([&] { GC_debug_free(object); }),
              testing::AnyOf(HasSubstr("deallocated"), HasSubstr("freed before")));
  EXPECT_THAT(errors_of([] { GC_debug_free(GC_malloc(100)); }), HasSubstr("GC_debug_free"));
  EXPECT_DEATH(GC_debug_free(static_slots), "free");
}

TEST(Leaks, LostObjectsAreReportedOnceWithSourceAndType) {
  GC_set_find_leak(1);
  GC_INIT();
  GC_register_describe_type_fn(
      GC_I_NORMAL, [](void*, char* name) { std::snprintf(name, GC_TYPE_DESCR_LEN, "Widget"); });
  for_batch([](std::size_t index) {
    static_slots[index] = GC_debug_malloc(16, "kept.c", 1);
    GC_debug_free(GC_debug_malloc(16, "freed.c", 2));
    if (index < 30) checked(100);
  });
  const std::string report = errors_of([] { collect(), collect(); });
  EXPECT_NEAR(occurrences(report, "maker.c:42"), 25, 5) << report;
  EXPECT_THAT(report, HasSubstr("Widget"));
  EXPECT_THAT(report, Not(testing::AnyOf(HasSubstr("kept.c"), HasSubstr("freed.c"))));
  EXPECT_EQ(GC_general_register_disappearing_link(static_slots, static_slots[1]), GC_UNIMPLEMENTED);
}

// Frees more than a thread keeps for itself, and then collects with and without stale pointers.
void free_batch_and_collect(int kind) {
  for_batch([=](std::size_t index) { static_slots[index] = GC_generic_malloc(1000, kind); });
  for_batch([](std::size_t index) { GC_free(static_slots[index]); });
  collect();
  std::fill_n(static_slots, batch_size, nullptr);
  collect();
}

TEST(Leaks, FreedObjectsAreNeverReported) {
  GC_set_find_leak(1);
  GC_INIT();
  EXPECT_EQ(errors_of([] { free_batch_and_collect(GC_I_NORMAL); }), "");
}

void leak_and_exit() {
  for_batch([](std::size_t) { checked(100); });
  std::exit(0);
}

TEST(Leaks, AreLookedForAtExitAndCanBeFatal) {
  setenv("GC_FIND_LEAK", "1", 1);
  EXPECT_EXIT(leak_and_exit(), testing::ExitedWithCode(0), "leaked.*maker.c:42");
  setenv("GC_ABORT_ON_LEAK", "1", 1);
  EXPECT_EXIT(leak_and_exit(), aborted, "maker.c:42");
}

TEST(Leaks, DelayedFreeingCatchesWritesAfterFree) {
  setenv("GC_FIND_LEAK", "1", 1);
  setenv("GC_FINDLEAK_DELAY_FREE", "1", 1);
  for_batch([](std::size_t) { GC_debug_free(checked(32)); });
  EXPECT_EQ(errors_of(collect), "");
  for_batch([](std::size_t) {
    void* object = checked(32);
    GC_debug_free(object);
    damage(object, 8);
  });
  EXPECT_THAT(errors_of(collect), HasSubstr("smashed"));
  close(STDERR_FILENO);  // The collection at exit may have more to say.
}

TEST(PointerChecks, CallTheirHooksOnlyOnFailure) {
  static int failures;
  GC_set_all_interior_pointers(0);
  GC_INIT();
  char* object = static_cast<char*>(GC_malloc(64));
  EXPECT_DEATH(GC_same_obj(object, static_slots), "GC_same_obj");
  GC_same_obj_print_proc = [](void*, void*) { ++failures; };
  GC_is_visible_print_proc = GC_is_valid_displacement_print_proc = [](void*) { ++failures; };
  GC_register_displacement(8);
  void* cursor = object;
  EXPECT_EQ(GC_same_obj(object + 63, object), object + 63);
  EXPECT_EQ(GC_same_obj(static_slots, &cursor), static_slots);
  EXPECT_EQ(GC_pre_incr(&cursor, 8), object + 8);
  EXPECT_EQ(GC_post_incr(&cursor, -8), object + 8);
  EXPECT_EQ(GC_is_valid_displacement(cursor), object);
  EXPECT_EQ(GC_is_valid_displacement(static_slots), static_slots);
  EXPECT_EQ(GC_is_visible(static_slots), static_slots);
  EXPECT_EQ(GC_is_visible(object + 8), object + 8);
  EXPECT_EQ(failures, 0);
  GC_same_obj(object, GC_malloc(64));
  GC_is_valid_displacement(object + 9);
  GC_is_visible(object + 1);
  GC_pre_incr(&cursor, 16);
  EXPECT_EQ(failures, 4);
}

struct Type {
  void* name;
  GC_word descriptor;
};
const Type word_2_type = {nullptr, GC_word{1} << (GC_WORDSZ - 3) | GC_DS_BITMAP};

Batch batch_in_gcj_objects(void* (*allocate)(std::size_t, void*), std::size_t slot) {
  return Batch([=](std::size_t index, char* object) {
    auto** holder = static_cast<void**>(allocate(32, const_cast<Type*>(&word_2_type)));
    EXPECT_TRUE(holder[0] == &word_2_type && filled_with(holder + 1, 24, 0));
    holder[slot] = object;
    static_slots[index] = holder;
  });
}

void start_gcj() {
  const GC_mark_proc mark_word_3 = [](GC_word* base, GC_ms_entry* top, GC_ms_entry* limit,
                                      GC_word environment) {
    void* fields = GC_USR_PTR_FROM_BASE(base);
    void* target = environment == 1 ? static_cast<void**>(fields)[3] : nullptr;
    return GC_MARK_AND_PUSH(target, top, limit, nullptr);
  };
  GC_init_gcj_malloc(GC_GCJ_RESERVED_MARK_PROC_INDEX, reinterpret_cast<void*>(mark_word_3));
}

TEST(Gcj, TheTypeOrTheProcedureSaysWhatIsScanned) {
  start_gcj();
  EXPECT_TRUE(survives(batch_in_gcj_objects(GC_gcj_malloc, 2)));
  EXPECT_TRUE(dies(batch_in_gcj_objects(GC_gcj_malloc_ignore_off_page, 3)));
  EXPECT_EQ(GC_get_kind_and_size(static_slots[0], nullptr), GC_gcj_kind);
  const auto allocate = [](std::size_t bytes, void* type) {
    return GC_debug_gcj_malloc(bytes, type, GC_EXTRAS);
  };
  EXPECT_TRUE(survives(batch_in_gcj_objects(allocate, 3)));
  EXPECT_TRUE(dies(batch_in_gcj_objects(allocate, 2)));
  EXPECT_EQ(GC_get_kind_and_size(GC_base(static_slots[0]), nullptr), GC_gcj_debug_kind);
}

TEST(Gcj, TypesCanBeIgnored) {
  setenv("GC_IGNORE_GCJ_INFO", "1", 1);
  start_gcj();
  EXPECT_TRUE(survives(batch_in_gcj_objects(GC_gcj_malloc, 3)));
}

TEST(Disclaim, AProcedureSeesDeadObjectsAndMayKeepThem) {
  static std::size_t released;
  static bool keep = true;
  GC_INIT();
  const int kind = static_cast<int>(GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1));
  const GC_disclaim_proc disclaim = [](void* dead) -> int {
    void*& referent = static_cast<void**>(dead)[1];
    if (!referent) return 0;  // libgc also shows it free slots.
    if (!keep) released += filled_with(std::exchange(referent, nullptr), 48, Batch::pattern);
    return keep;
  };
  GC_register_disclaim_proc(kind, disclaim, 1);
  const Batch referents([&](std::size_t, char* object) {
    void** dropped = static_cast<void**>(GC_generic_malloc(32, kind));
    dropped[0] = pointer(1);  // libgc takes an object with an aligned word 0 for a free slot.
    dropped[1] = object;
    GC_reachable_here(dropped);
    void** freed = static_cast<void**>(GC_generic_malloc(32, kind));
    freed[1] = object;
    GC_free(freed);
  });
  EXPECT_TRUE(survives(referents));
  keep = false;
  collect();
  collect();
  EXPECT_TRUE(nearly_all(released));
  EXPECT_TRUE(dies(referents));
}

TEST(Disclaim, AFreedObjectIsAllZerosPastWord0) {
  static std::size_t dirty;
  GC_INIT();
  const int kind = static_cast<int>(GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1));
  GC_register_disclaim_proc(
      kind, [](void* dead) { return dirty += static_cast<void**>(dead)[1] != nullptr, 0; }, 0);
  free_batch_and_collect(kind);
  EXPECT_EQ(dirty, 0u);
}

TEST(Disclaim, ALongLinkNeverGivesADisclaimedObject) {
  static std::vector<void*> links(batch_size);
  GC_INIT();
  const int kind = static_cast<int>(GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1));
  GC_register_disclaim_proc(kind, [](void*) { return 0; }, 0);
  for_batch([&](std::size_t index) {
    links[index] = GC_generic_malloc(32, kind);
    GC_register_long_link(&links[index], links[index]);
  });
  collect();
  EXPECT_TRUE(nearly_all(std::count(links.begin(), links.end(), nullptr)));
}

TEST(Disclaim, FinalizedObjectsRunTheirClosure) {
  static std::size_t right;
  const GC_finalization_proc check = [](void* object, void* data) {
    right += filled_with(object, 24, 7) && filled_with(data, 48, 8);
  };
  GC_set_all_interior_pointers(0);
  GC_init_finalized_malloc();
  for_batch([&](std::size_t index) {
    auto* closure = static_cast<GC_finalizer_closure*>(GC_malloc(sizeof(GC_finalizer_closure)));
    *closure = {check, std::memset(GC_malloc(48), 8, 48)};
    static_slots[index] = std::memset(GC_finalized_malloc(24, closure), 7, 24);
    EXPECT_EQ(static_cast<void**>(GC_base(static_slots[index])) + 1, static_slots[index]);
  });
  await_collections(2);
  EXPECT_EQ(right, 0u);
  std::fill_n(static_slots, batch_size, nullptr);
  collect();
  collect();
  EXPECT_TRUE(nearly_all(right));
}

TEST(ToggleReferences, FollowWhatTheHookSays) {
  static GC_ToggleRefStatus answer;
  static std::size_t asked;
  const GC_toggleref_func hook = [](void*) { return ++asked, answer; };
  const auto add = [](std::size_t index, char* object) {
    EXPECT_EQ(GC_toggleref_add(object, index % 2), GC_SUCCESS);
  };
  EXPECT_TRUE(dies(Batch(add))) << "without a hook nothing is registered";
  GC_set_toggleref_func(hook);
  EXPECT_EQ(GC_get_toggleref_func(), hook);
  for (const GC_ToggleRefStatus last : {GC_TOGGLE_REF_DROP, GC_TOGGLE_REF_WEAK}) {
    const Batch batch(add);
    answer = GC_TOGGLE_REF_STRONG;
    EXPECT_TRUE(survives(batch));
    answer = last;
    EXPECT_TRUE(dies(batch));
    asked = 0;
    collect();
    EXPECT_LE(asked, stragglers);
  }
}

TEST(Exit, AllFinalizersCanBeRunAtOnce) {
  static std::size_t count;
  const auto spawn = [](void*, void*) {
    GC_register_finalizer(GC_malloc(8), count_finalization, &count, nullptr, nullptr);
  };
  for_batch([&](std::size_t index) {
    GC_register_finalizer(static_slots[index] = GC_malloc(8), spawn, nullptr, nullptr, nullptr);
  });
  GC_finalize_all();
  EXPECT_EQ(count, batch_size);
}

TEST(Inspection, MarksAndEnumerationShowWhatIsReachable) {
  constexpr std::size_t bytes = 1000;
  const Batch kept([](std::size_t n, char* object) { static_slots[n] = object; }, bytes);
  const Batch doomed(Batch::Place{}, bytes);
  collect();
  through(GC_call_with_alloc_lock, [] {
    std::map<void*, std::size_t> sizes;
    const auto note = [](void* object, std::size_t size, void* map) {
      static_cast<decltype(sizes)*>(map)->emplace(object, size);
    };
    GC_enumerate_reachable_objects_inner(note, &sizes);
    const auto large = std::count_if(sizes.begin(), sizes.end(), [](auto entry) {
      return entry.second == GC_size(static_slots[0]);
    });
    EXPECT_LE(static_cast<std::size_t>(large), batch_size + stragglers);
    for (void* object : static_slots)
      EXPECT_TRUE(GC_is_marked(object) && sizes[object] == GC_size(object));
    GC_clear_mark_bit(static_slots[0]);
    EXPECT_FALSE(GC_is_marked(static_slots[0]));
    GC_set_mark_bit(static_slots[0]);
    EXPECT_TRUE(GC_is_marked(static_slots[0]));
  });
  EXPECT_TRUE(survives(kept));
}

TEST(Inspection, DumpsNameWhatExists) {
  static void* link;
  void* object = static_slots[0] = GC_malloc(3 * MiB);
  GC_register_finalizer(object, count_finalization, nullptr, nullptr, nullptr);
  GC_general_register_disappearing_link(&link, object);
  std::vector<void*> range(8);
  GC_add_roots(range.data(), range.data() + range.size());
  EXPECT_THAT(output_of(GC_dump), HasSubstr(text_of(range.data())));
  EXPECT_THAT(output_of([] { GC_dump_named("before %s lunch"); }), HasSubstr("before %s lunch"));
  EXPECT_THAT(output_of(GC_dump_regions), HasSubstr(text_of(object)));
  EXPECT_THAT(output_of(GC_dump_finalization),
              testing::AllOf(HasSubstr(text_of(object)), HasSubstr(text_of(&link))));
  static_slots[1] = GC_malloc(1000);
  void* freed = GC_malloc(1000);
  const std::size_t granules = GC_size(freed) / GC_GRANULE_BYTES;
  GC_free(freed);
  const std::string free_list = output_of([&] { GC_print_free_list(GC_I_NORMAL, granules); });
  EXPECT_THAT(free_list, HasSubstr(text_of(freed)));
  EXPECT_THAT(free_list, Not(HasSubstr(text_of(static_slots[1]))));
}

TEST(Messages, FatalErrorsReachTheAbortHook) {
  static const GC_abort_func standard = GC_get_abort_func();
  EXPECT_EXIT(GC_abort_on_oom(), testing::ExitedWithCode(1), "memory");
  GC_set_abort_func([](const char* message) { standard(message), _exit(message ? 42 : 43); });
  EXPECT_EXIT(GC_debug_free(static_slots), testing::ExitedWithCode(42), "free");
  EXPECT_EXIT(GC_abort_on_oom(), testing::ExitedWithCode(43), "memory");
}

TEST(Environment, StatisticsGoToTheLogFileOrDescriptor) {
  const std::string path = testing::TempDir() + "libgc-log-" + std::to_string(getpid());
  setenv("GC_PRINT_STATS", "1", 1);
  setenv("GC_LOG_FILE", path.data(), 1);
  EXPECT_EQ(errors_of([] { GC_init(), GC_gcollect(); }), "");
  EXPECT_GT(std::ifstream(path, std::ios::ate).tellg(), 0);
  unlink(path.data());
  GC_set_log_fd(STDOUT_FILENO);
  EXPECT_THAT(output_of(GC_gcollect), HasSubstr("collection"));
}

TEST(Environment, DumpsComeWithEveryCollection) {
  setenv("GC_DUMP_REGULARLY", "1", 1);
  setenv("GC_PRINT_ADDRESS_MAP", "1", 1);
  std::string dump;
  const std::string map = errors_of([&] { output_of(GC_init), dump = output_of(GC_gcollect); });
  EXPECT_THAT(dump, HasSubstr("roots"));
  EXPECT_THAT(map, HasSubstr(kOnWindows ? "image" : "[stack]"));
}

TEST(Environment, SetsTheVariables) {
  for (const char* name : {"GC_ALL_INTERIOR_POINTERS", "GC_DONT_GC", "GC_USE_ENTIRE_HEAP",
                           "GC_FORCE_UNMAP_ON_GCOLLECT", "GC_ENABLE_INCREMENTAL"}) {
    setenv(name, "1", 1);
  }
  setenv("GC_PAUSE_TIME_TARGET", "7", 1);
  setenv("GC_FULL_FREQUENCY", "4", 1);
  GC_set_all_interior_pointers(0);
  GC_INIT();
  EXPECT_TRUE(GC_get_all_interior_pointers() && GC_is_disabled() && GC_use_entire_heap);
  EXPECT_TRUE(GC_get_force_unmap_on_gcollect() && GC_is_incremental_mode());
  EXPECT_EQ(GC_get_time_limit(), 7u);
  EXPECT_EQ(GC_get_full_freq(), 4);
}

TEST(Environment, CanForbidIncrementalModeAndUnmapping) {
  setenv("GC_DISABLE_INCREMENTAL", "1", 1);
  setenv("GC_UNMAP_THRESHOLD", "0", 1);
  GC_enable_incremental();
  EXPECT_FALSE(GC_is_incremental_mode());
  GC_free(std::memset(GC_malloc_atomic(32 * MiB), 1, 32 * MiB));
  for (int round = 0; round < 10; ++round) GC_gcollect();
  EXPECT_GE(GC_get_heap_size(), 32 * MiB);
}

TEST(Environment, AMalformedSizeIsNamed) {
  setenv("GC_MAXIMUM_HEAP_SIZE", "12 apples", 1);
  EXPECT_THAT(errors_of(GC_init), HasSubstr("12 apples"));
  EXPECT_NE(GC_malloc(MiB), nullptr);
}

int kind_at(const void* address) {
  return GC_get_kind_and_size(GC_base(const_cast<void*>(address)), nullptr);
}

TEST(Cpp, PlacementChoosesTheKind) {
  struct Node : gc {
    char bytes[24];
  };
  EXPECT_EQ(kind_at(new Node), 1);
  EXPECT_EQ(kind_at(new Node[3]), 1);
  EXPECT_EQ(kind_at(new (PointerFreeGC) char[80]), 0);
  EXPECT_EQ(kind_at(new (UseGC) int), 1);
  Node* pinned = new (NoGC) Node;
  EXPECT_EQ(kind_at(pinned), 2);
  delete pinned;
  EXPECT_EQ(kind_at(new (PointerFreeNoGC) Node), 3);
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_max_heap_size(GiB);  // Half of a 32-bit address space may well be free.
  const volatile std::size_t too_many = PTRDIFF_MAX - KiB;
  EXPECT_THROW(GC_reachable_here(new (UseGC) char[too_many]), std::bad_alloc);
}

TEST(Cpp, DestructorsAndCleanUpsRunOnce) {
  static std::size_t destroyed, cleaned;
  struct Front {
    virtual ~Front() = default;
  };
  struct File : Front, gc_cleanup {
    ~File() override { ++destroyed; }
    File* self = this;
  };
  for_batch([](std::size_t) { delete new File; });
  destroyed = 0;
  for_batch([](std::size_t) {
    GC_reachable_here(new File);
    GC_reachable_here(::new (UseGC, count_finalization, &cleaned) int);
  });
  collect();
  collect();
  EXPECT_TRUE(nearly_all(destroyed));
  EXPECT_TRUE(nearly_all(cleaned));
}

TEST(Cpp, ContainersUseTheAllocators) {
  const std::vector<double, gc_allocator<double>> numbers(10);
  std::vector<void*, gc_allocator_ignore_off_page<void*>> pointers(batch_size);
  EXPECT_EQ(kind_at(numbers.data()), 0);
  EXPECT_TRUE(survives(Batch(pointers.data())));
  using Traced = std::map<std::size_t, void*, std::less<>,
                          traceable_allocator<std::pair<const std::size_t, void*>>>;
  const auto outside = std::make_unique<Traced>();
  const Batch batch([&](std::size_t index, char* object) { outside->emplace(index, object); });
  EXPECT_TRUE(survives(batch));
  outside->clear();
  EXPECT_TRUE(dies(batch));
}

}  // namespace
}  // namespace libgc_test
