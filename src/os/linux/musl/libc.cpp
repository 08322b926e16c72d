#include "os/linux/libc.hpp"

#include <stillpoint/memory.hpp>

#include <sys/auxv.h>

#include <algorithm>
#include <cstddef>

#include "os/linux/musl/module_list.hpp"
#include "os/linux/musl/thread_locals.hpp"
#include "os/linux/system_call.hpp"
#include "os/threads.hpp"

namespace stillpoint::os::libc {

void prepare(pthread_key_t key) {
  musl::find_key_values(key);
  musl::settle_modules();
  musl::note_settled_thread_locals();
}

// The folder has a link for itself, its parent and each thread.
bool is_single_threaded() {
  struct stat status{};
  return stat("/proc/self/task", &status) == 0 && status.st_nlink == 3;
}

// The kernel puts these bytes just above the program's arguments.
Address main_stack_end() { return getauxval(AT_RANDOM); }

// musl neither allocates nor locks for this. It ends the first thread's stack at the page that
// holds the auxiliary vector.
AddressRange created_stack(bool) {
  const AddressRange stack = reported_stack();
  const bool is_first =
      AddressRange{stack.begin, stack.end + page_size()}.contains(main_stack_end());
  return is_first ? AddressRange{} : stack;
}

Address created_stack_end() { return reported_stack().end; }

std::size_t stack_overhead() { return 0; }

constinit const int kSetIdSignal = kFirstPrivateSignal + 2;

// The lasting signal is that of cancellation, whose handler the first pthread_cancel installs.
// A descriptor of zeros passes for that of a thread which has exited, so nothing is sent.
void install_lasting_handler() {
  alignas(std::max_align_t) unsigned char exited[1024] = {};
  pthread_cancel(address_of(exited));
}

int unwrapped_sigaction(int signal, const struct sigaction* action, struct sigaction* previous) {
  return reinterpret_cast<decltype(&sigaction)>(musl::libc_export("sigaction"))(signal, action,
                                                                                previous);
}

std::optional<Module> find_module(Address address) {
  std::optional<Module> found;
  musl::for_each_module([&](const musl::ListedModule& module) {
    AddressRange extent{~Address{0}, 0};
    for (const ProgramHeader& header : module.image.headers) {
      if (header.p_type != PT_LOAD) continue;
      const AddressRange segment = module.image.range_of(header);
      extent = {std::min(extent.begin, segment.begin), std::max(extent.end, segment.end)};
    }
    if (extent.contains(address)) found = {module.entry, extent, module.headers_in_place};
    return !found;
  });
  return found;
}

bool is_executable(const link_map& module) { return module.l_prev == nullptr; }

// Code runs only in a module whose dlopen has succeeded.
bool is_permanent(const link_map&) { return true; }

}  // namespace stillpoint::os::libc
