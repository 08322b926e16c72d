#include "threads/registry.hpp"

#include <stillpoint/system.hpp>

#include "base/check.hpp"
#include "os/outside_control.hpp"
#include "os/spin.hpp"
#include "os/thread_local.hpp"
#include "os/threads.hpp"
#include "threads/launches.hpp"
#include "threads/parking.hpp"
#include "threads/pool.hpp"
#include "threads/regions.hpp"

namespace stillpoint {

namespace registry {
namespace {

using namespace std::chrono_literals;

constinit Mutex mutex;
SP_THREAD_LOCAL ThreadLocal<unsigned> lock_depth;
constinit std::atomic<std::uint32_t> waiters{0};
constinit std::atomic<unsigned> times_overtaken{0};
constexpr unsigned kMostOvertakes = 8;
constinit ForkDetector fork_detector;

constinit AttachedList attached_threads;
constinit AwakeList awake_threads;
constinit Pool<ThreadRecord> records;
constinit RuntimeHooks runtime_hooks;
constinit bool life_hooks_installed = false;

void remove(ThreadRecord& record) {
  AttachedList::remove(record);
  AwakeList::remove(record);
  record.end_life();
  records.give_back(record);
}

// The caller is the thread that forked, unless the fork skipped the handlers and that thread has
// created this one since. Then the main thread is the best guess.
void forget_parents_threads() {
  if ((*lock_depth)++ == 0) {
    mutex.reset_after_fork();
    mutex.lock();
  }
  waiters.store(0, std::memory_order_relaxed);
  reset_rendezvous_after_fork();
  abandon_launches_after_fork();
  const bool caller_forked = os::current_thread_id() == os::first_thread_id();
  attached_threads.for_each([&](ThreadRecord& thread) {
    if (caller_forked ? &thread == Thread::current() : thread.is_main()) {
      thread.survive_fork(os::first_thread_id());
    } else {
      forget(thread);
    }
  });
  unlock();
}

void lock_contended() {
  waiters.fetch_add(1, std::memory_order_relaxed);
  mutex.lock();
  waiters.fetch_sub(1, std::memory_order_relaxed);
  *lock_depth = 1;
}

}  // namespace

void notice_fork() { fork_detector.on_new_process(forget_parents_threads); }

void lock() {
  if (*lock_depth == 0) notice_fork();
  if (*lock_depth > 0 || try_lock_patiently(mutex)) {
    ++*lock_depth;
  } else {
    acquire_in_blocking_region([] { lock_contended(); }, [] { unlock(); });
  }
  if (*lock_depth == 1 && os::any_thread_is_ending()) {
    attached_threads.for_each([](ThreadRecord& thread) {
      if (os::is_ending(thread.native_handle())) forget_if_ended(thread);
    });
  }
}

void unlock() {
  if (--*lock_depth == 0) mutex.unlock();
}

bool is_locked_here() { return *lock_depth > 0; }

void let_waiters_pass() {
  const auto none_waits = [] { return waiters.load(std::memory_order_relaxed) == 0; };
  if (*lock_depth > 0 || none_waits()) return;
  const unsigned overtaken = times_overtaken.fetch_add(1, std::memory_order_relaxed) + 1;
  if (overtaken % kMostOvertakes != 0 || spin_until(none_waits, 10us)) return;
  for (int nap = 0; nap < 8 && !none_waits(); ++nap) os::sleep_for(20us);
}

AttachedList& attached() { return attached_threads; }
AwakeList& awake() { return awake_threads; }
const RuntimeHooks& hooks() { return runtime_hooks; }

ThreadRecord* reserve_record() {
  if (!std::exchange(life_hooks_installed, true)) {
    os::install_life_hooks({Thread::detach, prepare_to_end, prepare_fork, finish_fork_in_parent,
                            finish_fork_in_child});
  }
  return records.take();
}

void release_record(ThreadRecord& record) { records.give_back(record); }

void adopt(ThreadRecord& record, const os::SystemStack& stack) {
  os::watch_thread_exit();
  record.begin_life(os::current_thread_id(), os::retain_current_thread(), stack);
}

void enlist(ThreadRecord& record) {
  attached_threads.push_front(record);
  awake_threads.push_front(record);
}

void forget(ThreadRecord& record) {
  if (runtime_hooks.on_lost != nullptr) runtime_hooks.on_lost(record);
  remove(record);
}

void forget_if_ended(ThreadRecord& thread) {
  if (!thread.held && os::has_ended(thread.native_handle())) forget(thread);
}

}  // namespace registry

Thread* Thread::attach() {
  if (current() != nullptr) return current();
  // Outside the lock, because it may call malloc.
  const os::SystemStack stack = os::current_stack(/*may_allocate=*/!registry::is_locked_here());
  os::allow_interrupts();
  const registry::Lock lock;
  if (current() != nullptr) return current();  // Discovered while it waited.
  ThreadRecord* record = registry::reserve_record();
  if (record == nullptr) return nullptr;
  registry::adopt(*record, stack);
  registry::enlist(*record);
  return record;
}

void Thread::detach() {
  if (current() == nullptr) return;
  // Leaving a blocking region waits for the end of a stop or a suspension.
  run_active([] {
    ThreadRecord& self = *ThreadRecord::current();
    if (const auto on_detach = registry::hooks().on_detach) on_detach(self);
    const registry::Lock lock;
    os::unbind_current_thread();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    registry::remove(self);
  });
}

void set_runtime_hooks(const RuntimeHooks& hooks) {
  const registry::Lock lock;
  registry::runtime_hooks = hooks;
}

void list_threads(FunctionRef<void(Thread&)> visit) {
  const registry::Lock lock;
  registry::attached().for_each(visit);
}

namespace {

ThreadRef find_thread(FunctionRef<bool(const Thread&)> matches) {
  const registry::Lock lock;
  Thread* found = registry::attached().find(matches);
  return found != nullptr ? ThreadRef(*found) : ThreadRef();
}

}  // namespace

ThreadRef find_thread_by_id(std::uint32_t id) {
  return find_thread([id](const Thread& thread) { return thread.id() == id; });
}

ThreadRef find_thread_by_native_id(NativeId id) {
  return find_thread([id](const Thread& thread) { return thread.native_id() == id; });
}

ThreadRef find_thread_by_handle(NativeHandle handle) {
  return find_thread([handle](const Thread& thread) { return thread.native_handle() == handle; });
}

}  // namespace stillpoint
