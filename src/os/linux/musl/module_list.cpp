#include "os/linux/musl/module_list.hpp"

#include <stillpoint/memory.hpp>

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "base/check.hpp"
#include "os/linux/careful_read.hpp"

extern "C" r_debug* _dl_debug_addr;  // Exported for debuggers.

namespace stillpoint::os::musl {
namespace {

// How musl's record of a module begins. settle_modules checks this against dl_iterate_phdr.
struct Entry {
  link_map map;
  const ProgramHeader* headers;
  int header_count;
};

constexpr std::size_t kMaxCopiedHeaders = 32;
constexpr std::size_t kMaxCopiedPath = 256;

constinit std::atomic<const Entry*> last_settled{nullptr};

const Entry* first_entry() { return reinterpret_cast<const Entry*>(_dl_debug_addr->r_map); }

const Entry* next_of(const Entry* entry) {
  return pointer_to<const Entry>(cpu::racy_word_at(address_of(&entry->map.l_next)));
}

// The vDSO, if there is one, is the last of the modules that came with the program.
const Entry* last_initial_entry() {
  const Address vdso = getauxval(AT_SYSINFO_EHDR);
  const Entry* entry = first_entry();
  while (vdso != 0 && entry != nullptr && address_of(entry->headers) - vdso >= page_size()) {
    entry = next_of(entry);
  }
  return entry != nullptr ? entry : first_entry();
}

const Entry* settled_end() {
  const Entry* last = last_settled.load(std::memory_order_acquire);
  if (last != nullptr) return last;
  const Entry* initial = last_initial_entry();
  return last_settled.compare_exchange_strong(last, initial) ? initial : last;
}

ProgramHeaders headers_of(const Entry& entry) {
  return {entry.headers, static_cast<std::size_t>(entry.header_count)};
}

// Modules with thread-locals are numbered in the order of the list.
std::size_t take_tls_id(const ElfImage& image, std::size_t& count) {
  return std::ranges::count(image.headers, PT_TLS, &ProgramHeader::p_type) != 0 ? ++count : 0;
}

// Its buffers are kept off the stack of the usual walk, which may be a signal's.
[[gnu::noinline]] void visit_unsettled(const Entry* previous, const Entry* at,
                                       std::size_t tls_count,
                                       FunctionRef<bool(const ListedModule&)> visit) {
  while (at != nullptr) {
    const std::optional entry = try_read<Entry>(address_of(at));
    if (!entry || entry->map.l_prev != &previous->map) return;  // Freed, and used again.

    ProgramHeader headers[kMaxCopiedHeaders];
    const std::size_t count = std::min<std::size_t>(entry->header_count, std::size(headers));
    const std::size_t bytes = count * sizeof headers[0];
    if (copy_readable(AddressRange::of(entry->headers, bytes), headers) != bytes) return;
    const ElfImage image{entry->map.l_addr, {headers, count}};
    if (image.segment_of_type(PT_DYNAMIC).begin != address_of(entry->map.l_ld)) return;

    char path[kMaxCopiedPath + 1] = {};
    copy_readable(AddressRange::of(entry->map.l_name, kMaxCopiedPath), path);
    if (!visit({&at->map, path, image, headers_of(*entry), take_tls_id(image, tls_count), false})) {
      return;
    }
    previous = at;
    at = reinterpret_cast<const Entry*>(entry->map.l_next);
  }
}

}  // namespace

void for_each_module(FunctionRef<bool(const ListedModule&)> visit) {
  const Entry* const last = settled_end();
  std::size_t tls_count = 0;
  for (const Entry* entry = first_entry();; entry = next_of(entry)) {
    const ElfImage image{entry->map.l_addr, headers_of(*entry)};
    const char* path = entry == first_entry() ? "" : entry->map.l_name;
    if (!visit({&entry->map, path, image, image.headers, take_tls_id(image, tls_count), true})) {
      return;
    }
    if (entry == last) break;
  }
  if (const Entry* next = next_of(last)) visit_unsettled(last, next, tls_count, visit);
}

bool settle_modules() {
  if (next_of(settled_end()) == nullptr) return false;
  const Entry* last = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* erased) {
        const Entry*& entry = *static_cast<const Entry**>(erased);
        entry = entry == nullptr ? first_entry() : next_of(entry);
        SP_CHECK(entry->headers == module->dlpi_phdr && entry->header_count == module->dlpi_phnum,
                 "this musl lists its modules in an unknown way");
        return 0;
      },
      &last);
  last_settled.store(last, std::memory_order_release);
  return true;
}

bool is_libc(const ElfImage& module) {
  return !module.readable_segment_at(address_of(_dl_debug_addr)).empty();
}

Address libc_export(std::string_view name) {
  Address found = 0;
  for_each_module([&](const ListedModule& module) {
    if (!is_libc(module.image)) return true;
    found = module.image.find_export(name);
    return false;
  });
  SP_CHECK(found != 0, "musl does not export ", name);
  return found;
}

}  // namespace stillpoint::os::musl
