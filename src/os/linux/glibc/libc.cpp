#include "os/linux/libc.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>

#include <cstring>

#include "os/linux/glibc/internals.hpp"
#include "os/threads.hpp"

extern "C" {
extern void* __libc_stack_end;
int __sigaction(int, const struct sigaction*, struct sigaction*);
// The first form of cleanup handler, which glibc still exports and no longer declares. Its longjmp
// runs those of the frames that it leaves.
void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*routine)(void*), void* argument);
void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int execute);
}

namespace stillpoint::os {

void arm(FrameGuard& guard, void (*on_left)(void*), void* argument) {
  static_assert(sizeof guard >= sizeof(_pthread_cleanup_buffer));
  _pthread_cleanup_push(reinterpret_cast<_pthread_cleanup_buffer*>(&guard), on_left, argument);
}

void disarm(FrameGuard& guard) {
  _pthread_cleanup_pop(reinterpret_cast<_pthread_cleanup_buffer*>(&guard), /*execute=*/0);
}

namespace libc {
namespace {

// A library's first page holds its ELF header. The executable's range may start at any of its
// segments, but the kernel says where its headers are.
ProgramHeaders find_headers(const link_map& module, AddressRange range) {
  if (is_executable(module)) {
    return {pointer_to<const ProgramHeader>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  const auto& file = *pointer_to<const ElfW(Ehdr)>(range.begin);
  if (range.size() < sizeof file || std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0) return {};
  const AddressRange headers = AddressRange::of(pointer_to(range.begin + file.e_phoff),
                                                file.e_phnum * sizeof(ProgramHeader));
  if (headers.empty() || !range.contains(headers)) return {};
  return {pointer_to<const ProgramHeader>(headers.begin), file.e_phnum};
}

}  // namespace

void prepare(pthread_key_t) {}

bool is_single_threaded() { return __libc_single_threaded != 0; }

Address main_stack_end() { return address_of(__libc_stack_end); }

AddressRange created_stack(bool may_allocate) {
  // glibc calls malloc here, and a program's malloc may be the collector, which attaches its
  // caller.
  static constinit thread_local volatile bool asking = false;
  if (!may_allocate || asking) return {};
  asking = true;
  const AddressRange stack = reported_stack();
  asking = false;
  return stack.contains(created_stack_end()) ? stack : AddressRange{};
}

// The descriptor of every thread but the first lies at the cold end of its stack.
Address created_stack_end() { return pthread_self(); }

std::size_t stack_overhead() { return glibc::static_tls_of(pthread_self()).size(); }

constinit const int kSetIdSignal = kLastingSignal;

void install_lasting_handler() {}  // glibc did so as it created the second thread.

int unwrapped_sigaction(int signal, const struct sigaction* action, struct sigaction* previous) {
  return __sigaction(signal, action, previous);
}

std::optional<Module> find_module(Address address) {
  dl_find_object found;
  if (_dl_find_object(pointer_to(address), &found) != 0) return std::nullopt;
  const AddressRange range{address_of(found.dlfo_map_start), address_of(found.dlfo_map_end)};
  return Module{found.dlfo_link_map, range, find_headers(*found.dlfo_link_map, range)};
}

bool is_executable(const link_map& module) { return &module == _r_debug.r_map; }

// The loader lists modules in the order it loaded them, and only ever appends. Whatever stands
// before its own entry came with the program, so that part of the list needs no lock.
bool is_permanent(const link_map& module) {
  for (const link_map* entry = _r_debug.r_map; entry != nullptr; entry = entry->l_next) {
    if (entry == &module) return true;
    if (entry->l_addr == _r_debug.r_ldbase) break;
  }
  return false;
}

}  // namespace libc
}  // namespace stillpoint::os
