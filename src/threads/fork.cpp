// A fork happens with the runtime's lock and the registry's held, so the child's copy of what they
// guard is whole.
//
// The loader's lock is repaired in the child instead. Handlers that the program registered before
// ours run while we hold our locks, and one of them may wait for a thread that is in dlopen.

#include <stillpoint/thread.hpp>

#include "os/thread_local.hpp"
#include "os/threads.hpp"
#include "threads/regions.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

SP_THREAD_LOCAL ThreadLocal<unsigned> fork_depth;

bool leave_outermost_fork() {
  if (*fork_depth == 0) return false;
  return --*fork_depth == 0;
}

void finish_fork(void (*RuntimeHooks::*hook)()) {
  registry::notice_fork();
  registry::unlock();
  if (const auto runtime_handler = registry::hooks().*hook) runtime_handler();
}

}  // namespace

void prepare_fork() {
  if ((*fork_depth)++ > 0) return;
  // It may wait for the loader, and ThreadSanitizer puts signals off meanwhile.
  run_blocking(os::note_loader_before_fork);
  if (const auto before_fork = registry::hooks().before_fork) before_fork();
  registry::lock();
}

void finish_fork_in_parent() {
  if (leave_outermost_fork()) finish_fork(&RuntimeHooks::after_fork_in_parent);
}

void finish_fork_in_child() {
  if (!leave_outermost_fork()) return;
  os::free_loader_in_child();
  finish_fork(&RuntimeHooks::after_fork_in_child);
}

}  // namespace stillpoint
