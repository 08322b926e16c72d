// Pinning the modules
//
// The loader's own lock will not do. It is held around every DllMain, which may wait for a thread
// that is about to collect, and no thread starts without it. So this keeps a list of its own from
// the loader's notifications. A module joins it, with no lock, before any of its code runs. It
// leaves before it is unmapped, and only that waits for whoever has the modules pinned.

#include <stillpoint/modules.hpp>
#include <stillpoint/sync.hpp>

#include "base/check.hpp"
#include "os/thread_local.hpp"
#include "os/thread_memory.hpp"
#include "os/threads.hpp"
#include "os/windows/module_list.hpp"
#include "os/windows/pe_image.hpp"
#include "os/windows/regions.hpp"
#include "os/windows/slot_pool.hpp"
#include "os/windows/thread_table.hpp"

namespace {

// As Microsoft documents it for both kinds of notification.
struct LoaderNotice {
  ULONG flags;
  const UNICODE_STRING* path;
  const UNICODE_STRING* name;
  void* base;
  ULONG bytes;
};
constexpr ULONG kModuleLoaded = 1;

}  // namespace

extern "C" NTSTATUS NTAPI LdrRegisterDllNotification(ULONG flags, void* callback, void* argument,
                                                     void** cookie);

namespace stillpoint {
namespace os {
namespace {

// Written only by the loader's callbacks, which run one at a time.
struct Entry {
  std::atomic<Address> base;  // Zero if the entry is free.
  std::size_t bytes;
  std::uint32_t load_number;
  char path[3 * MAX_PATH];
};

constinit SlotPool<Entry> entries;
constinit std::uint32_t load_count = 0;
constinit Mutex pin;
SP_THREAD_LOCAL ThreadLocal<bool> pinned_here;

Address executable_base() {
  return address_of(own_environment().process->Reserved3[1]);  // ImageBaseAddress
}

Entry* entry_at(Address base) {
  return entries.find([&](const Entry& entry) { return entry.base == base; });
}

void add(Address base, const UNICODE_STRING& path) {
  if (entry_at(base) != nullptr) return;
  Entry* entry = entries.claim([](const Entry& slot) { return slot.base == 0; });
  SP_CHECK(entry != nullptr, "no memory to list a module");
  entry->bytes = PeImage(base).range().size();
  entry->load_number = ++load_count;
  to_utf8(text_of(path), entry->path);
  entry->base = base;
}

void NTAPI on_notice(ULONG reason, const LoaderNotice* notice, void*) {
  if (reason == kModuleLoaded) return add(address_of(notice->base), *notice->path);
  if (process_is_exiting()) return;  // It stays mapped, and others may still use its objects.
  with_loader_locked([&] {
    if (Entry* entry = entry_at(address_of(notice->base))) entry->base = 0;
  });
}

void NTAPI follow_modules(void*, DWORD reason, void*) {
  if (reason != DLL_PROCESS_ATTACH) return;
  void* cookie = nullptr;
  SP_CHECK(NT_SUCCESS(
               LdrRegisterDllNotification(0, reinterpret_cast<void*>(on_notice), nullptr, &cookie)),
           "the loader refuses to tell of modules");
  LIST_ENTRY& head = own_environment().process->Ldr->InMemoryOrderModuleList;
  for (LIST_ENTRY* link = head.Flink; link != &head; link = link->Flink) {
    const auto* module = CONTAINING_RECORD(link, LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks);
    add(address_of(module->DllBase), module->FullDllName);
  }
}
SP_ON_LOADER_EVENTS(follow_modules);

// One whose loading failed early may have gone without a notice.
void for_each_mapped_module(FunctionRef<void(const ListedModule&)> visit) {
  for_each_module([&](const ListedModule& module) {
    const Region first(module.image.begin);
    if (first.type == MEM_IMAGE && first.allocation == module.image.begin && first.is_readable()) {
      visit(module);
    }
  });
}

void visit_tls_of(Address base, FunctionRef<void(const DynamicTls&)> visit) {
  const auto& place =
      PeImage(base).headers().OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_TLS];
  if (place.VirtualAddress == 0) return;
  const auto& tls = *pointer_to<const IMAGE_TLS_DIRECTORY>(base + place.VirtualAddress);
  const std::size_t bytes =
      tls.EndAddressOfRawData - tls.StartAddressOfRawData + tls.SizeOfZeroFill;
  if (bytes >= sizeof(Address)) visit({*pointer_to<const DWORD>(tls.AddressOfIndex), bytes});
}

}  // namespace

void for_each_module(FunctionRef<void(const ListedModule&)> visit) {
  entries.for_each([&](const Entry& entry) {
    const Address base = entry.base;
    if (base == 0) return;
    visit({{base, base + entry.bytes}, entry.path, base == executable_base(), entry.load_number});
  });
}

void with_loader_locked(FunctionRef<void()> body) {
  if (*pinned_here) return body();
  if (process_is_exiting()) pin.reset_after_fork();
  const ScopedLock lock(pin);
  *pinned_here = true;
  body();
  *pinned_here = false;
}

void for_each_dynamic_tls(FunctionRef<void(const DynamicTls&)> visit) {
  if (!*pinned_here) return;
  for_each_mapped_module([&](const ListedModule& module) {
    if (!module.is_executable) visit_tls_of(module.image.begin, visit);
  });
}

// The thread may be frozen while its sections are being made or freed.
void visit_dynamic_thread_locals(NativeHandle thread, const DynamicTls& module,
                                 RangeVisitor visit) {
  void* const* sections = notes_of(thread)->environment->thread_sections;
  if (sections == nullptr) return;
  void* const* place = sections + module.module_id;
  if (!is_readable(AddressRange::of(place, sizeof *place))) return;
  const AddressRange section = AddressRange::of(*place, module.bytes).whole_words();
  if (is_readable(section)) visit(section);
}

void visit_static_thread_locals(NativeHandle thread, AddressRange, RangeVisitor visit) {
  constexpr std::size_t kExpansionSlots = 1024;
  const TEB& block = *reinterpret_cast<const TEB*>(notes_of(thread)->environment);
  visit(AddressRange::of(block.TlsSlots, sizeof block.TlsSlots));
  const auto more = AddressRange::of(block.TlsExpansionSlots, kExpansionSlots * sizeof(void*));
  if (more.begin != 0 && is_readable(more)) visit(more);
  visit_tls_of(executable_base(),
               [&](const DynamicTls& tls) { visit_dynamic_thread_locals(thread, tls, visit); });
}

}  // namespace os

// A program may have changed the protection of any part.
void PinnedModules::for_each_data_segment(FunctionRef<void(const DataSegment&)> visit) const {
  os::for_each_mapped_module([&](const os::ListedModule& module) {
    for (const IMAGE_SECTION_HEADER& section : os::PeImage(module.image.begin).sections()) {
      if ((section.Characteristics & IMAGE_SCN_MEM_WRITE) == 0) continue;
      const Address begin = module.image.begin + section.VirtualAddress;
      AddressRange run{begin, begin + section.Misc.VirtualSize};
      const auto visit_up_to = [&](Address end) {
        if (end <= run.begin) return;
        visit({module.is_executable ? "" : module.path, {run.begin, end}, module.is_executable});
      };
      os::all_regions(run, [&](const os::Region& region) {
        if (region.is_readable()) return true;
        visit_up_to(region.range.begin);
        run.begin = region.range.end;
        return true;
      });
      visit_up_to(run.end);
    }
  });
}

}  // namespace stillpoint
