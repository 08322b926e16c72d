// libgc's entry points for finalizers and disappearing links.
#include <gc/javaxfc.h>

#include <utility>

#include "libgc/runtime.hpp"
#include "os/thread_local.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

constinit std::atomic<GC_word> last_notified_collection = 0;

// Finalizers that allocate would start running the queue again, without limit. So a thread that is
// running it passes over ever more chances; never all, since a finalizer may have left by a jump.
struct Nesting {
  Address frame = 0;
  std::uint32_t depth = 0;
  std::uint32_t passed_over = 0;
};
SP_THREAD_LOCAL ThreadLocal<Nesting> own_nesting;

void invoke_unless_nested() {
  Nesting& nesting = *own_nesting;
  const Address frame = address_of(SP_FRAME_ADDRESS());
  if (frame >= nesting.frame) nesting = {};
  if (nesting.depth != 0 && ++nesting.passed_over < 16U << std::min(nesting.depth, 24U)) return;
  const Nesting outer = std::exchange(nesting, {frame, nesting.depth + 1, 0});
  GC_invoke_finalizers();
  *own_nesting = {outer.frame, outer.depth, 0};
}

void register_finalizer(void* object, const Finalizer& finalizer,
                        GC_finalization_proc* old_function, void** old_data) {
  std::optional<Finalizer> previous = Finalizer{};
  if (load_relaxed(GC_find_leak) == 0 && collector.heap().space().find_slot(address_of(object))) {
    const HeapLock lock;
    previous = collector.finalizers().replace(address_of(object), finalizer);
    if (previous && previous->function == nullptr && finalizer.function != nullptr) {
      collector.count_watch();
    }
  }
  if (!previous) {
    out_of_memory(sizeof finalizer);
    return;
  }
  if (old_function != nullptr) *old_function = previous->function;
  if (old_data != nullptr) *old_data = previous->data;
}

int code_for(LinkResult result) {
  constexpr int kCodes[] = {GC_SUCCESS, GC_DUPLICATE, GC_NO_MEMORY, GC_NOT_FOUND};
  return kCodes[static_cast<int>(result)];
}

Address checked_link(void** link) {
  if (link == nullptr || address_of(link) % alignof(void*) != 0) {
    abort_with("a disappearing link must be the address of an aligned pointer");
  }
  return address_of(link);
}

int add_link(WeakLinks& links, void** link, const void* target) {
  const Address location = checked_link(link);
  if (load_relaxed(GC_find_leak) != 0) return GC_UNIMPLEMENTED;
  const HeapLock lock;
  collector.count_watch();
  return code_for(links.add(location, address_of(target)));
}

int move_link(WeakLinks& links, void** from, void** to) {
  const Address destination = checked_link(to);
  const HeapLock lock;
  return code_for(links.move(address_of(from), destination));
}

int remove_link(WeakLinks& links, void** link) {
  const HeapLock lock;
  return links.remove(address_of(link));
}

std::optional<ReadyFinalizer> take_ready() {
  if (!collector.finalizers().has_ready()) return std::nullopt;
  const HeapLock lock;
  return collector.take_ready_finalizer();
}

}  // namespace

void libgc::offer_finalizers() {
  if (!collector.finalizers().has_ready()) return;
  if (GC_get_finalize_on_demand() == 0) {
    invoke_unless_nested();
  } else if (const auto notify = GC_get_finalizer_notifier()) {
    const GC_word collection = GC_get_gc_no();
    if (last_notified_collection.exchange(collection) != collection) notify();
  }
}

void GC_register_finalizer(void* object, GC_finalization_proc function, void* data,
                           GC_finalization_proc* old_function, void** old_data) {
  register_finalizer(object, {function, data, FinalizerOrder::kOrdered}, old_function, old_data);
}
void GC_register_finalizer_ignore_self(void* object, GC_finalization_proc function, void* data,
                                       GC_finalization_proc* old_function, void** old_data) {
  register_finalizer(object, {function, data, FinalizerOrder::kIgnoreSelf}, old_function, old_data);
}
void GC_register_finalizer_no_order(void* object, GC_finalization_proc function, void* data,
                                    GC_finalization_proc* old_function, void** old_data) {
  register_finalizer(object, {function, data, FinalizerOrder::kUnordered}, old_function, old_data);
}
void GC_register_finalizer_unreachable(void* object, GC_finalization_proc function, void* data,
                                       GC_finalization_proc* old_function, void** old_data) {
  register_finalizer(object, {function, data, FinalizerOrder::kUnreachable}, old_function,
                     old_data);
}

int GC_should_invoke_finalizers() { return collector.finalizers().has_ready(); }

// One at a time: any of them may leave by a jump, and the rest must still be waiting.
int GC_invoke_finalizers() {
  Thread::attach();
  int count = 0;
  while (const std::optional<ReadyFinalizer> ready = take_ready()) {
    void* object = pointer_to(ready->object);
    ready->finalizer.function(object, ready->finalizer.data);
    GC_reachable_here(object);
    ++count;
  }
  return count;
}

void GC_finalize_all() {
  do {
    const HeapLock lock;
    collector.finalizers().select_all();
  } while (GC_invoke_finalizers() != 0);
}

int GC_general_register_disappearing_link(void** link, const void* target) {
  return add_link(collector.short_links(), link, target);
}
int GC_register_disappearing_link(void** link) {
  const void* holder = GC_base(link);
  if (holder == nullptr) abort_with("GC_register_disappearing_link: the link is not in an object");
  return add_link(collector.short_links(), link, holder);
}
int GC_move_disappearing_link(void** from, void** to) {
  return move_link(collector.short_links(), from, to);
}
int GC_unregister_disappearing_link(void** link) {
  return remove_link(collector.short_links(), link);
}

int GC_register_long_link(void** link, const void* target) {
  return add_link(collector.long_links(), link, target);
}
int GC_move_long_link(void** from, void** to) {
  return move_link(collector.long_links(), from, to);
}
int GC_unregister_long_link(void** link) { return remove_link(collector.long_links(), link); }
