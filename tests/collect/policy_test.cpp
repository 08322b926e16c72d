// The policy, driven by programs that exist only as numbers.
#include "collect/policy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr std::size_t kMiB = std::size_t{1} << 20;

struct Program {
  std::size_t live = 50 * kMiB;
  double survival = 0.01;  // Of the young; as many old objects die.
  double rescanned = 0;    // The share of the heap that each minor collection reads again.
  double cost_per_byte = 0.2;
  std::size_t watched_per_collection = 0;
  double wasted = 0;        // Memory that each byte of old garbage makes unusable.
  double beside_holes = 0;  // The share of the heap in spans that a collection leaves partly free.
};

struct Totals {
  int minors = 0;
  int fulls = 0;
  int concurrent = 0;
  nanoseconds cost{};
  nanoseconds longest_minor{};
  std::size_t peak = 0;
  std::size_t longest_epoch = 0;
};

Totals simulate(const Program& program, Limits limits = {}) {
  const auto time_for = [&](double bytes) {
    return nanoseconds(static_cast<std::int64_t>(bytes * program.cost_per_byte)) + 30us;
  };
  Policy policy;
  Outcome outcome{.stopped_time = time_for(static_cast<double>(program.live)),
                  .young_survival = program.survival,
                  .traced = program.live,
                  .beside_holes = static_cast<std::size_t>(static_cast<double>(program.live) *
                                                           program.beside_holes)};
  Totals totals;
  std::size_t epoch = 0;
  for (std::uint64_t allocated = 0; allocated < std::uint64_t{400} * program.live;) {
    policy.record(outcome, limits);
    const Plan plan = policy.plan(limits);
    const std::size_t taken =
        outcome.traced + static_cast<std::size_t>(
                             static_cast<double>(outcome.traced - program.live) * program.wasted);
    const std::size_t usable = std::max(plan.capacity, limits.resident);
    const std::size_t room = usable - std::min(usable, taken);
    outcome.allocated = std::min(plan.max_allocation, std::max(room, plan.min_allocation));
    outcome.scope = plan.scope;
    outcome.concurrent = plan.first_stop_budget == 0ns;
    allocated += outcome.allocated;
    epoch += outcome.allocated;
    limits.resident = totals.peak = std::max(totals.peak, taken + outcome.allocated);
    const double survivors = static_cast<double>(outcome.allocated) * program.survival;
    if (plan.scope == Scope::kYoung) {
      ++totals.minors;
      outcome.recovered = outcome.allocated - static_cast<std::size_t>(survivors);
      outcome.traced += static_cast<std::size_t>(survivors);
      outcome.watched += program.watched_per_collection;
      outcome.stopped_time =
          time_for(survivors + program.rescanned * static_cast<double>(program.live));
      totals.longest_minor = std::max(totals.longest_minor, outcome.stopped_time);
    } else {
      ++(outcome.concurrent ? totals.concurrent : totals.fulls);
      totals.longest_epoch = std::max(totals.longest_epoch, std::exchange(epoch, 0));
      outcome.traced = program.live;
      outcome.watched = 0;
      outcome.stopped_time = time_for(static_cast<double>(program.live));
    }
    totals.cost += outcome.stopped_time;
  }
  return totals;
}

constexpr Limits kFullOnly{.mode = Mode::kFull};

TEST(Policy, NothingBeginsBeforeTheProgramsMinimumEvenWhenStopsAreLong) {
  Limits limits;
  limits.can_track = true;
  limits.min_allowance = 40 * kMiB;
  Policy policy;
  policy.record({.stopped_time = 200ms, .young_survival = 0.01, .traced = 50 * kMiB}, limits);
  const Plan plan = policy.plan(limits);
  EXPECT_GE(plan.min_allocation, limits.min_allowance);
  EXPECT_GE(plan.max_allocation, limits.min_allowance);
}

TEST(Policy, UsesMinorCollectionsWhereTheyPay) {
  const Totals totals = simulate({});
  EXPECT_GT(totals.minors, 10 * totals.fulls);
  EXPECT_LT(totals.cost, simulate({}, kFullOnly).cost / 5);
}

TEST(Policy, NeverTriesThemWhenTheYoungSurvive) {
  EXPECT_EQ(simulate({.survival = 0.6}).minors, 0);
}

TEST(Policy, NeverTriesThemWhenTheYoungWouldLieAmongTheOldUnlessStopsAreLong) {
  EXPECT_EQ(simulate({.beside_holes = 0.6}).minors, 0);
  EXPECT_GT(simulate({.beside_holes = 0.1}).minors, 0);
  EXPECT_GT(simulate({.live = 250 * kMiB, .beside_holes = 0.6}).minors, 0);
}

TEST(Policy, CostsLittleMoreThanFullCollectionsOnAnyProgram) {
  for (const double survival : {0.0, 0.05, 0.2, 0.4, 0.9}) {
    for (const double rescanned : {0.0, 0.3, 0.8, 3.0}) {
      const Program program{.survival = survival, .rescanned = rescanned};
      EXPECT_LT(simulate(program).cost, simulate(program, kFullOnly).cost * 1.1)
          << survival << ' ' << rescanned;
    }
  }
}

TEST(Policy, KeepsToTheSameMemoryInEveryMode) {
  for (const Mode mode : {Mode::kAutomatic, Mode::kFull, Mode::kMinor, Mode::kConcurrent}) {
    EXPECT_LE(simulate({}, {.mode = mode}).peak, 50 * kMiB * 18 / 10 + 5 * kMiB);
  }
}

TEST(Policy, FragmentationDoesNotRatchetTheHeapUp) {
  for (const std::size_t live : {10 * kMiB, 250 * kMiB}) {
    const Totals totals = simulate({.live = live, .survival = 0.05, .wasted = 1.5});
    EXPECT_GT(totals.minors, 0);
    EXPECT_LE(totals.peak, live / 10 * 18 + 5 * kMiB);
  }
}

TEST(Policy, MarksALargeHeapConcurrentlyAndKeepsMinorStopsShort) {
  const Totals totals = simulate({.live = 250 * kMiB, .survival = 0.1});
  EXPECT_EQ(totals.fulls, 0);
  EXPECT_GT(totals.concurrent, 0);
  EXPECT_GT(totals.minors, 0);
  EXPECT_LT(totals.longest_minor, 2ms);
}

TEST(Policy, APauseTargetMakesASmallHeapConcurrent) {
  EXPECT_EQ(simulate({}).concurrent, 0);
  EXPECT_EQ(simulate({}, {.pause_target = 1ms}).fulls, 0);
}

TEST(Policy, WithoutTrackingEveryCollectionIsOneFullStop) {
  for (const Mode mode : {Mode::kAutomatic, Mode::kMinor, Mode::kConcurrent}) {
    const Totals totals = simulate({.live = 250 * kMiB}, {.mode = mode, .can_track = false});
    EXPECT_EQ(totals.minors + totals.concurrent, 0);
  }
}

TEST(Policy, OldFinalizersThatPileUpBringAFullCollection) {
  const std::size_t libgc_interval = 50 * kMiB * 2 / 3;
  EXPECT_LE(simulate({.watched_per_collection = 100}).longest_epoch, 2 * libgc_interval);
  EXPECT_GT(simulate({}).longest_epoch, 20 * libgc_interval);
}

TEST(Policy, ACeilingOverridesAPromiseButLeavesRoomToAllocate) {
  EXPECT_EQ(simulate({}, {.mode = Mode::kFull, .promised = 384 * kMiB}).peak, 384 * kMiB);
  EXPECT_EQ(simulate({}, {.promised = 384 * kMiB, .ceiling = 60 * kMiB}).peak, 60 * kMiB);
  EXPECT_GT(simulate({}, {.ceiling = 10 * kMiB}).peak, 50 * kMiB);
}

}  // namespace
}  // namespace stillpoint::gc
