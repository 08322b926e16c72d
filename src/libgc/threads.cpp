// libgc's entry points for registering, blocking and stopping threads.

#include <gc/gc.h>
#include <gc/javaxfc.h>
#include <stillpoint/modules.hpp>
#include <stillpoint/threads.hpp>

#include <new>

#include "base/check.hpp"
#include "libgc/runtime.hpp"
#include "os/thread_local.hpp"

namespace stillpoint::libgc {
namespace {

// Any thread that allocates is attached, but it is registered only if the client has said so.
enum class Registration : unsigned char {
  kNone,
  kExplicit,
  // It may hold objects from before, so unregistering leaves it attached.
  kExplicitWhileAttached,
};
SP_THREAD_LOCAL ThreadLocal<Registration> registration;
constinit std::atomic<bool> discovers_threads = false;

bool is_registered() {
  if (discovers_threads) return true;
  const Thread* self = Thread::current();
  return self != nullptr &&
         (*registration != Registration::kNone || self->is_main() || self->was_launched());
}

Thread& attached_self() {
  if (Thread::current() == nullptr) ensure_initialized();
  Thread* self = Thread::attach();
  SP_CHECK(self != nullptr, "no memory to register a thread");
  return *self;
}

// The world that GC_stop_world_external holds. Guarded by the heap's lock.
alignas(StoppedWorld) constinit std::byte external_storage[sizeof(StoppedWorld)] = {};
constinit StoppedWorld* external_world = nullptr;

}  // namespace

void use_thread_discovery() { discovers_threads = discover_threads_at_every_stop(); }

}  // namespace stillpoint::libgc

using namespace stillpoint;
using namespace stillpoint::libgc;

void GC_allow_register_threads() {
  ensure_initialized();
  client_uses_threads();
}

int GC_register_my_thread(const GC_stack_base* bottom) {
  if (is_registered()) return GC_DUPLICATE;
  *registration =
      Thread::current() != nullptr ? Registration::kExplicitWhileAttached : Registration::kExplicit;
  attached_self().set_stack_base(address_of(bottom->mem_base));
  return GC_SUCCESS;
}

int GC_unregister_my_thread() {
  if (std::exchange(*registration, Registration::kNone) != Registration::kExplicitWhileAttached) {
    Thread::detach();
  } else if (Thread* self = Thread::current()) {
    self->set_stack_base(0);
  }
  return GC_SUCCESS;
}

int GC_thread_is_registered() { return is_registered(); }

void GC_register_altstack(void*, GC_word, void* altstack, GC_word altstack_bytes) {
  attached_self().set_alternate_stack(AddressRange::of(altstack, altstack_bytes));
}

int GC_get_stack_base(GC_stack_base* bottom) {
  bottom->mem_base = pointer_to(current_stack().end);
  return GC_SUCCESS;
}

void* GC_call_with_stack_base(GC_stack_base_func function, void* data) {
  GC_stack_base bottom{SP_FRAME_ADDRESS()};
  return function(&bottom, data);
}

void* GC_get_my_stackbottom(GC_stack_base* bottom) {
  Thread& self = attached_self();
  const bool in_variable = self.is_main() && GC_stackbottom != nullptr;
  bottom->mem_base = in_variable ? GC_stackbottom : pointer_to(self.stack_base());
  return &self;
}

void GC_set_stackbottom(void* handle, const GC_stack_base* bottom) {
  Thread* thread = handle != nullptr ? static_cast<Thread*>(handle) : Thread::current();
  // With no thread yet, the collector has not started and the main thread is meant.
  if (thread == nullptr || thread->is_main()) GC_stackbottom = static_cast<char*>(bottom->mem_base);
  if (thread != nullptr) thread->set_stack_base(address_of(bottom->mem_base));
}

void* GC_do_blocking(GC_fn_type function, void* data) {
  void* result;
  run_blocking([&] { result = function(data); });
  return result;
}

void* GC_call_with_gc_active(GC_fn_type function, void* data) {
  void* result;
  run_active([&] { result = function(data); });
  return result;
}

// There is no way to tell the client of a failure, so this goes on trying.
void GC_stop_world_external() {
  ensure_initialized();
  // Pinned, so that no thread is stopped with the loader's lock on its way to a collection.
  collector.with_both_locks([](const PinnedModules&) {
    collector.lock();
    for (bool reported = false; !*(external_world = new (external_storage) StoppedWorld);) {
      if (!std::exchange(reported, true)) report("cannot stop yet: ", external_world->failure());
    }
  });
}

void GC_start_world_external() {
  SP_CHECK(external_world != nullptr, "GC_start_world_external: the world is not stopped");
  std::exchange(external_world, nullptr)->~StoppedWorld();
  collector.unlock();
}

void GC_suspend_thread(void* handle) {
  await_thread_start(address_of(handle));
  const ThreadRef thread = find_client_thread(handle);
  if (!thread.alive()) return;
  if (thread.get() == Thread::current()) {
    suspend(thread);
    return;
  }
  // The thread must not be left holding either lock that a collection needs.
  collector.with_both_locks([&](const PinnedModules&) {
    if (suspend_count(thread) == 0 && suspend(thread) == StopResult::kStalled) {
      report("GC_suspend_thread: thread ", handle, " does not stop");
    }
  });
}

void GC_resume_thread(void* handle) { resume(find_client_thread(handle)); }

int GC_is_thread_suspended(void* handle) { return suspend_count(find_client_thread(handle)) > 0; }
