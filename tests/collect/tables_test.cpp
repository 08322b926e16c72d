// The collector's containers and its lock, each against an obvious model.
#include <gtest/gtest.h>

#include <bitset>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "collect/address_table.hpp"
#include "collect/biased_mutex.hpp"
#include "collect/static_roots.hpp"

namespace stillpoint::gc {
namespace {

TEST(AddressTable, AgreesWithAMapAndKnowsWhatIsRecent) {
  struct Known {
    int value;
    bool recent;
  };
  AddressTable<int> table;
  std::map<Address, Known> model;
  std::mt19937 random(1);
  for (int turn = 0; turn < 200'000; ++turn) {
    const Address key = 8 + random() % 6000 * 24;
    const auto known = model.find(key);
    ASSERT_EQ(table.find(key) != nullptr, known != model.end());
    if (known == model.end()) {
      ASSERT_TRUE(table.insert(key, turn));
      model[key] = {turn, true};
    } else {
      ASSERT_EQ(table.erase(key), known->second.value);
      model.erase(known);
    }
    if (random() % 3000 != 0) continue;
    const Scope scope = random() % 3 == 0 ? Scope::kAll : Scope::kYoung;
    table.sweep(scope, [](Address, int value) { return value % 4 != 0; });
    std::erase_if(model, [&](const auto& entry) {
      return (scope == Scope::kAll || entry.second.recent) && entry.second.value % 4 == 0;
    });
    for (auto& entry : model) entry.second.recent = false;
    ASSERT_EQ(table.size(), model.size());
  }
  table.release();
}

TEST(StaticRoots, AddsRemovesAndExcludesAsAModelDoes) {
  constexpr std::size_t kWords = 512;
  StaticRoots roots;
  std::map<Address, Address> added;
  std::bitset<kWords> excluded;
  std::mt19937 random(2);
  for (int turn = 0; turn < 5000; ++turn) {
    const Address begin = random() % (kWords - 40) * 8;
    const AddressRange range{begin, begin + (1 + random() % 39) * 8};
    if (turn % 200 == 0) {
      roots.clear_exclusions();
      excluded.reset();
    } else if (turn % 10 == 0) {
      ASSERT_TRUE(roots.exclude(range));
      for (Address at = range.begin; at < range.end; at += 8) excluded[at / 8] = true;
    } else if (random() % 3 == 0) {
      ASSERT_TRUE(roots.add(range));
      added[begin] = std::max(added[begin], range.end);
    } else {
      roots.remove_within(range);
      std::erase_if(added, [&](const auto& root) {
        return range.contains(AddressRange{root.first, root.second});
      });
    }
    std::bitset<kWords> expected;
    for (const auto& [first, end] : added) {
      for (Address at = first; at < end; at += 8) expected[at / 8] = true;
    }
    std::bitset<kWords> seen;
    roots.added().for_each([&](AddressRange root) {
      roots.for_each_included(root, [&](AddressRange part) {
        for (Address at = part.begin; at < part.end; at += 8) seen[at / 8] = true;
      });
    });
    ASSERT_EQ(seen, expected & ~excluded) << "turn " << turn;
  }
}

TEST(BiasedMutex, ExcludesWhileTheFavourMovesBetweenThreads) {
  constexpr long kBursts = 60;
  constexpr long kBurst = 20'000;
  BiasedMutex mutex;
  mutex.allow_bias();
  std::array<BiasedMutex::Flag, 3> flags{};
  volatile long count = 0;
  long favoured_turns = 0;
  const auto take_turns = [&](BiasedMutex::Flag* flag) {
    for (long turn = 0; turn < kBursts * kBurst; ++turn) {
      const bool favoured = mutex.try_lock_as_favoured(flag);
      if (!favoured) mutex.lock(flag);
      const long before = count;
      if (turn % 5000 == 4999) std::this_thread::yield();
      count = before + 1;
      favoured_turns += favoured ? 1 : 0;
      mutex.unlock();
      if (turn % kBurst == 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  {
    const std::jthread first(take_turns, &flags[0]);
    const std::jthread second(take_turns, &flags[1]);
    const std::jthread without_flag(take_turns, nullptr);
  }
  take_turns(&flags[2]);
  EXPECT_EQ(count, 4 * kBursts * kBurst);
  if (favoured_turns == 0) GTEST_SKIP() << "this process gets no barrier, so nobody was favoured";
}

}  // namespace
}  // namespace stillpoint::gc
