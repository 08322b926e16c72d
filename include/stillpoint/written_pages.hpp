// The system's record of which pages were written: a write barrier that needs no help from the
// code that writes, and that system calls pass through.
//
// A page that has been written counts as such until it is protected, and again from its next
// write. Others may count too. The record may be lost at any moment: in a child process, or when
// the program closes descriptors that it does not own. A call then returns false, and the caller
// must take every page as written.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstdint>

namespace stillpoint {

// For one thread at a time. No call allocates or takes a lock, so all suit a stopped world.
// Ranges are whole pages.
class WrittenPages {
 public:
  using Visitor = FunctionRef<void(AddressRange)>;

  // Before map_pages_at is used in `range`, since Windows keeps a record only of pages that were
  // made for it.
  STILLPOINT_API static void prepare(AddressRange range, bool even_in_sandbox);
  // Starts afresh, watching nothing. Returns null, or why the system keeps no record. A sandbox
  // may kill a process for asking, so inside one it asks only if told to.
  STILLPOINT_API const char* open(bool even_in_sandbox);
  STILLPOINT_API void close();
  // Whether the record is still there. Ask before each group of the calls below.
  STILLPOINT_API bool is_intact();

  // Adds private anonymous memory to the record.
  [[nodiscard]] STILLPOINT_API bool watch(AddressRange range);

  // Reports the written parts of `range` in address order.
  [[nodiscard]] STILLPOINT_API bool find_written(AddressRange range, Visitor visit);
  // The same, and protects them in the same step, so that no write goes unseen.
  [[nodiscard]] STILLPOINT_API bool take_written(AddressRange range, Visitor visit);
  [[nodiscard]] STILLPOINT_API bool protect(AddressRange range);
  // Spares the first write to each page its fault.
  STILLPOINT_API void unprotect(AddressRange range);

 private:
  // A descriptor, and how to tell that it is still the file we opened.
  struct Handle {
    int number = -1;
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
  };

  static bool adopt(long opened, Handle& handle);
  static bool is_ours(const Handle& handle);
  bool scan(AddressRange range, bool protects, const Visitor* visit);

  Handle faults_;
  Handle page_map_;
  std::uint32_t process_ = 0;
  bool even_in_sandbox_ = false;
};

}  // namespace stillpoint
