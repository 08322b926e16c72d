// The attached threads, and the one lock of the thread layer.
//
// Whoever holds the lock may stop threads, and keeps it until they are let go. So a thread that
// is stopped never holds it, and there is one requester at a time. It is recursive, so that
// everything may be called in a stopped world. It comes after the loader's lock and the runtime's.
#pragma once

#include <stillpoint/sync.hpp>
#include <stillpoint/thread.hpp>

#include "base/intrusive_list.hpp"
#include "threads/record.hpp"

namespace stillpoint::registry {

// An attached caller waits for it in a blocking region.
void lock();
void unlock();
bool is_locked_here();
// In a child process, drops the parent's threads if that has not been done. Locking does it too.
void notice_fork();
// The lock is not fair. Before a stop, this now and then lets in the threads that wait for it.
void let_waiters_pass();

class [[nodiscard]] Lock {
 public:
  Lock() { lock(); }
  ~Lock() { unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

// The rest needs the lock.

using AttachedList = IntrusiveList<ThreadRecord, &ThreadRecord::attached_link>;
using AwakeList = IntrusiveList<ThreadRecord, &ThreadRecord::awake_link>;
AttachedList& attached();
AwakeList& awake();  // The attached threads that are not Dormant.

// A record for a thread that is about to attach, or null if memory ran out.
ThreadRecord* reserve_record();
void release_record(ThreadRecord& record);

// The calling thread takes the record, and then the lock's holder lists it.
void adopt(ThreadRecord& record, const os::SystemStack& stack);
void enlist(ThreadRecord& record);

// For a thread that ended without detaching.
void forget(ThreadRecord& record);
// The same, if the system says so and no request holds the thread.
void forget_if_ended(ThreadRecord& thread);

const RuntimeHooks& hooks();

}  // namespace stillpoint::registry
