#include "inspect/sampler.hpp"

#include <stillpoint/system.hpp>
#include <stillpoint/unwind.hpp>

#include <numbers>

namespace stillpoint::inspect {
namespace {

using namespace gc;

constexpr std::size_t kMaxFrames = 64;
constexpr std::uint32_t kLongestGap = INT32_MAX;

std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// -ln(x) for x in (0, 1], to six digits. The library links no libm.
double minus_log(double x) {
  double halvings = 0;
  while (x < 0.5) {
    x *= 2;
    ++halvings;
  }
  const double z = (1 - x) / (1 + x);
  const double square = z * z;
  double series = 0;
  for (int odd = 11; odd > 0; odd -= 2) series = series * square + 1.0 / odd;
  return halvings * std::numbers::ln2 + 2 * z * series;
}

bool is_empty(const Cursor& cursor) { return cursor.next == cursor.end && cursor.list == 0; }

// As Collector::refill, but the cursor and its reserve are used up first.
bool replenish(ThreadCache& cache, KindId kind, std::size_t size_class) {
  const bool empty = is_empty(cache.cursor(kind, size_class));
  if (empty && is_empty(cache.reserve(kind, size_class).cursor)) {
    return collector.refill(cache, kind, size_class);
  }
  cache.thread().enter_critical();
  if (empty) cache.draw_on_reserve(kind, size_class);
  return true;
}

}  // namespace

// NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): see near_.
Sampler::Sampler(std::size_t interval)
    : interval_(interval), seed_(scramble(monotonic_time().count())) {
  collector.caches().keep_reserves();
}

// How many allocations of this size go by before one is sampled: a geometric variable.
std::uint32_t Sampler::draw_gap(std::size_t bytes) {
  if (bytes >= interval_) return 0;
  const std::uint64_t draw = draws_.fetch_add(1, std::memory_order_relaxed);
  const double uniform =
      static_cast<double>((scramble(seed_ + draw * 0x9e3779b97f4a7c15) >> 11) + 1) * 0x1p-53;
  const double chance = static_cast<double>(bytes) / static_cast<double>(interval_);
  const double gap = minus_log(uniform) / minus_log(1 - chance);
  return gap < kLongestGap ? static_cast<std::uint32_t>(gap) : kLongestGap;
}

// A countdown is 1 when the next slot is the sampled one, and 0 before its first draw.
void Sampler::wind(std::uint32_t& countdown, std::size_t bytes) {
  if (countdown == 0) countdown = draw_gap(bytes) + 1;
}

// True if the next slot is to be sampled. Either way, the countdown then allows for that slot.
bool Sampler::is_due(std::uint32_t& countdown, std::size_t bytes) {
  wind(countdown, bytes);
  if (countdown != 1) return false;
  countdown += draw_gap(bytes) + 1;
  return true;
}

void* Sampler::allocate(ThreadCache& cache, std::size_t bytes, KindId kind) {
  if (bytes > kMaxSmallBytes) return allocate_large(bytes, kind, 0);
  const std::size_t size_class = class_for(bytes);
  if (void* object = cache.take(kind, size_class)) return object;
  if (!replenish(cache, kind, size_class)) return nullptr;
  bytes = kSizeClasses[size_class].bytes;
  std::uint32_t& countdown = cache.reserve(kind, size_class).countdown;
  const bool due = is_due(countdown, bytes);
  countdown -= cache.ration(kind, size_class, countdown - 1);
  void* object = cache.take(kind, size_class);
  cache.thread().leave_critical();
  if (due) record(address_of(object), bytes);
  return object;
}

void* Sampler::allocate_large(std::size_t bytes, KindId kind, std::size_t overwritten) {
  void* object = collector.allocate_large(bytes, kind, overwritten);
  if (object != nullptr && draw_gap(bytes) == 0) record(address_of(object), bytes);
  return object;
}

// A list is used up later than it is taken, so lists have a countdown of their own. With a common
// one, the samples would fall to whoever takes single slots in the meantime.
bool Sampler::allocate_list(ThreadCache& cache, std::size_t bytes, KindId kind, void** list) {
  const std::size_t size_class = class_for(bytes);
  const std::uint32_t rationed = cache.slots_at_hand(kind, size_class);
  if (!replenish(cache, kind, size_class)) return false;
  bytes = kSizeClasses[size_class].bytes;
  Reserve& reserve = cache.reserve(kind, size_class);
  const bool due = is_due(reserve.list_countdown, bytes);
  const std::uint32_t before = cache.slots_at_hand(kind, size_class);
  *list = pointer_to(cache.take_list(kind, size_class, reserve.list_countdown - 1));
  reserve.list_countdown -= before - cache.slots_at_hand(kind, size_class);

  wind(reserve.countdown, bytes);
  reserve.countdown += rationed;
  reserve.countdown -= cache.ration(kind, size_class, reserve.countdown - 1);
  cache.thread().leave_critical();
  if (due) record(address_of(*list), bytes);
  return true;
}

bool Sampler::extend(const Object& object, std::size_t bytes) {
  if (!collector.extend(object, bytes)) return false;
  if (draw_gap(bytes - object.bytes) == 0) record(object.start, bytes - object.bytes);
  return true;
}

void Sampler::free(ThreadCache& cache, const Object& object) {
  if (load_relaxed(samples_near(object.start)) != 0) {
    const HeapLock lock;
    if (samples_.erase(object.start)) count_near(object.start, -1);
  }
  if (object.bytes > kMaxSmallBytes) return collector.free(cache, object);
  Cursor& cursor = cache.cursor(object.kind, class_for(object.bytes));
  Cursor& reserve = cache.reserve_for(cursor).cursor;
  if (cursor.list == object.start || reserve.list == object.start) return;  // Freed twice in a row.
  collector.free_to(cache, ration_one(cache, cursor) ? cursor : reserve, object);
}

void Sampler::count_near(Address object, int change) {
  std::uint8_t& count = samples_near(object);
  if (count != UINT8_MAX) store_relaxed(count, static_cast<std::uint8_t>(count + change));
}

std::optional<std::uint32_t> Sampler::site_of(std::span<const Address> stack) {
  std::uint64_t mixed = 0;
  for (const Address ip : stack) mixed = scramble(mixed + ip);
  Address hash = static_cast<Address>(mixed) | 1;
  for (; const std::uint32_t* known = site_by_hash_.find(hash); hash += 2) {
    if (std::ranges::equal(frames_of(sites_[*known]), stack, {}, &Frame::ip)) return *known;
  }
  const auto index = static_cast<std::uint32_t>(sites_.size());
  if (!frames_.reserve(frames_.size() + stack.size()) || !site_by_hash_.reserve_one() ||
      !sites_.push_back({frames_.size(), stack.size(), 0, 0})) {
    return std::nullopt;
  }
  for (const Address ip : stack) static_cast<void>(frames_.push_back({ip, places.of_code(ip - 1)}));
  static_cast<void>(site_by_hash_.insert(hash, index));
  return index;
}

// An object that grows in place may be sampled again, and then belongs to the later site.
SP_NOINLINE void Sampler::record(Address object, std::size_t bytes) {
  std::array<Address, kMaxFrames> stack;
  const std::size_t depth = backtrace(stack);
  const std::size_t weight = std::max(bytes, interval_);
  const void* root = pointer_to(object);  // Waiting for the lock may let a collection by.
  {
    const HeapLock lock;
    if (const std::optional<std::uint32_t> site = site_of(std::span(stack).first(depth))) {
      sites_[*site].objects += static_cast<double>(weight) / static_cast<double>(bytes);
      sites_[*site].bytes += weight;
      const std::optional<Sample> earlier = samples_.erase(object);
      const bool kept = samples_.insert(object, {*site, weight + (earlier ? earlier->bytes : 0)});
      count_near(object, (kept ? 1 : 0) - (earlier ? 1 : 0));
    }
  }
  SP_KEEP(root);
}

void Sampler::forget_dead(Scope scope) {
  samples_.sweep(scope, [&](Address object, const Sample&) {
    const bool dead = collector.heap().space().is_unreached(object);
    if (dead) count_near(object, -1);
    return !dead;
  });
}

}  // namespace stillpoint::inspect
