// Another thread's thread-local variables and thread-specific values, under glibc.

#include "os/linux/careful_read.hpp"
#include "os/linux/cpu_glue.hpp"
#include "os/linux/glibc/internals.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint::os {
namespace {

// An entry of the dynamic thread vector is the address of a module's block and one more word.
// Entry -1 holds the number of modules.
constexpr std::size_t kDtvEntryBytes = 2 * sizeof(Address);
constexpr Address kUnallocated = ~Address{0};

}  // namespace

void visit_static_thread_locals(NativeHandle thread, AddressRange scanned, RangeVisitor visit) {
  const AddressRange fixed = glibc::static_tls_of(thread);
  if (!scanned.contains(fixed)) visit(fixed);

  // The first block of keys is in the descriptor. The others are freed only after the detach.
  const AddressRange table = glibc::key_blocks_of(thread);
  for (Address entry = table.begin; entry < table.end; entry += sizeof(Address)) {
    const Address block = cpu::racy_word_at(entry);
    if (block != 0 && !fixed.contains(block)) visit({block, block + glibc::key_block_bytes()});
  }
}

// The thread may have been stopped while it was moving its vector, and an entry may be left over
// from an unloaded module, so nothing here is read directly.
void visit_dynamic_thread_locals(NativeHandle thread, const DynamicTls& module,
                                 RangeVisitor visit) {
  const Address vector = cpu::racy_word_at(dtv_slot_of(thread));
  if (module.module_id > try_read(vector - kDtvEntryBytes).value_or(0)) return;
  const Address block = try_read(vector + module.module_id * kDtvEntryBytes).value_or(0);
  if (block != 0 && block != kUnallocated) visit_copy({block, block + module.bytes}, visit);
}

}  // namespace stillpoint::os
