// The marker and its checks, on a heap with no program around it.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <vector>

#include "collect/mark_crew.hpp"
#include "collect/verifier.hpp"
#include "collect/write_tracker.hpp"
#include "platform.hpp"

namespace stillpoint::gc {
namespace {

class Marking : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(space.place(PageAccess::kReadWrite));
    ASSERT_TRUE(crew.prepare());
  }
  void TearDown() override { crew.retire_helpers(); }

  void claim(KindId kind, std::size_t bytes) {
    if (bytes > kMaxSmallBytes) {
      const LargeBlock block = heap->claim_large(kind, bytes, SIZE_MAX).value_or(LargeBlock{});
      objects.push_back(space.find_object(block.memory.begin).value_or(Object{}));
      return;
    }
    Claim slots;
    ASSERT_TRUE(heap->claim_slots(kind, class_for(bytes), SIZE_MAX, SIZE_MAX, slots));
    space.for_each_slot(
        space.block_at(slots.span.begin), [&](std::size_t index) { return slots.slots[index]; },
        [&](const Object& object) { objects.push_back(object); });
  }

  static Address& word_of(const Object& object, std::size_t index) {
    return pointer_to<Address>(object.start)[index % (object.bytes / sizeof(Address))];
  }

  // Chains between neighbours, edges to anywhere, and pointers into the middle.
  void build_graph() {
    for (int i = 0; i < 400; ++i) {
      claim(i % 5 == 0 ? kAtomicKind : kNormalKind, std::size_t{16} << random() % 3 * (i % 7));
    }
    claim(kNormalKind, std::size_t{3} << 20);
    for (std::size_t i = 0; i + 1 < objects.size(); ++i) {
      if (random() % 40 != 0) word_of(objects[i], random()) = objects[i + 1].start;
      if (random() % 25 != 0) continue;
      const Object& target = objects[random() % objects.size()];
      word_of(objects[i], random()) = target.start + (random() % 2) * (random() % target.bytes);
    }
    for (int i = 0; i < 2000; ++i) {
      word_of(objects.back(), random()) = objects[random() % objects.size()].start;
    }
  }

  void mark_from(Address root, unsigned helpers) {
    verifier.forget_roots();
    crew.leader().scan(verifier.record(AddressRange::of(&root, sizeof root), Offsets::kAny),
                       Offsets::kAny);
    ASSERT_TRUE(crew.trace(crew.start_helpers(helpers), kForever, [](const Object&) {}));
    crew.gather_marks(Scope::kAll);
  }

  std::size_t marked_count() const {
    return std::ranges::count_if(objects,
                                 [&](const Object& one) { return !space.is_unreached(one); });
  }

  const std::unique_ptr<Heap> heap = std::make_unique<Heap>();
  Space& space = heap->space();
  Displacements displacements;
  MarkCrew crew{*heap, displacements};
  Verifier verifier{*heap, displacements};
  std::vector<Object> objects;
  std::mt19937 random{1};
};

TEST_F(Marking, AnyNumberOfMarkersReachesExactlyWhatTheVerifierDoes) {
  build_graph();
  displacements.allow(8);
  std::set<std::size_t> counts;
  for (const int mode : {0, 1, 2}) {
    displacements.allow_all(mode == 0);
    if (mode == 2) displacements.allow(1000);
    for (const unsigned helpers : {0, 1, 4, 15}) {
      heap->unmark_all();
      mark_from(objects.back().start, helpers);
      verifier.check(true);
      counts.insert(marked_count());
    }
  }
  EXPECT_GE(counts.size(), 2);
  EXPECT_GT(*counts.begin(), objects.size() / 10);
  EXPECT_LT(*counts.rbegin(), objects.size());
}

TEST_F(Marking, AChainLosesNoneOfItsOtherPointers) {
  for (const std::size_t bytes : {16, 48, 128}) {
    const std::size_t first = objects.size();
    for (int i = 0; i < 4; ++i) claim(kNormalKind, bytes);
    const std::size_t links = (objects.size() - first) / 2;
    const std::size_t words = bytes / sizeof(Address);
    const std::size_t first_leaf = objects.size();
    while (objects.size() - first_leaf < links * words) claim(kAtomicKind, 16);
    // Every other slot is a link. All its words are pointers, some to the slot beside it.
    for (std::size_t i = 0; i < links; ++i) {
      const Object& link = objects[first + 2 * i];
      for (std::size_t word = 0; word < words; ++word) {
        word_of(link, word) = objects[first_leaf + i * words + word].start;
      }
      if (i % 300 > 200) word_of(link, 0) = objects[first + 2 * i + 1].start;
      if (i + 1 < links) word_of(link, words - 1) = objects[first + 2 * i + 2].start;
    }
    for (const unsigned helpers : {0, 1, 3}) {
      heap->unmark_all();
      mark_from(objects[first].start, helpers);
      verifier.check(true);
      EXPECT_EQ(marked_count(), links * words + 1);
    }
  }
}

TEST_F(Marking, WorkThatADeadlineInterruptsIsFinishedInTheBackground) {
  build_graph();
  const Address root = objects.back().start;
  crew.leader().scan(verifier.record(AddressRange::of(&root, sizeof root), Offsets::kAny),
                     Offsets::kAny);
  EXPECT_FALSE(crew.trace(0, {}, [](const Object&) {}));
  while (!crew.out_of_work()) {
    crew.trace_in_background(crew.start_helpers(2));
    crew.assist(monotonic_time() + std::chrono::microseconds(20));
    crew.halt_background();
  }
  crew.gather_marks(Scope::kAll);
  verifier.check(true);
}

TEST_F(Marking, TheVerifierNamesALostObjectAndAKeptOne) {
  GTEST_FLAG_SET(death_test_style, "fast");
  claim(kNormalKind, 32);
  word_of(objects[0], 1) = objects[5].start;
  mark_from(objects[0].start, 0);
  verifier.check(true);
  word_of(objects[5], 0) = objects[9].start;
  EXPECT_DEATH(verifier.check(false), "live object at 0x.* is not marked");
  word_of(objects[0], 1) = 0;
  EXPECT_DEATH(verifier.check(true), "dead object at 0x.* is marked");
  verifier.poison_unreached();
  EXPECT_EQ(*pointer_to<unsigned char>(objects[9].start), Verifier::kPoison);
  EXPECT_EQ(word_of(objects[5], 0), objects[9].start);
}

TEST_F(Marking, EveryWordFilterFindsThePointersInAnyRange) {
  constexpr Address kBase = Address{1} << 30;
  constexpr std::size_t kExtent = 1000;
  alignas(64) std::array<Address, 64> words;
  for (int turn = 0; turn < 5000; ++turn) {
    for (Address& word : words) word = random() % 3 == 0 ? random() : kBase - 2 + random() % 1004;
    const std::size_t first = random() % 24;
    const std::size_t count = 1 + random() % 40;
    std::set<std::uint64_t> expected;
    for (const Address word : std::span(words).subspan(first, count)) {
      if (word - kBase < kExtent) expected.insert(word - kBase);
    }
    const AddressRange range = AddressRange::of(&words[first], count * sizeof(Address));
    for (const cpu::WordFilter filter : cpu::word_filters()) {
      std::array<std::uint64_t, 64> found;
      ASSERT_EQ(std::set(found.data(), filter({&range, 1}, kBase, kExtent, found.data())),
                expected);
    }
  }
}

TEST_F(Marking, TheWideSieveAgreesWithTheNarrowOne) {
  if (!cpu::has_wide_lanes()) GTEST_SKIP() << "this CPU has no wide lanes";
  build_graph();
  for (const Object& object : objects) {
    if (random() % 3 == 0) space.helper_marks()[object.bit / kWordBits] |= bit_in_word(object.bit);
  }
  displacements.allow(100);
  for (int turn = 0; turn < 300; ++turn) {
    displacements.allow_all(turn % 2 == 0);
    const Sieve sieve{space.descriptor_table(), space.unreached(), space.helper_marks(), true,
                      displacements.registered()};
    std::array<std::uint64_t, 100> offsets;
    for (std::uint64_t& offset : offsets) offset = random() % space.extent() / 4 * 4;
    std::array<std::vector<std::uint64_t>, 4> results;
    results.fill(std::vector<std::uint64_t>(offsets.size() + cpu::kMaxLanes));
    const std::size_t count = 1 + random() % offsets.size();
    const std::size_t found =
        sift<cpu::OneLane>(sieve, offsets.data(), count, results[0].data(), results[1].data());
    ASSERT_EQ(kWideSifter(sieve, offsets.data(), count, results[2].data(), results[3].data()),
              found);
    for (auto& result : results) result.resize(found);
    ASSERT_EQ(results[0], results[2]);
    ASSERT_EQ(results[1], results[3]);
  }
}

TEST_F(Marking, OnlyWrittenOldPagesAreRescanned) {
  WriteTracker tracker(*heap, crew);
  tracker.configure(kOnWindows ? Tracking::kOn : Tracking::kAutomatic);
  if (const char* refusal = tracker.probe()) GTEST_SKIP() << refusal;
  claim(kNormalKind, std::size_t{1} << 20);
  const Object old = objects[0];
  std::memset(pointer_to(old.start), 0, old.bytes);
  mark_from(old.start, 0);
  tracker.find_written(WriteTracker::Rescan::kNothing);
  heap->reclaim(Scope::kAll);
  tracker.protect_old(false);
  EXPECT_EQ(tracker.find_written(WriteTracker::Rescan::kOldObjects), 0);

  // The kernel's own write counts too.
  claim(kNormalKind, 32);
  int ends[2];
  ASSERT_EQ(make_pipe(ends), 0);
  ASSERT_EQ(write(ends[1], &objects[3].start, sizeof(Address)), sizeof(Address));
  ASSERT_EQ(read(ends[0], &word_of(old, 70'000), sizeof(Address)), sizeof(Address));
  EXPECT_EQ(tracker.find_written(WriteTracker::Rescan::kOldObjects), page_size());
  mark_from(0, 0);
  EXPECT_FALSE(space.is_unreached(objects[3]));
  EXPECT_EQ(marked_count(), 2);

#ifndef _WIN32  // There it cannot be lost.
  // A lost record means that everything was written.
  tracker.protect_old(false);
  for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  EXPECT_GE(tracker.find_written(WriteTracker::Rescan::kOldObjects), old.bytes);
#endif
}

}  // namespace
}  // namespace stillpoint::gc
