#include "collect/policy.hpp"

#include <algorithm>

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;
using std::chrono::duration_cast;
using std::chrono::nanoseconds;

constexpr std::size_t kMiB = std::size_t{1} << 20;

// Spreads the fixed cost of a collection, and still fits in a last-level cache.
constexpr std::size_t kAllowanceFloor = 5 * kMiB;
constexpr std::size_t kSmallestAllowance = kMiB / 4;
constexpr std::size_t kSmallestYoung = 2 * kMiB;

// Marking beside the program costs it page faults, and needs room for what it allocates meanwhile.
// A large heap repays that even when its stop is short.
constexpr nanoseconds kLongStop = 50ms;
constexpr nanoseconds kLongStopOfLargeHeap = 4ms;
constexpr std::size_t kLargeHeap = 200 * kMiB;
constexpr nanoseconds kShortStop = 2ms;
constexpr double kFullStopsPerBudget = 32;

// A full collection this cheap, or this small a share of the time, leaves little to save.
constexpr nanoseconds kCheapFull = 300us;
constexpr double kCheapShare = 0.05;
// Tracking also costs the program address translations, which no clock here sees.
constexpr double kMinorsMustBeat = 0.7;
constexpr unsigned kMaxPatience = 64;
constexpr unsigned kPinnedMinors = 15;

// The most an epoch allocates, in allowances: old garbage is found, and its memory returned.
constexpr double kEpochAllowances = 64;
constexpr double kWatchedEpochAllowances = 8;
constexpr std::size_t kPileOfWatched = 16;

std::size_t live_in(const Outcome& outcome) { return outcome.traced + outcome.untraced; }
std::size_t minus(std::size_t a, std::size_t b) { return a - std::min(a, b); }
// These two saturate, which 32-bit sizes soon need.
std::size_t plus(std::size_t a, std::size_t b) { return a + std::min(b, SIZE_MAX - a); }
std::size_t scaled(std::size_t bytes, double factor) {
  const double product = static_cast<double>(bytes) * factor;
  return product < static_cast<double>(SIZE_MAX) ? static_cast<std::size_t>(product) : SIZE_MAX;
}
double ratio(std::size_t a, std::size_t b) {
  return static_cast<double>(a) / static_cast<double>(std::max<std::size_t>(b, 1));
}

}  // namespace

std::size_t Policy::marking_work(const Limits& limits) const {
  const std::size_t traced = minus(last_full_.traced, last_full_.doomed);
  return plus(traced, traced + last_full_.untraced / 4 + last_full_.roots) /
         std::max<std::size_t>(limits.divisor, 1);
}

std::size_t Policy::capacity(const Limits& limits) const {
  const std::size_t live = live_in(last_full_);
  const std::size_t generous =
      plus(minus(plus(marking_work(limits), minus(live, last_full_.doomed) / 8),
                 scaled(floating_, 1.75)),
           kAllowanceFloor);
  const std::size_t allowance =
      std::max(limits.frugal ? generous / 4 : generous, limits.min_allowance);
  const std::size_t least = live + std::max(kSmallestAllowance, live / 64);
  return std::max(least,
                  std::min(std::max(plus(live, allowance), limits.promised), limits.ceiling));
}

// Memory that is resident already costs nothing more to use. But what minor and concurrent
// collections add to it must not count, or each overshoot would raise the next.
std::size_t Policy::headroom(const Limits& limits) const {
  const std::size_t spare =
      last_full_.concurrent ? 0 : std::min(limits.resident, resident_at_full_);
  return std::max(capacity(limits), spare) - live_in(last_full_);
}

Policy::Nanoseconds Policy::expected_full_stop() const {
  return full_cost_ * std::max(1.0, ratio(last_.traced + kMiB, last_full_.traced + kMiB));
}

Policy::Nanoseconds Policy::long_stop(const Limits& limits) const {
  const bool large = plus(live_in(last_full_), marking_work(limits)) >= kLargeHeap;
  return limits.pause_target.value_or(large ? kLongStopOfLargeHeap : kLongStop);
}

bool Policy::full_stop_is_long(const Limits& limits) const {
  return limits.can_track && expected_full_stop() > long_stop(limits);
}

Policy::Nanoseconds Policy::stop_budget(const Limits& limits) const {
  const Nanoseconds budget =
      std::max<Nanoseconds>(kShortStop, expected_full_stop() / kFullStopsPerBudget);
  return limits.pause_target ? std::min<Nanoseconds>(budget, *limits.pause_target) : budget;
}

void Policy::record(const Outcome& outcome, const Limits& limits) {
  if (outcome.scope == Scope::kAll) {
    record_full(outcome, limits);
  } else {
    record_minor(outcome, limits);
  }
  last_ = outcome;
}

void Policy::record_full(const Outcome& outcome, const Limits& limits) {
  if (outcome.concurrent) {
    // Not measured this time. The work scales, and a stop that overran was long at the least.
    const bool overran = !full_stop_is_long(limits) && limits.mode == Mode::kAutomatic;
    full_cost_ *= ratio(outcome.traced + kMiB, last_full_.traced + kMiB);
    if (overran) full_cost_ = std::max<Nanoseconds>(full_cost_, outcome.stopped_time * 1.25);
    const double used = ratio(outcome.allocated_while_marking, headroom(limits));
    runway_share_ = std::clamp(outcome.assisted ? runway_share_ * 1.5 : used * 1.5, 0.1, 0.5);
  } else {
    full_cost_ = outcome.stopped_time;
  }
  last_full_ = outcome;
  resident_at_full_ = limits.resident;
  young_survival_ = outcome.young_survival.value_or(young_survival_);
  // Some of what died while it was being marked looks live, and must not enlarge the heap.
  if (minors_ > 0) last_full_.elapsed = {};  // It says nothing of a run of full collections.
  floating_ = std::min(outcome.allocated_while_marking / 3, outcome.traced / 8);

  if (minors_ == 0 && !outcome.preempted_minor) {
    waiting_ -= waiting_ > 0 ? 1 : 0;
  } else if (minors_ > 0 && epoch_cost_ < full_cost_ * kMinorsMustBeat *
                                              ratio(epoch_recovered_, headroom(limits))) {
    patience_ = 0;
  } else {
    patience_ = std::min(kMaxPatience, std::max(2U, 2 * patience_));
    waiting_ = patience_;
  }
  minors_ = 0;
  epoch_cost_ = {};
  epoch_recovered_ = epoch_allocated_ = 0;
}

void Policy::record_minor(const Outcome& outcome, const Limits& limits) {
  const Nanoseconds cost = outcome.stopped_time + outcome.tracking_time;
  const double yield = std::min(1.0, ratio(outcome.recovered, outcome.allocated));
  // The first also pays for protecting the whole heap, which the next will not.
  minor_cost_ = minors_ == 0 ? Nanoseconds(outcome.stopped_time) : (minor_cost_ + cost) / 2;
  minor_yield_ = minors_ == 0 ? yield : (minor_yield_ + yield) / 2;
  ++minors_;
  epoch_cost_ += cost;
  epoch_recovered_ = plus(epoch_recovered_, outcome.recovered);
  epoch_allocated_ = plus(epoch_allocated_, outcome.allocated);

  const double fit = 0.75 * stop_budget(limits) / std::max<Nanoseconds>(outcome.stopped_time, 1us);
  paced_young_ = std::max(kSmallestYoung, scaled(outcome.allocated, std::clamp(fit, 0.5, 2.0)));
}

// How much may be allocated between two full collections.
std::size_t Policy::epoch_limit(const Limits& limits) const {
  if (last_.watched >= last_full_.watched + kPileOfWatched) {
    return std::max(kSmallestAllowance, scaled(marking_work(limits), 1.5));
  }
  return scaled(headroom(limits), last_.watched > 0 ? kWatchedEpochAllowances : kEpochAllowances);
}

bool Policy::minor_pays(std::size_t young, const Limits& limits) const {
  if (young < kSmallestYoung / 2) return false;
  if (minors_ == 0) {
    // The least it can cost is marking the young survivors and reading their old neighbours again.
    // A paced one is too small to have many of those.
    const bool paced = full_stop_is_long(limits);
    const double share = young_survival_ * ratio(headroom(limits), live_in(last_)) +
                         (paced ? 0 : ratio(last_.beside_holes, last_.traced));
    const bool matters = full_cost_ > kCheapFull && full_cost_ > last_full_.elapsed * kCheapShare;
    return waiting_ == 0 && (matters || paced) && share < 0.5 * (1 - young_survival_);
  }
  const Nanoseconds cost_so_far = epoch_cost_ + expected_full_stop();
  const double share = ratio(scaled(young, minor_yield_), plus(epoch_recovered_, headroom(limits)));
  return minor_cost_ < cost_so_far * share;
}

Plan Policy::plan(const Limits& limits) const {
  const bool automatic = limits.mode == Mode::kAutomatic;
  const bool paces = limits.can_track &&
                     (automatic ? full_stop_is_long(limits) : limits.mode == Mode::kConcurrent);
  const std::size_t room = minus(live_in(last_full_) + headroom(limits), live_in(last_));
  const std::size_t runway = scaled(headroom(limits), runway_share_);
  const std::size_t until_full = paces ? minus(room, runway) : room;
  // Holes between old objects are not all of use, so the last interval says more than the room.
  const std::size_t likely = minors_ > 0 ? scaled(last_.allocated, paces ? 2 : 1) : SIZE_MAX;
  const std::size_t young = std::min({until_full, likely, paces ? paced_young_ : SIZE_MAX});
  const std::size_t epoch_left = minus(epoch_limit(limits), epoch_allocated_);
  const bool minor =
      limits.can_track && (automatic ? young < epoch_left && minor_pays(young, limits)
                                     : limits.mode == Mode::kMinor && minors_ < kPinnedMinors &&
                                           epoch_left > 0 && room > headroom(limits) / 4);

  Plan plan;
  plan.scope = minor ? Scope::kYoung : Scope::kAll;
  plan.fills_every_hole = !paces;
  plan.capacity = capacity(limits);
  // Only a full collection can show that the heap must grow.
  plan.min_allocation = minors_ > 0 ? 0 : (plan.capacity - live_in(last_full_)) / 2;
  plan.max_finalizable_allocation = std::max(
      {kSmallestAllowance, scaled(marking_work(limits), 1.5), minus(room, 2 * kAllowanceFloor)});
  plan.max_allocation =
      paces && minor ? young : std::max(until_full, paces ? 0 : kSmallestAllowance);
  if (minors_ > 0) plan.max_allocation = std::min(plan.max_allocation, epoch_left);
  for (std::size_t* bytes :
       {&plan.min_allocation, &plan.max_allocation, &plan.max_finalizable_allocation}) {
    *bytes = std::max(*bytes, limits.min_allowance);
  }
  plan.runway = std::max(runway, kSmallestAllowance);
  plan.expected_stop = duration_cast<nanoseconds>(!minor        ? expected_full_stop()
                                                  : minors_ > 0 ? minor_cost_
                                                                : full_cost_ / 8);

  if (limits.can_track && (automatic || paces)) {
    plan.stop_budget = duration_cast<nanoseconds>(stop_budget(limits));
    // Without pacing the budget is only a guard against a stop far longer than expected.
    const nanoseconds guard =
        duration_cast<nanoseconds>(long_stop(limits) * (limits.pause_target ? 1 : 1.5));
    plan.first_stop_budget = !paces ? guard : minor ? plan.stop_budget * 3 / 2 : 0ns;
  }
  return plan;
}

}  // namespace stillpoint::gc
