// What differs between Linux's C libraries. The build chooses the folder that implements it, along
// with the pinning of modules, the thread-local roots and the frame guards.
#pragma once

#include <stillpoint/address.hpp>

#include <link.h>
#include <pthread.h>

#include <csignal>
#include <cstddef>
#include <optional>

#include "os/linux/elf_image.hpp"

namespace stillpoint::os::libc {

// Runs before the first thread attaches. It may use `key` and leaves it null.
void prepare(pthread_key_t key);

// False if the process may have another thread.
bool is_single_threaded();

// Stacks

// No frame of the thread that started the program lies above this.
Address main_stack_end();
// The calling thread's stack. Empty for that first thread, or if only an allocation could tell.
AddressRange created_stack(bool may_allocate);
// For any other thread: no frame lies above this, and the stack is readable up to here.
Address created_stack_end();
// How much of a new thread's stack size goes to thread-locals.
std::size_t stack_overhead();

// What libc says, for the implementations of the above. Empty if it fails.
AddressRange reported_stack();

// Signals

// libc keeps the signals from here up to SIGRTMIN, and lets no program put them in a set.
inline constexpr int kFirstPrivateSignal = 32;
// The one that carries setuid and its kin to every thread.
extern const int kSetIdSignal;
// One whose handler libc never replaces, once install_lasting_handler has run in a process that
// has a second thread.
inline constexpr int kLastingSignal = kFirstPrivateSignal + 1;
void install_lasting_handler();

// libc's own sigaction, whoever wraps that name.
int unwrapped_sigaction(int signal, const struct sigaction* action, struct sigaction* previous);

// Modules. These take no lock.

struct Module {
  const link_map* entry;
  AddressRange range;
  ProgramHeaders headers;
};
std::optional<Module> find_module(Address address);
bool is_executable(const link_map& module);
bool is_permanent(const link_map& module);

}  // namespace stillpoint::os::libc
