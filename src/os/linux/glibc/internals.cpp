// The symbols have the version GLIBC_PRIVATE. Linking to one would tie a package to one build of
// glibc, and dlsym takes the loader's lock, so they are looked up in glibc's own tables.
#include "os/linux/glibc/internals.hpp"

#include <gnu/libc-version.h>

#include <atomic>
#include <cstdint>

#include "base/check.hpp"
#include "os/linux/cpu_glue.hpp"
#include "os/linux/libc.hpp"

namespace stillpoint::os::glibc {
namespace {

// Threads that race to learn a value all learn the same.
Address remembered(std::atomic<Address>& value, auto learn) {
  if (value.load(std::memory_order_relaxed) == 0) value.store(learn(), std::memory_order_relaxed);
  return value.load(std::memory_order_relaxed);
}

Address export_of(Address within_module, const char* name) {
  const std::optional module = libc::find_module(within_module);
  const Address address =
      module ? ElfImage{module->entry->l_addr, module->headers}.find_export(name) : 0;
  SP_CHECK(address != 0, "glibc ", gnu_get_libc_version(), " does not export ", name,
           ", so the roots of threads cannot be found");
  return address;
}

// The version string is sure to lie in libc itself. A function's address may be a wrapper's.
template <typename T>
const T& libc_export(const char* name) {
  return *pointer_to<const T>(export_of(address_of(gnu_get_libc_version()), name));
}

struct ThreadDbField {
  std::uint32_t bits;
  std::uint32_t count;
  std::uint32_t offset;
};

std::size_t descriptor_bytes() {
  static constinit std::atomic<Address> bytes{0};
  return remembered(bytes, [] { return libc_export<std::uint32_t>("_thread_db_sizeof_pthread"); });
}

std::size_t static_tls_bytes() {
  static constinit std::atomic<Address> bytes{0};
  return remembered(bytes, [] {
    using Query = void (*)(std::size_t* size, std::size_t* alignment);
    std::size_t size = 0;
    std::size_t alignment = 0;
    reinterpret_cast<Query>(export_of(loader_state(), "_dl_get_tls_static_info"))(&size,
                                                                                  &alignment);
    return size;
  });
}

}  // namespace

Address loader_state() { return libc_export<Address>("__nptl_rtld_global"); }

AddressRange static_tls_of(NativeHandle thread) {
  return static_tls_around(thread, descriptor_bytes(), static_tls_bytes());
}

AddressRange key_blocks_of(NativeHandle thread) {
  static constinit std::atomic<Address> description{0};
  const auto& field = *pointer_to<const ThreadDbField>(remembered(description, [] {
    return address_of(&libc_export<ThreadDbField>("_thread_db_pthread_specific"));
  }));
  return AddressRange::of(pointer_to(thread + field.offset), field.bits / 8 * field.count);
}

std::size_t key_block_bytes() {
  static constinit std::atomic<Address> bytes{0};
  return remembered(bytes, [] {
    return libc_export<std::uint32_t>("_thread_db_sizeof_pthread_key_data_level2");
  });
}

}  // namespace stillpoint::os::glibc
