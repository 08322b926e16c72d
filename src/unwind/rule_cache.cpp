#include "unwind/rule_cache.hpp"

#include <stillpoint/memory.hpp>

#include <cerrno>

namespace stillpoint {
namespace {

// Touching the table's pages costs about as much as this many frames read from their tables. A
// process that walks a stack once, to report a crash say, never pays for it.
constexpr unsigned kMissesBeforeCaching = 512;
constinit std::atomic<unsigned> misses{0};

}  // namespace

constinit std::atomic<RuleCache*> RuleCache::instance_{nullptr};

// One caller in every kMissesBeforeCaching tries, so that a failure is not final.
RuleCache* RuleCache::create() {
  if ((misses.fetch_add(1, std::memory_order_relaxed) + 1) % kMissesBeforeCaching != 0) {
    return nullptr;
  }
  const int saved_errno = errno;
  auto* made = static_cast<RuleCache*>(map_pages(sizeof(RuleCache)));
  errno = saved_errno;
  if (made == nullptr) return nullptr;

  // A page that is read before it is written faults twice.
  for (std::size_t line = 0; line < kLines; line += page_size() / sizeof(Line)) {
    made->lines_[line].key.store(0, std::memory_order_relaxed);
  }
  RuleCache* existing = nullptr;
  if (instance_.compare_exchange_strong(existing, made)) return made;
  unmap_pages(made, sizeof(RuleCache));
  return existing;
}

void RuleCache::remember(Address after, CompactRule rule, Owner owner) {
  RuleCache* cache = get();
  if (cache == nullptr) cache = create();
  if (cache == nullptr) return;

  Line& first = cache->line_at(first_choice(after));
  Line& second = cache->line_at(second_choice(after));
  const Address first_key = first.key.load(std::memory_order_relaxed);
  const Address second_key = second.key.load(std::memory_order_relaxed);
  // With both taken they are overwritten by turns, so that keys which contend settle apart.
  const std::uint32_t writes = first.sequence.load(std::memory_order_relaxed) / 2 +
                               second.sequence.load(std::memory_order_relaxed) / 2;
  const bool use_first = first_key == after || first_key == 0 ||
                         (second_key != after && second_key != 0 && writes % 2 == 0);
  (use_first ? first : second).try_write(after, rule, owner);
}

void RuleCache::Line::try_write(Address after, CompactRule rule, Owner its_owner) {
  std::uint32_t count = sequence.load(std::memory_order_relaxed) & ~1U;
  if (!sequence.compare_exchange_strong(count, count + 1, std::memory_order_acquire)) return;
  return_offset.store(rule.return_offset, std::memory_order_release);
  key.store(after, std::memory_order_release);
  owner.store(its_owner, std::memory_order_release);
  const auto words = std::bit_cast<LayoutWords>(rule.layout);
  for (std::size_t i = 0; i < kLayoutWords; ++i) {
    layout[i].store(words.word[i], std::memory_order_release);
  }
  sequence.store(count + 2, std::memory_order_release);
}

}  // namespace stillpoint
