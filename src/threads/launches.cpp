// create_thread and its companions
//
// A launch outlasts the thread's record at both ends: it holds the argument before the thread
// attaches, and the exit value after it detaches. The creator does not wait for the thread to
// start. Whichever of the two comes first files the launch under the thread's handle.

#include "threads/launches.hpp"

#include <stillpoint/system.hpp>

#include <cstdint>

#include "os/outside_control.hpp"
#include "os/threads.hpp"
#include "threads/pool.hpp"
#include "threads/regions.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

struct Launch {
  explicit Launch(unsigned) {}

  void* value = nullptr;            // First the argument, and at last the exit value.
  void* (*start)(void*) = nullptr;  // Null once the thread has attached, or never will.
  ThreadRecord* record = nullptr;
  NativeHandle handle = 0;
  NativeHandle* handle_out = nullptr;  // Null once filed.
  bool joinable = false;
  unsigned holders = 0;  // The creator, the starting thread, and the table.
  std::uint64_t serial = 0;
  ListLink<Launch> live_link;
  ListLink<Launch> table_link;
  Launch* next_free = nullptr;
};

using Bucket = IntrusiveList<Launch, &Launch::table_link>;
constexpr unsigned kBucketBits = 8;

// All guarded by the registry's lock.
constinit Pool<Launch> pool;
constinit IntrusiveList<Launch, &Launch::live_link> live;
constinit Bucket table[1 << kBucketBits];
constinit std::uint64_t last_launch_serial = 0;

Bucket& bucket_of(NativeHandle handle) {
  return table[(handle * 0x9e3779b97f4a7c15ULL) >> (64 - kBucketBits)];
}

Launch* find(NativeHandle handle) {
  return bucket_of(handle).find([&](const Launch& launch) { return launch.handle == handle; });
}

void release(Launch& launch) {
  if (--launch.holders > 0) return;
  launch.value = nullptr;
  live.remove(launch);
  pool.give_back(launch);
}

void unfile(Launch& launch) {
  Bucket::remove(launch);
  release(launch);
}

void file(Launch& launch, NativeHandle handle) {
  if (launch.handle_out == nullptr) return;
  *std::exchange(launch.handle_out, nullptr) = handle;
  // An earlier thread with this handle was joined behind our back.
  if (Launch* stale = find(handle)) unfile(*stale);
  launch.handle = handle;
  if (!launch.joinable) return;
  ++launch.holders;
  bucket_of(handle).push_front(launch);
}

// Once a thread is joined its handle may name a new one at any moment, so a launch is noted by
// its serial number before the system's call and dropped by it afterwards.
std::uint64_t launch_serial_of(NativeHandle handle) {
  const registry::Lock lock;
  const Launch* launch = find(handle);
  return launch != nullptr ? launch->serial : 0;
}

void drop(NativeHandle handle, std::uint64_t serial) {
  const registry::Lock lock;
  Launch* launch = find(handle);
  if (launch != nullptr && launch->serial == serial) unfile(*launch);
}

bool is_starting(NativeHandle handle) {
  const registry::Lock lock;
  return live.find([&](const Launch& launch) {
    return launch.handle == handle && launch.start != nullptr;
  }) != nullptr;
}

void keep_exit_value(void* value) {
  const registry::Lock lock;
  if (Launch* launch = find(os::current_thread_handle())) launch->value = value;
}

void* run_launch(void* erased) {
  Launch& launch = *static_cast<Launch*>(erased);
  const os::SystemStack stack = os::current_stack(/*may_allocate=*/true);
  os::allow_interrupts();
  void* (*start)(void*);
  void* argument;
  {
    const registry::Lock lock;
    if (Thread::current() == nullptr) {
      registry::adopt(*launch.record, stack);
      registry::enlist(*launch.record);
    } else {  // It has been discovered.
      registry::release_record(*launch.record);
    }
    ThreadRecord::current()->note_launched();
    file(launch, os::current_thread_handle());
    start = std::exchange(launch.start, nullptr);
    argument = std::exchange(launch.value, nullptr);
    release(launch);
  }
  void* result = start(argument);
  keep_exit_value(result);
  if (os::controls_from_outside()) prepare_to_end();
  return result;
}

Launch* prepare_launch(NativeHandle* handle, bool joinable, void* (*start)(void*), void* argument) {
  const registry::Lock lock;
  Launch* launch = pool.take();
  if (launch == nullptr) return nullptr;
  launch->record = registry::reserve_record();
  if (launch->record == nullptr) {
    pool.give_back(*launch);
    return nullptr;
  }
  launch->value = argument;
  launch->start = start;
  launch->handle = 0;
  launch->handle_out = handle;
  launch->joinable = joinable;
  launch->holders = 2;
  launch->serial = ++last_launch_serial;
  live.push_front(*launch);
  return launch;
}

}  // namespace

int create_thread(NativeHandle* handle, const void* attributes, void* (*start)(void*),
                  void* argument) {
  Launch* launch = prepare_launch(handle, !os::starts_disowned(attributes), start, argument);
  if (launch == nullptr) return os::out_of_resources_error();
  NativeHandle created = 0;
  int error = 0;
  wait_stoppably([&] { error = os::create_thread(&created, attributes, run_launch, launch); });
  const registry::Lock lock;
  if (error == 0) {
    file(*launch, created);
  } else {
    registry::release_record(*launch->record);
    release(*launch);
  }
  release(*launch);
  return error;
}

void await_thread_start(NativeHandle handle) {
  if (registry::is_locked_here()) return;
  while (is_starting(handle)) wait_stoppably([] { os::sleep_for(std::chrono::microseconds(50)); });
}

int join_thread(NativeHandle handle, void** exit_value) {
  const std::uint64_t serial = launch_serial_of(handle);
  int error = 0;
  void* value = nullptr;
  wait_stoppably([&] { error = os::join_thread(handle, &value); });
  if (error != 0) return error;
  if (exit_value != nullptr) *exit_value = value;
  drop(handle, serial);
  return 0;
}

int disown_thread(NativeHandle handle) {
  const std::uint64_t serial = launch_serial_of(handle);
  const int error = os::disown_thread(handle);
  if (error == 0) drop(handle, serial);
  return error;
}

SP_LEAVES_BY_UNWINDING void exit_thread(void* exit_value) {
  keep_exit_value(exit_value);
  if (os::controls_from_outside()) prepare_to_end();
  os::exit_thread(exit_value);
}

void abandon_launches_after_fork() {
  live.for_each([](Launch& launch) { launch.start = nullptr; });
}

void visit_launch_roots(FunctionRef<void(AddressRange)> visit) {
  live.for_each([&](const Launch& launch) {
    if (launch.value != nullptr) visit(AddressRange::of(&launch.value, sizeof launch.value));
  });
}

}  // namespace stillpoint
