// A fork happens with every lock held, in their usual order, so the child's copy of what they
// guard is whole.

#include <stillpoint/thread.hpp>

#include "os/thread_local.hpp"
#include "os/threads.hpp"
#include "threads/regions.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

SP_THREAD_LOCAL ThreadLocal<unsigned> fork_depth;

void finish_fork(void (*RuntimeHooks::*hook)()) {
  if (*fork_depth == 0) return;
  if (--*fork_depth > 0) return;
  registry::notice_fork();
  registry::unlock();
  if (const auto runtime_handler = registry::hooks().*hook) runtime_handler();
  os::unlock_modules_after_fork();
}

}  // namespace

void prepare_fork() {
  if ((*fork_depth)++ > 0) return;
  acquire_in_blocking_region(os::lock_modules_for_fork, os::unlock_modules_after_fork);
  if (const auto before_fork = registry::hooks().before_fork) before_fork();
  registry::lock();
}

void finish_fork_in_parent() { finish_fork(&RuntimeHooks::after_fork_in_parent); }
void finish_fork_in_child() { finish_fork(&RuntimeHooks::after_fork_in_child); }

}  // namespace stillpoint
