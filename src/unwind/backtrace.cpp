// An address-only walk follows three registers through cached rules, and turns to the engine for
// any frame that needs more. In the rare case that a later rule wants a register it had dropped,
// it starts again with all of them.
#include "unwind/backtrace.hpp"

namespace stillpoint {
namespace {

static_assert(cpu::kPreserved[0] == cpu::kFramePointer);

struct Output {
  Address* next;
  Address* end;

  explicit Output(std::span<Address> addresses)
      : next(addresses.data()), end(next + addresses.size()) {}
  bool full() const { return next == end; }
};

// What a run of cached steps may rely on.
struct Bounds {
  Bounds(AddressRange window, const Transition* record, Owner first, Owner second)
      : lowest_sp(window.begin + cpu::kScratchBelowSp),
        limit(record == nullptr                     ? window.end
              : window.contains(address_of(record)) ? address_of(record)
                                                    : 0),
        owner(first),
        other_owner(second) {}

  Address lowest_sp;
  Address limit;  // Readable up to here, with no transition record below.
  Owner owner;
  Owner other_owner;
};

// Takes every step that needs only the cache. True if the walk is over.
SP_NOINLINE bool run_cached(Cursor& cursor, const Bounds& bounds, Output& output) {
  const RuleCache* cache = RuleCache::get();
  const Address limit = bounds.limit;
  const Owner owner = bounds.owner;
  Address after = cursor.after;
  Address sp = cursor.sp;
  if (cache == nullptr || sp > limit || sp < bounds.lowest_sp || output.full()) return false;

  Address fp_at = address_of(&cursor.fp);
  Address* next = output.next;
  CompactRule rule;
  const auto accept = [&](Owner its) {
    return SP_EXPECT(its == owner, true) || its == bounds.other_owner;
  };
  while (cache->find(after, rule, accept)) {
    Address base = sp;
    if (rule.layout.form != Form::kFromSp) [[unlikely]] {
      if (rule.layout.form == Form::kOutermost) return output.next = next, true;
      base = load_unchecked(fp_at);
      if (rule.layout.form != Form::kFromFp || base < sp || base > limit) break;
    }
    const Address cfa = rule.cfa(base);
    if (cfa + cpu::kLinkageBytes > limit) break;
    if (sizeof cfa <= sizeof rule.return_offset && cfa < base) break;
    const Address return_at = base + rule.return_offset;
    after = cpu::code_address(load_unchecked(return_at));
    if (after == 0) return output.next = next, true;
    *next++ = after;
    if (next == output.end) return output.next = next, true;
    const Address fp_slot = rule.layout.slot[0];
    fp_at = fp_slot != 0 ? return_at - fp_slot * sizeof(Address) : fp_at;
    sp = cfa;
    // The far end of a deep stack has left the nearest cache.
    SP_PREFETCH(pointer_to(sp + 16 * cpu::kCacheLineBytes));
    SP_PREFETCH(pointer_to(sp + 17 * cpu::kCacheLineBytes));
    SP_PREFETCH(pointer_to(sp + 18 * cpu::kCacheLineBytes));
  }
  output.next = next;
  cursor = {after, sp, load_unchecked(fp_at)};
  return false;
}

// The unwinder stands at a frame whose address has been dealt with.
void run_mixed(Unwinder& unwinder, Output& output) {
  while (!output.full()) {
    unwinder.arrive();
    if (!unwinder.leave()) return;
    *output.next++ = unwinder.frame().ip();

    Cursor cursor;
    if (!unwinder.get_cursor(cursor)) continue;
    const Address* const before = output.next;
    const Bounds bounds(unwinder.memory().window(), unwinder.frame().outer_transitions(),
                        unwinder.finder().permanent(), unwinder.finder().recent());
    if (run_cached(cursor, bounds, output)) return;
    if (output.next != before) unwinder.set_cursor(cursor);
  }
}

// Leaves out the frames that lie at or below `skip_to`, if that is not zero.
std::size_t run_in_full(const Context& context, const Thread* thread, Address skip_to,
                        std::span<Address> addresses) {
  Output output(addresses);
  for (StackWalker walker(context, thread); !output.full() && walker.next();) {
    if (skip_to != 0 && walker.frame().sp() <= skip_to) continue;
    skip_to = 0;
    *output.next++ = walker.frame().ip();
  }
  return output.next - addresses.data();
}

SP_NOINLINE std::size_t finish_trace(const Cursor& start, const Cursor& reached,
                                     std::span<Address> addresses, Output output) {
  Unwinder unwinder(start);
  unwinder.set_cursor(reached);
  run_mixed(unwinder, output);
  if (!unwinder.missed_register()) return output.next - addresses.data();
  Context here;
  here.capture();
  return run_in_full(here, Thread::current(), start.sp, addresses);
}

}  // namespace

SP_NOINLINE std::size_t trace_callers(const Cursor& start, std::span<Address> addresses) {
  const Thread* self = Thread::current();
  StackMemory memory(self);
  memory.trust_live(start.sp);
  const Owner owner = RuleFinder::permanent_owner();
  const Bounds bounds(memory.window(), self != nullptr ? newest_transition(*self) : nullptr, owner,
                      owner);
  // Member by member, since one wide load would wait for the narrow stores that made `start`.
  Cursor cursor{opaque(start.after), opaque(start.sp), start.fp};
  Output output(addresses);
  if (run_cached(cursor, bounds, output)) return output.next - addresses.data();
  return finish_trace(start, cursor, addresses, output);
}

SP_NOINLINE std::size_t backtrace(std::span<Address> addresses) {
  return trace_from_caller(addresses);
}

std::size_t backtrace(const Context& context, const Thread* thread, std::span<Address> addresses) {
  Output output(addresses);
  if (output.full()) return 0;
  *output.next++ = context.ip();
  Unwinder unwinder(context, thread);
  run_mixed(unwinder, output);
  if (unwinder.missed_register()) return run_in_full(context, thread, 0, addresses);
  return output.next - addresses.data();
}

}  // namespace stillpoint
