#include <stillpoint/threads.h>
#include <stillpoint/modules.hpp>
#include <stillpoint/threads.hpp>

#include <bit>

#include "base/c_bridge.hpp"
#include "base/text_writer.hpp"

using namespace stillpoint;

namespace {

static_assert(SP_POLL_REQUESTED == static_cast<int>(ThreadState::kRequested));
static_assert(SP_HYBRID == static_cast<int>(StopMode::kHybrid));
static_assert(SP_REFUSED == static_cast<int>(StopResult::kRefused));
static_assert(SP_EVENT_STALL == static_cast<int>(EventKind::kStall));

constinit sp_thread_hooks c_hooks{};

sp_thread* to_c(Thread* thread) { return reinterpret_cast<sp_thread*>(thread); }
const sp_context* to_c(const Context& context) {
  return reinterpret_cast<const sp_context*>(&context);
}
sp_range to_c(AddressRange range) { return {range.begin, range.end}; }
sp_thread_ref to_c(ThreadRef thread) { return std::bit_cast<sp_thread_ref>(thread); }
sp_stop_result to_c(StopResult result) { return static_cast<sp_stop_result>(result); }

AddressRange from_c(sp_range range) { return {range.begin, range.end}; }
ThreadRef from_c(sp_thread_ref thread) { return std::bit_cast<ThreadRef>(thread); }

auto from_c(sp_stopped_visitor visit, void* data) {
  return [=](const StoppedThread& stopped) {
    visit(reinterpret_cast<const sp_stopped_thread*>(&stopped), data);
  };
}

std::chrono::nanoseconds patience(std::uint64_t nanoseconds) {
  return nanoseconds != 0 ? to_duration(nanoseconds) : kDefaultPatience;
}

void visit_roots_of(const auto& stopped, const sp_root_visitor& visitor) {
  stopped.visit_roots({[&](AddressRange words) { visitor.visit(to_c(words), visitor.data); },
                       [&](Address sp) {
                         if (visitor.enclosing_block == nullptr) return AddressRange{};
                         return from_c(visitor.enclosing_block(sp, visitor.data));
                       }});
}

template <auto kHook>
void call_hook(Thread& thread) {
  if (c_hooks.*kHook != nullptr) (c_hooks.*kHook)(to_c(&thread));
}

void call_on_suspend(Thread& thread, const Context& context) {
  if (c_hooks.on_suspend != nullptr) c_hooks.on_suspend(to_c(&thread), to_c(context));
}

}  // namespace

uintptr_t sp_context_get(const sp_context* context, unsigned dwarf_number) {
  return dwarf_number < cpu::kRegisterCount ? unwrap<Context>(context).get(dwarf_number) : 0;
}
uintptr_t sp_context_ip(const sp_context* context) { return unwrap<Context>(context).ip(); }
uintptr_t sp_context_sp(const sp_context* context) { return unwrap<Context>(context).sp(); }
uintptr_t sp_context_fp(const sp_context* context) { return unwrap<Context>(context).fp(); }
sp_range sp_context_vector_state(const sp_context* context) {
  return to_c(unwrap<Context>(context).vector_state);
}
bool sp_context_interrupted(const sp_context* context) {
  return unwrap<Context>(context).interrupted;
}

sp_thread* sp_thread_current() { return to_c(Thread::current()); }
sp_thread* sp_thread_attach() { return to_c(Thread::attach()); }
void sp_thread_detach() { Thread::detach(); }
unsigned sp_thread_discover() { return discover_threads(); }
bool sp_thread_discover_at_every_stop() { return discover_threads_at_every_stop(); }

int sp_thread_create(uintptr_t* handle, const void* attributes, void* (*start)(void*),
                     void* argument) {
  return create_thread(handle, attributes, start, argument);
}
int sp_thread_join(uintptr_t handle, void** exit_value) { return join_thread(handle, exit_value); }
int sp_thread_disown(uintptr_t handle) { return disown_thread(handle); }
SP_LEAVES_BY_UNWINDING void sp_thread_exit(void* exit_value) { exit_thread(exit_value); }

sp_thread_ref sp_thread_reference(sp_thread* thread) {
  return to_c(thread != nullptr ? ThreadRef(unwrap<Thread>(thread)) : ThreadRef());
}
bool sp_thread_alive(sp_thread_ref thread) { return from_c(thread).alive(); }
sp_thread_ref sp_thread_find_by_id(uint32_t id) { return to_c(find_thread_by_id(id)); }
sp_thread_ref sp_thread_find_by_native_id(uint64_t id) {
  return to_c(find_thread_by_native_id(id));
}
sp_thread_ref sp_thread_find_by_handle(uintptr_t handle) {
  return to_c(find_thread_by_handle(handle));
}
void sp_thread_list(void (*visit)(sp_thread*, void*), void* data) {
  list_threads([=](Thread& thread) { visit(to_c(&thread), data); });
}

uint32_t sp_thread_id(const sp_thread* thread) { return unwrap<Thread>(thread).id(); }
uint64_t sp_thread_native_id(const sp_thread* thread) { return unwrap<Thread>(thread).native_id(); }
uintptr_t sp_thread_native_handle(const sp_thread* thread) {
  return unwrap<Thread>(thread).native_handle();
}
bool sp_thread_is_main(const sp_thread* thread) { return unwrap<Thread>(thread).is_main(); }
const char* sp_thread_state(const sp_thread* thread) {
  return name_of(unwrap<Thread>(thread).state());
}
void sp_thread_name(const sp_thread* thread, char* buffer, size_t size) {
  if (size > 0) TextWriter({buffer, size}) << unwrap<Thread>(thread).name().data();
}
void sp_thread_set_name(sp_thread* thread, const char* name) {
  unwrap<Thread>(thread).set_name(name);
}
void* sp_thread_data(const sp_thread* thread) { return unwrap<Thread>(thread).runtime_data(); }
void sp_thread_set_data(sp_thread* thread, void* data) {
  unwrap<Thread>(thread).set_runtime_data(data);
}
sp_range sp_thread_stack(const sp_thread* thread) { return to_c(unwrap<Thread>(thread).stack()); }
void sp_thread_set_stack_base(sp_thread* thread, uintptr_t base) {
  unwrap<Thread>(thread).set_stack_base(base);
}
void sp_thread_set_alternate_stack(sp_thread* thread, sp_range stack) {
  unwrap<Thread>(thread).set_alternate_stack(from_c(stack));
}
void sp_thread_set_stop_mode(sp_thread* thread, sp_stop_mode mode) {
  unwrap<Thread>(thread).set_stop_mode(static_cast<StopMode>(mode));
}

const volatile uint32_t* sp_thread_poll_word(const sp_thread* self) {
  return static_cast<const uint32_t*>(unwrap<Thread>(self).poll_word());
}
void sp_thread_poll(sp_thread* self) { unwrap<Thread>(self).poll(); }
void sp_thread_enter_critical(sp_thread* self) { unwrap<Thread>(self).enter_critical(); }
void sp_thread_leave_critical(sp_thread* self) { unwrap<Thread>(self).leave_critical(); }

void sp_run_blocking(sp_callback body, void* data) {
  run_blocking([=] { body(data); });
}
void sp_run_active(sp_callback body, void* data) {
  run_active([=] { body(data); });
}
void sp_with_saved_context(sp_callback body, void* data) {
  with_saved_context([=] { body(data); });
}

void sp_thread_set_hooks(const sp_thread_hooks* hooks) {
  c_hooks = *hooks;
  set_runtime_hooks({.on_detach = call_hook<&sp_thread_hooks::on_detach>,
                     .before_fork = hooks->before_fork,
                     .after_fork_in_parent = hooks->after_fork_in_parent,
                     .after_fork_in_child = hooks->after_fork_in_child,
                     .on_lost = call_hook<&sp_thread_hooks::on_lost>});
  set_suspension_callbacks({call_on_suspend, call_hook<&sp_thread_hooks::on_resume>});
}

bool sp_fiber_register(sp_fiber* fiber, sp_range stack) {
  return construct_in<Fiber>(fiber).register_stack(from_c(stack));
}
void sp_fiber_unregister(sp_fiber* fiber) { unwrap<Fiber>(fiber).unregister_stack(); }
sp_fiber* sp_thread_own_fiber(sp_thread* thread) {
  return reinterpret_cast<sp_fiber*>(&unwrap<Thread>(thread).own_fiber());
}
void sp_fiber_park(sp_fiber* fiber, sp_callback switch_away, void* data) {
  unwrap<Fiber>(fiber).park([=] { switch_away(data); });
}
void sp_fiber_set_parked_at(sp_fiber* fiber, uintptr_t sp) {
  unwrap<Fiber>(fiber).set_parked_at(sp);
}
sp_range sp_find_stack(uintptr_t address) { return to_c(find_stack(address)); }

sp_thread* sp_stopped_thread_of(const sp_stopped_thread* stopped) {
  return to_c(&unwrap<StoppedThread>(stopped).thread());
}
const sp_context* sp_stopped_context(const sp_stopped_thread* stopped) {
  return to_c(unwrap<StoppedThread>(stopped).context());
}
bool sp_stopped_set_register(const sp_stopped_thread* stopped, unsigned dwarf_number,
                             uintptr_t value) {
  if (dwarf_number >= cpu::kRegisterCount) return false;
  Context context = unwrap<StoppedThread>(stopped).context();
  context.set(dwarf_number, value);
  return unwrap<StoppedThread>(stopped).set_context(context);
}
void sp_stopped_visit_roots(const sp_stopped_thread* stopped, const sp_root_visitor* visitor) {
  visit_roots_of(unwrap<StoppedThread>(stopped), *visitor);
}

bool sp_world_stop(sp_world* world, uint64_t patience_ns) {
  return static_cast<bool>(construct_in<StoppedWorld>(world, patience(patience_ns)));
}
void sp_world_resume(sp_world* world) { unwrap<StoppedWorld>(world).~StoppedWorld(); }
const char* sp_world_failure(const sp_world* world) {
  return unwrap<StoppedWorld>(world).failure();
}
void sp_world_inspect(const sp_world* world, sp_stopped_visitor visit, void* data) {
  unwrap<StoppedWorld>(world).inspect_threads(from_c(visit, data));
}
void sp_world_visit_roots(const sp_world* world, const sp_root_visitor* visitor) {
  visit_roots_of(unwrap<StoppedWorld>(world), *visitor);
}

sp_stop_result sp_thread_handshake(sp_thread_ref thread, uint64_t patience_ns,
                                   sp_stopped_visitor visit, void* data) {
  return to_c(handshake(from_c(thread), from_c(visit, data), patience(patience_ns)));
}
unsigned sp_thread_handshake_all(uint64_t patience_ns, sp_stopped_visitor visit, void* data) {
  return handshake_all(from_c(visit, data), patience(patience_ns));
}
sp_stop_result sp_thread_suspend(sp_thread_ref thread, uint64_t patience_ns) {
  return to_c(suspend(from_c(thread), patience(patience_ns)));
}
sp_stop_result sp_thread_resume(sp_thread_ref thread) { return to_c(resume(from_c(thread))); }
unsigned sp_thread_suspend_count(sp_thread_ref thread) { return suspend_count(from_c(thread)); }

bool sp_add_critical_code(sp_range code) { return add_critical_code(from_c(code)); }
void sp_remove_critical_code(sp_range code) { remove_critical_code(from_c(code)); }
int sp_stop_signal() { return stop_signal(); }
bool sp_set_stop_signal(int signal_number) { return set_stop_signal(signal_number); }
void sp_stop_on_alternate_stacks() { stop_on_alternate_stacks(); }

void sp_with_pinned_modules(void (*body)(const sp_pinned_modules*, void*), void* data) {
  with_pinned_modules([=](const PinnedModules& pinned) {
    body(reinterpret_cast<const sp_pinned_modules*>(&pinned), data);
  });
}

void sp_for_each_data_segment(const sp_pinned_modules* pinned,
                              void (*visit)(const char*, sp_range, void*), void* data) {
  unwrap<PinnedModules>(pinned).for_each_data_segment(
      [=](const DataSegment& segment) { visit(segment.module_path, to_c(segment.range), data); });
}

size_t sp_events_read(sp_event* events, size_t capacity, uint64_t after) {
  std::size_t count = 0;
  for (Event event; count < capacity && read_events({&event, 1}, after) == 1; ++count) {
    events[count] = std::bit_cast<sp_event>(event);
    after = event.sequence;
  }
  return count;
}
