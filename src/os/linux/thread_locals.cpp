// Another thread's thread-local variables and thread-specific values, under glibc
//
// No public call finds them. The sizes and offsets come from the constants that glibc exports for
// debuggers, and from the call that it exports for the sanitizers. They are bound when the
// library loads, because dlsym would take the loader's lock.

#include "os/linux/thread_locals.hpp"

#include <cstdint>
#include <optional>

#include "os/linux/cpu_glue.hpp"
#include "os/thread_memory.hpp"

extern "C" {
struct ThreadDbField {
  std::uint32_t bits;
  std::uint32_t count;
  std::uint32_t offset;
};
extern const std::uint32_t _thread_db_sizeof_pthread;
extern const std::uint32_t _thread_db_sizeof_pthread_key_data_level2;
extern const ThreadDbField _thread_db_pthread_specific;
void _dl_get_tls_static_info(std::size_t* bytes, std::size_t* alignment);
}

namespace stillpoint::os {
namespace {

// An entry of the dynamic thread vector is the address of a module's block and one more word.
// Entry -1 holds the number of modules.
constexpr std::size_t kDtvEntryBytes = 2 * sizeof(Address);
constexpr Address kUnallocated = ~Address{0};

std::optional<Address> try_read(Address address) {
  std::optional<Address> word;
  visit_copy({address, address + sizeof(Address)},
             [&](AddressRange copy) { word = *pointer_to<Address>(copy.begin); });
  return word;
}

// A thread in a blocking region may be writing these.
__attribute__((no_sanitize("address", "thread"))) Address peek(Address address) {
  return *pointer_to<const volatile Address>(address);
}

}  // namespace

AddressRange static_tls_of(NativeHandle thread) {
  std::size_t bytes;
  std::size_t alignment;
  _dl_get_tls_static_info(&bytes, &alignment);
  return static_tls_around(thread, _thread_db_sizeof_pthread, bytes);
}

void visit_static_thread_locals(NativeHandle thread, AddressRange scanned, RangeVisitor visit) {
  const AddressRange fixed = static_tls_of(thread);
  if (!scanned.contains(fixed)) visit(fixed);

  // The first block of keys is in the descriptor. The others are freed only after the detach.
  const ThreadDbField& blocks = _thread_db_pthread_specific;
  const Address table = thread + blocks.offset;
  for (std::size_t offset = 0; offset < blocks.bits / 8 * blocks.count; offset += sizeof(Address)) {
    const Address block = peek(table + offset);
    if (block != 0 && !fixed.contains(block)) {
      visit({block, block + _thread_db_sizeof_pthread_key_data_level2});
    }
  }
}

// The thread may have been stopped while it was moving its vector, and an entry may be left over
// from an unloaded module, so nothing here is read directly.
void visit_dynamic_thread_locals(NativeHandle thread, const DynamicTls& module,
                                 RangeVisitor visit) {
  const Address vector = peek(dtv_slot_of(thread));
  if (module.module_id > try_read(vector - kDtvEntryBytes).value_or(0)) return;
  const Address block = try_read(vector + module.module_id * kDtvEntryBytes).value_or(0);
  if (block != 0 && block != kUnallocated) visit_copy({block, block + module.bytes}, visit);
}

}  // namespace stillpoint::os
