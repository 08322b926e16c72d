// Where a system keeps a thread's stacks and thread-local data.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/thread.hpp>

#include <cstddef>

namespace stillpoint::os {

using RangeVisitor = FunctionRef<void(AddressRange)>;

struct SystemStack {
  AddressRange bounds;  // Empty if memory ran out.
  bool is_main = false;
  // The stack is mapped as it deepens, so other mappings may lie within the bounds.
  bool grows = false;
};

// With `may_allocate` false it is fit for a signal handler, and the bounds may be wider.
SystemStack current_stack(bool may_allocate);

// The calling thread's signal stack if it is running on that, or else an empty range.
AddressRange alternate_stack_in_use();

// Visits where the thread was when a signal moved it to `alternate`, and perhaps where it was at
// earlier signals.
void visit_stack_pointer_before(AddressRange alternate, Address sp,
                                FunctionRef<void(Address)> visit);

// Whether `frames`, the live part of a stack, holds the first frame of a coroutine whose stack
// was carved out of this one. There may then be live frames below it too.
bool holds_carved_stack(AddressRange frames);

// None of these faults, or makes a stack grow, except that is_readable may do the latter.
bool is_mapped(AddressRange range);
bool is_readable(AddressRange range);
AddressRange mapping_around(Address address);

// Visits copies of as much of `range` as is readable, for memory that may vanish meanwhile.
void visit_copy(AddressRange range, RangeVisitor visit);

// For visit_copy, where the system will not do the copying. Even then the visitor must get a copy:
// the range may take in a buffer of the visitor's own, which moves as it grows.
AddressRange copy_words(AddressRange readable, Address* to);

// The thread-locals of the modules loaded at start-up, and the values of thread-specific keys.
// Leaves out what lies in `scanned`.
void visit_static_thread_locals(NativeHandle thread, AddressRange scanned, RangeVisitor visit);

// A module whose thread-locals are allocated when each thread first uses them.
struct DynamicTls {
  std::size_t module_id;
  std::size_t bytes;
};
// Visits nothing unless the caller has pinned the modules.
void for_each_dynamic_tls(FunctionRef<void(const DynamicTls&)> visit);
void visit_dynamic_thread_locals(NativeHandle thread, const DynamicTls& module, RangeVisitor visit);

// AddressSanitizer keeps locals in frames off the stack. Null when it is not doing so.
void* current_fake_stack();
// Visits the fake frames that `words` point into.
void visit_fake_frames(void* fake_stack, AddressRange words, RangeVisitor visit);

}  // namespace stillpoint::os
