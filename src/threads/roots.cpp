// A thread's roots
//
// The stack pointer is usually in the thread's own stack, and then the live part is plain. When
// it is anywhere else, two questions are open: how far the stack that it is on reaches, and how
// much of the thread's own stack is live. Each is answered by the best witness there is, and in
// the last resort by scanning too much.

#include "threads/roots.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>

#include "os/outside_control.hpp"
#include "os/thread_memory.hpp"
#include "threads/fiber_table.hpp"
#include "threads/launches.hpp"
#include "threads/registry.hpp"
#include "threads/unknown_stacks.hpp"

namespace stillpoint {
namespace {

// A base further than this from the stack pointer belongs to some other stack.
constexpr std::size_t kDeepestFiber = std::size_t{1} << 30;

class ThreadScanner {
 public:
  ThreadScanner(ThreadRecord& thread, const RootVisitor& visitor, UnknownStacks& unknown)
      : thread_(thread), visitor_(visitor), unknown_(unknown), own_(thread.stack()) {}

  void scan() {
    if (&thread_ == Thread::current()) thread_.note_own_stacks(os::alternate_stack_in_use());
    const Context& context = thread_.still_context();
    visit(AddressRange::of(context.registers, sizeof context.registers));
    visit(context.vector_state);
    for (const Region* region = thread_.region; region != nullptr; region = region->outer) {
      if (&region->entry == &context) continue;
      visit(AddressRange::of(region->entry.registers, sizeof context.registers));
    }
    const os::StackReport report = os::report_stack(thread_.native_handle());
    const bool on_system_fiber = !report.bounds.empty() && report.bounds.end != own_.end;
    if (report.context_is_stale || (on_system_fiber && !report.bounds.contains(context.sp()))) {
      visit(os::committed_part(report.bounds));
    }
    scan_stacks(context.sp(), context.stack_top(),
                on_system_fiber ? report.bounds : AddressRange{});
    os::visit_static_thread_locals(thread_.native_handle(), scanned_own_, visitor_.visit);
  }

 private:
  void scan_stacks(Address sp, Address top, AddressRange system_fiber) {
    const AddressRange alternate = thread_.alternate_in_use.contains(sp)
                                       ? thread_.alternate_in_use
                                       : thread_.declared_alternate;
    if (alternate.contains(sp)) {
      visit_frames(alternate.intersection({top, alternate.end}));
      os::visit_stack_pointer_before(alternate, sp, [this](Address before) {
        if (before != 0 && !is_on_own_stack(before) && !scan_registered_fiber(before, 0)) {
          scan_unknown_stack(before, before - cpu::kRedZoneBytes);
        }
      });
      scan_own_stack(whole_own_stack());
    } else if (scan_registered_fiber(sp, top)) {
      scan_own_stack(own_stack_left_behind());
    } else if (system_fiber.contains(sp)) {
      visit_frames({top, system_fiber.end});
      scan_own_stack(own_stack_left_behind());
    } else if (is_on_own_stack(sp)) {
      const AddressRange live = os::committed_part(own_.intersection({top, own_.end}));
      scan_own_stack(os::holds_carved_stack(live) ? whole_own_stack() : live);
    } else if (is_plausible_base(sp, top)) {
      visit_frames({top, thread_.stack_base()});
    } else {
      scan_unknown_stack(sp, top);
      scan_own_stack(own_stack_left_behind());
    }
  }

  // Asks the system only when a growing stack is deeper than it has been seen before.
  bool is_on_own_stack(Address sp) {
    if (!own_.contains(sp)) return false;
    if (sp >= thread_.known_mapped_from) return true;
    if (!os::is_mapped({sp, own_.end})) return false;
    thread_.known_mapped_from = align_down(sp, page_size());
    return true;
  }

  bool is_plausible_base(Address sp, Address top) const {
    const Address base = thread_.stack_base();
    return sp < base && base - sp <= kDeepestFiber && !own_.contains(base - 1) &&
           os::is_readable({top, base});
  }

  // As far down as it can be read: a program may keep guard pages of its own within the bounds.
  AddressRange whole_own_stack() const {
    const Address limit = thread_.stack_grows ? lowest_mapped_address() : own_.begin;
    const std::size_t step = page_size();
    Address begin = align_down(own_.end, step);
    while (begin > limit && os::is_readable({begin - step, begin})) begin -= step;
    return {std::max(begin, limit), own_.end};
  }

  // By doubling, then halving.
  Address lowest_mapped_address() const {
    Address begin = own_.end;
    const auto extend_by = [&](std::size_t bytes) {
      const bool mapped = bytes < begin && os::is_mapped({begin - bytes, begin});
      if (mapped) begin -= bytes;
      return mapped;
    };
    std::size_t step = page_size();
    while (extend_by(step)) step *= 2;
    while ((step /= 2) >= page_size()) extend_by(step);
    return begin;
  }

  AddressRange own_stack_left_behind() {
    const Address parked_at = thread_.own_fiber().parked_at();
    return own_.contains(parked_at) ? AddressRange{parked_at, own_.end} : whole_own_stack();
  }

  void scan_own_stack(AddressRange frames) {
    visit_frames(frames);
    scanned_own_ = frames;
  }

  bool scan_registered_fiber(Address sp, Address top) {
    const AddressRange stack = fibers().claim_running(sp);
    if (!stack.empty()) visit_frames(os::committed_part(stack.intersection({top, stack.end})));
    return !stack.empty();
  }

  void scan_unknown_stack(Address sp, Address top) {
    const AddressRange block = visitor_.enclosing_block(sp);
    if (!block.empty()) return visit_frames(block.intersection({top, block.end}));
    // Words that were visited for another thread have not led to this one's fake frames.
    if (thread_.fake_stack != nullptr) unknown_ = {};
    unknown_.scan(sp, top, [this](AddressRange words) { visit(words); });
  }

  // Leaves out the frames between each blocking region's entry and the active region inside it.
  void visit_frames(AddressRange frames) {
    for (const Region* region = thread_.region; region != nullptr; region = region->outer) {
      const AddressRange gap{region->active_at, region->entry.sp()};
      if (gap.empty() || !frames.contains(gap)) continue;
      visit({frames.begin, gap.begin});
      frames.begin = gap.end;
    }
    visit(frames);
  }

  void visit(AddressRange words) {
    words = words.whole_words();
    if (words.empty()) return;
    visitor_.visit(words);
    if (thread_.fake_stack != nullptr) {
      os::visit_fake_frames(thread_.fake_stack, words, visitor_.visit);
    }
  }

  ThreadRecord& thread_;
  const RootVisitor& visitor_;
  UnknownStacks& unknown_;
  const AddressRange own_;
  AddressRange scanned_own_;
};

}  // namespace

void visit_thread_roots(ThreadRecord& thread, const RootVisitor& visitor) {
  UnknownStacks unknown;
  ThreadScanner(thread, visitor, unknown).scan();
}

void visit_all_roots(const RootVisitor& visitor) {
  fibers().forget_claims();
  UnknownStacks unknown;
  registry::attached().for_each(
      [&](ThreadRecord& thread) { ThreadScanner(thread, visitor, unknown).scan(); });
  fibers().visit_unclaimed(visitor.visit);
  os::for_each_dynamic_tls([&](const os::DynamicTls& module) {
    registry::attached().for_each([&](const ThreadRecord& thread) {
      os::visit_dynamic_thread_locals(thread.native_handle(), module, visitor.visit);
    });
  });
  visit_launch_roots(visitor.visit);
}

}  // namespace stillpoint
