#include "heap/heap.hpp"
#include "platform.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <vector>

namespace stillpoint::gc {
namespace {

class HeapTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(heap->space().place(PageAccess::kReadWrite)); }

  const std::unique_ptr<Heap> heap = std::make_unique<Heap>();
  Space& space = heap->space();
  BlockPool& pool = heap->pool();
};

TEST(SizeClasses, FitEveryRequestAndWasteLittle) {
  for (std::size_t bytes = 1; bytes <= kMaxSmallBytes; ++bytes) {
    const std::size_t index = class_for(bytes);
    ASSERT_GE(kSizeClasses[index].bytes, bytes);
    ASSERT_LT(kSizeClasses[index - 1].bytes, bytes);
    ASSERT_LE(kSizeClasses[index].bytes, bytes + bytes / 3 + kGranuleBytes);
  }
}

TEST(SizeClasses, ReciprocalsDivideExactlyWithinASpan) {
  for (const SizeClass& size : std::span(kSizeClasses).subspan(1)) {
    const BlockDescriptor descriptor{.reciprocal = size.reciprocal};
    for (std::size_t offset = 0; offset < size.blocks * kBlockBytes; ++offset) {
      ASSERT_EQ(descriptor.slot_at(offset), offset / size.bytes) << size.bytes;
    }
    EXPECT_LE(size.slots, kMaxSlotsPerSpan);
  }
}

TEST_F(HeapTest, ThePoolHandsOutTheLowestRunThatFits) {
  ASSERT_TRUE(pool.map_at_least(std::size_t{256} << 20));
  std::vector<bool> used(space.block_count());
  for (std::size_t block = 0; block < used.size(); ++block) {
    used[block] = block == 0 || !pool.free_blocks().test(block);  // There may be holes.
  }
  std::vector<std::pair<std::size_t, std::size_t>> runs;
  std::mt19937 random(1);
  for (int turn = 0; turn < 5000; ++turn) {
    if (runs.size() > 100 || (!runs.empty() && random() % 3 == 0)) {
      std::swap(runs[random() % runs.size()], runs.back());
      const auto [first, count] = runs.back();
      runs.pop_back();
      pool.give_back(first, count);
      std::fill_n(used.begin() + first, count, false);
      continue;
    }
    const std::size_t count = 1 + random() % (random() % 8 == 0 ? 100 : 5);
    const auto expected = std::search_n(used.begin(), used.end(), count, false);
    const BlockRun run = pool.take(count, SIZE_MAX).value_or(BlockRun{});
    ASSERT_EQ(run.first, expected - used.begin()) << "turn " << turn;
    std::fill_n(expected, count, true);
    runs.emplace_back(run.first, count);
  }
}

TEST_F(HeapTest, ThePoolKnowsWhichBlocksAreZeroAndKeepsToItsLimit) {
  const BlockRun first = pool.take(4, SIZE_MAX).value_or(BlockRun{0, 99});
  EXPECT_EQ(first.stale_blocks, 0);
  char* memory = pointer_to<char>(space.start_of(first.first));
  std::memset(memory, 1, 4 * kBlockBytes);
  pool.give_back(first.first, 4);
  EXPECT_FALSE(pool.take(6, 5 * kBlockBytes));
  pool.release_down_to(kBlockBytes);
  EXPECT_EQ(pool.resident_bytes(), kBlockBytes);
  EXPECT_EQ(pool.take(6, SIZE_MAX).value_or(BlockRun{}).stale_blocks, 1);
  EXPECT_EQ(memory[kBlockBytes - 1], 1);
  EXPECT_EQ(memory[kBlockBytes], 0);
}

TEST_F(HeapTest, TheHeapGrowsAroundAForeignMapping) {
  ASSERT_TRUE(pool.take(1, SIZE_MAX));
  const Address top = space.base() + space.extent();
  const AddressRange foreign{top + 4096, top + (std::size_t{9} << 20)};
  ASSERT_EQ(map_pages_at(foreign), Placement::kMapped);
  *pointer_to<int>(foreign.begin) = 7;

  const LargeBlock block =
      heap->claim_large(kNormalKind, std::size_t{20} << 20, SIZE_MAX).value_or(LargeBlock{});
  ASSERT_GE(block.memory.begin, foreign.end);
  EXPECT_EQ(space.find_object(block.memory.end - 1).value_or(Object{}).start, block.memory.begin);
  EXPECT_FALSE(space.find_slot(foreign.begin));
  pool.release_down_to(0);
  EXPECT_EQ(*pointer_to<int>(foreign.begin), 7);
}

TEST_F(HeapTest, NothingIsPutWhereAFalsePointerAimsUntilItIsForgotten) {
  if (!kNarrowAddresses) GTEST_SKIP() << "false pointers are too rare to track with 64 bits";
  std::vector<std::size_t> aims;
  std::mt19937 random(5);
  for (int i = 0; i < 400; ++i)
    space.false_pointers().note(aims.emplace_back(random() % (40 << 20)));
  const auto count_hits = [&] {
    for (int i = 0; i < 100; ++i) {
      Claim claim;
      EXPECT_TRUE(
          heap->claim_slots(kNormalKind, 1 + i % (kClassCount - 1), SIZE_MAX, SIZE_MAX, claim));
      EXPECT_TRUE(heap->claim_large(kNormalKind, 50'000 + i * 2000, SIZE_MAX));
    }
    const auto hits = std::ranges::count_if(
        aims, [&](std::size_t offset) { return space.find_start(space.base() + offset) != 0; });
    heap->unmark_all();
    heap->reclaim(Scope::kAll);
    return hits;
  };
  EXPECT_EQ(count_hits(), 0);
  EXPECT_EQ(count_hits(), 0);
  EXPECT_GT(count_hits(), 50);
}

TEST_F(HeapTest, ANarrowHeapFillsTheAddressSpaceButLeavesSomeToOthers) {
  if (!kNarrowAddresses) GTEST_SKIP() << "the address space is too large to fill";
  std::vector<AddressRange> objects;
  for (const std::size_t bytes : {60 << 20, 3 << 20}) {
    while (const auto block = heap->claim_large(kAtomicKind, bytes, SIZE_MAX)) {
      objects.push_back(block->memory);
    }
  }
  EXPECT_GT(heap->occupied_bytes(), std::size_t{1} << 30);
  // Under Wine the heap starts so low that what lies beneath it is the others' share.
  EXPECT_TRUE(kOnWindows || std::ranges::any_of(objects, [&](AddressRange object) {
                return object.begin < space.base();
              }));
  for (const AddressRange object : objects)
    ASSERT_EQ(space.find_start(object.end - 1), object.begin);
  constexpr std::size_t kOthers = 100 << 20;
  void* other = map_pages(kOthers);
  ASSERT_NE(other, nullptr);
  unmap_pages(other, kOthers);
}

TEST_F(HeapTest, NoSlotIsClaimedTwiceAndReclaimingFreesExactlyTheUnreached) {
  std::map<Address, Object> live;
  std::mt19937 random(2);
  for (int round = 0; round < 60; ++round) {
    const Scope scope = round % 3 == 0 ? Scope::kAll : Scope::kYoung;
    for (int i = 0; i < 40; ++i) {
      Claim claim;
      const std::size_t size_class = 1 + random() % 8 * (kClassCount - 2) / 7;
      ASSERT_TRUE(heap->claim_slots(kNormalKind, size_class, 1 + random() % 300, SIZE_MAX, claim));
      space.for_each_slot(
          space.block_at(claim.span.begin), [&](std::size_t index) { return claim.slots[index]; },
          [&](const Object& slot) { ASSERT_TRUE(live.emplace(slot.start, slot).second); });
    }
    if (scope == Scope::kAll) heap->unmark_all();
    std::vector<Address> dead;
    std::size_t live_bytes = 0;
    for (const auto& [start, object] : live) {
      if (space.is_unreached(object) && random() % 2 == 0) {
        dead.push_back(start);
      } else {
        space.unreached()[object.bit / kWordBits] &= ~bit_in_word(object.bit);
        live_bytes += object.bytes;
      }
    }
    heap->reclaim(scope);
    for (const Address start : dead) {
      ASSERT_FALSE(space.find_object(start));
      live.erase(start);
    }
    for (const auto& [start, object] : live) ASSERT_TRUE(space.is_allocated(object));
    ASSERT_EQ(heap->occupied_bytes(), live_bytes);
  }
}

TEST(KindTable, DescriptorsNameExactlyTheWordsOfTheirBitmaps) {
  KindTable kinds;
  std::mt19937_64 random(3);
  for (int turn = 0; turn < 500; ++turn) {
    const std::size_t words = 1 + random() % 150;
    const std::size_t elements = 1 + random() % (turn % 2 == 0 ? 3 : 60);
    constexpr std::size_t kBits = 8 * sizeof(Address);
    Address bitmap[160 / 32];
    for (Address& bits : bitmap)
      bits = (random() | 0xff00ff) & (turn % 3 == 0 ? 0xf0f0f0f0 : ~Address{0});
    std::vector<Address> object(words * elements + 1);
    object.back() = kinds.describe(bitmap, words);
    if (elements > 1) object.back() = kinds.describe_array(object.back(), words * sizeof(Address));

    const auto flag = [](AddressRange range) {
      std::fill(pointer_to<Address>(range.begin), pointer_to<Address>(range.end), 1);
    };
    const auto flag_column = [](Address first, std::size_t stride, Address end) {
      for (Address at = first; at < end; at += stride) *pointer_to<Address>(at) = 1;
    };
    const auto refuse = [](std::size_t, Address) { FAIL(); };
    LayoutVisitor visitor{flag, refuse};
    if (turn % 4 == 1) visitor.column = flag_column;
    kinds.visit_pointers(AddressRange::of(object.data(), object.size() * sizeof(Address)),
                         kTypedKind, visitor);
    for (std::size_t i = 0; i < words * elements; ++i) {
      ASSERT_EQ(object[i], bitmap[i % words / kBits] >> i % words % kBits & 1) << turn << ' ' << i;
    }
  }
}

// A marker that runs beside the program can meet a slot that still holds an earlier object.
TEST(KindTable, JunkDescriptorsStayInsideTheObjectAndCallNothing) {
  KindTable kinds;
  std::mt19937_64 random(4);
  Address object[6] = {};
  const AddressRange bounds = AddressRange::of(object, sizeof object);
  std::size_t visited = 0;
  for (int turn = 0; turn < 20000; ++turn) {
    object[5] = random() >> random() % 64;
    kinds.visit_pointers(bounds, kTypedKind,
                         {[&](AddressRange range) {
                            ++visited;
                            ASSERT_TRUE(bounds.contains(range));
                          },
                          [](std::size_t, Address) { FAIL(); }});
  }
  EXPECT_GT(visited, 10000);
}

}  // namespace
}  // namespace stillpoint::gc
