#include <stillpoint/unwind.h>

#include "base/c_bridge.hpp"
#include "unwind/backtrace.hpp"
#include "unwind/c_walker.hpp"
#include "unwind/unwinder.hpp"

using namespace stillpoint;

namespace {

static_assert(SP_UNKNOWN == static_cast<int>(FrameKind::kUnknown));
static_assert(SP_CODE_UNFIT_FOR_EXCEPTIONS == static_cast<int>(CodeStatus::kUnfitForExceptions));
static_assert(SP_WALK_NO_PROGRESS == static_cast<int>(WalkEnd::kNoProgress));
static_assert(SP_DEBUGGER_INVOKE == static_cast<int>(TransitionKind::kDebuggerInvoke));
static_assert(offsetof(sp_transition, registers) == offsetof(Transition, registers) &&
              sizeof(sp_transition) >= sizeof(Transition));

sp_code_status add(const sp_code_info& code, const sp_rules* rules,
                   std::span<const std::uint8_t> eh_frame, unsigned visibility) {
  if (static_cast<unsigned>(code.kind) > SP_CRITICAL) return SP_CODE_BAD_KIND;
  return static_cast<sp_code_status>(register_code({
      .range = {code.range.begin, code.range.end},
      .name = code.name != nullptr ? code.name : "",
      .kind = static_cast<CodeKind>(code.kind),
      .rules = reinterpret_cast<const FrameRules*>(rules),
      .eh_frame = eh_frame,
      .user_data = code.user_data,
      .visibility = {.exceptions = (visibility & SP_SHOW_TO_EXCEPTIONS) != 0,
                     .debugger = (visibility & SP_SHOW_TO_DEBUGGER) != 0,
                     .profiler = (visibility & SP_SHOW_TO_PROFILER) != 0},
  }));
}

bool copy_out(const CodeInfo* code, sp_code_info* result) {
  if (code == nullptr) return false;
  *result = {{code->range.begin, code->range.end},
             code->name.data(),  // NOLINT(bugprone-suspicious-stringview-data-usage): terminated
             code->user_data,
             static_cast<sp_frame_kind>(code->kind)};
  return true;
}

const Thread* from_c(const sp_thread* thread) { return reinterpret_cast<const Thread*>(thread); }
FrameRules& from_c(sp_rules* rules) { return unwrap<FrameRules>(rules); }
const Frame& from_c(const sp_frame* frame) { return unwrap<Frame>(frame); }

}  // namespace

void sp_rules_init(sp_rules* rules) { construct_in<FrameRules>(rules); }
void sp_rules_destroy(sp_rules* rules) { from_c(rules).~FrameRules(); }
void sp_rules_pushed(sp_rules* rules, size_t at, unsigned which) {
  from_c(rules).pushed(at, which);
}
void sp_rules_popped(sp_rules* rules, size_t at, unsigned which) {
  from_c(rules).popped(at, which);
}
void sp_rules_saved(sp_rules* rules, size_t at, unsigned which, ptrdiff_t offset_from_sp) {
  from_c(rules).saved(at, which, offset_from_sp);
}
void sp_rules_restored(sp_rules* rules, size_t at, unsigned which) {
  from_c(rules).restored(at, which);
}
void sp_rules_stack_grew(sp_rules* rules, size_t at, size_t bytes) {
  from_c(rules).stack_grew(at, bytes);
}
void sp_rules_stack_shrank(sp_rules* rules, size_t at, size_t bytes) {
  from_c(rules).stack_shrank(at, bytes);
}
void sp_rules_frame_pointer_set(sp_rules* rules, size_t at, unsigned which, ptrdiff_t offset) {
  from_c(rules).frame_pointer_set(at, which, offset);
}
void sp_rules_stack_reset(sp_rules* rules, ptrdiff_t offset) { from_c(rules).stack_reset(offset); }
void sp_rules_epilogue_begins(sp_rules* rules) { from_c(rules).epilogue_begins(); }
void sp_rules_epilogue_ended(sp_rules* rules, size_t at) { from_c(rules).epilogue_ended(at); }
void sp_rules_outermost(sp_rules* rules, size_t at) { from_c(rules).outermost(at); }
const char* sp_rules_error(const sp_rules* rules) { return unwrap<FrameRules>(rules).error(); }

sp_code_status sp_code_register(const sp_code_info* code, const sp_rules* rules,
                                unsigned visibility) {
  return add(*code, rules, {}, visibility);
}
sp_code_status sp_code_register_eh_frame(const sp_code_info* code, const void* eh_frame,
                                         size_t size, unsigned visibility) {
  return add(*code, nullptr, {static_cast<const std::uint8_t*>(eh_frame), size}, visibility);
}
const char* sp_code_describe(sp_code_status status) {
  return describe(static_cast<CodeStatus>(status));
}
bool sp_code_unregister(uintptr_t begin) { return unregister_code(begin); }
bool sp_code_find(uintptr_t address, sp_code_info* code) {
  const std::optional found = find_code(address);
  return copy_out(found ? &*found : nullptr, code);
}

sp_transition** sp_transition_slot(sp_thread* self) {
  return reinterpret_cast<sp_transition**>(unwrap<Thread>(self).transition_slot());
}
void sp_transition_run(sp_thread* self, const sp_context* interrupted, sp_callback body,
                       void* data) {
  if (interrupted == nullptr) {
    const ScopedTransition record(unwrap<Thread>(self));
    return body(data);
  }
  const ScopedTransition record(unwrap<Thread>(self), TransitionKind::kDebuggerInvoke,
                                unwrap<Context>(interrupted));
  body(data);
}

sp_frame_kind sp_frame_kind_of(const sp_frame* frame) {
  return static_cast<sp_frame_kind>(from_c(frame).kind());
}
bool sp_frame_code(const sp_frame* frame, sp_code_info* code) {
  return copy_out(from_c(frame).code(), code);
}
uintptr_t sp_frame_ip(const sp_frame* frame) { return from_c(frame).ip(); }
bool sp_frame_interrupted(const sp_frame* frame) { return from_c(frame).interrupted(); }
uintptr_t sp_frame_instruction(const sp_frame* frame) { return from_c(frame).instruction(); }
uintptr_t sp_frame_sp(const sp_frame* frame) { return from_c(frame).sp(); }
uintptr_t sp_frame_cfa(const sp_frame* frame) { return from_c(frame).cfa(); }
bool sp_frame_value(const sp_frame* frame, unsigned which, uintptr_t* value) {
  const std::optional found = from_c(frame).value(which);
  *value = found.value_or(0);
  return found.has_value();
}
uintptr_t* sp_frame_location(const sp_frame* frame, unsigned which) {
  return from_c(frame).location(which);
}
const sp_transition* sp_frame_transition(const sp_frame* frame) {
  return reinterpret_cast<const sp_transition*>(from_c(frame).transition());
}

void sp_walker_from_context(sp_walker* walker, const sp_context* context, const sp_thread* thread) {
  construct_in<CWalker>(walker, unwrap<Context>(context), from_c(thread));
}
void sp_walker_from_signal(sp_walker* walker, const void* system_context) {
  construct_in<CWalker>(walker, Context::from_signal(system_context), Thread::current());
}
const sp_frame* sp_walker_next(sp_walker* walker) {
  StackWalker& inner = unwrap<CWalker>(walker).walker;
  return inner.next() ? to_c(&inner.frame()) : nullptr;
}
sp_walk_end sp_walker_end(const sp_walker* walker) {
  return static_cast<sp_walk_end>(unwrap<CWalker>(walker).walker.end());
}
bool sp_walker_apply_to_stopped(const sp_walker* walker, const sp_stopped_thread* stopped) {
  return unwrap<StoppedThread>(stopped).set_context(unwrap<CWalker>(walker).context);
}
void sp_walker_apply_to_signal(const sp_walker* walker, void* system_context) {
  unwrap<CWalker>(walker).context.apply_to_signal(system_context);
}

sp_walk_end sp_walk_stack(bool (*visit)(const sp_frame*, void*), void* data) {
  return static_cast<sp_walk_end>(
      walk_from_caller([&](const Frame& frame) { return visit(to_c(&frame), data); }));
}
const char* sp_walk_describe(sp_walk_end end) { return name_of(static_cast<WalkEnd>(end)); }

size_t sp_backtrace(uintptr_t* addresses, size_t capacity) {
  return trace_from_caller({addresses, capacity});
}
size_t sp_backtrace_context(const sp_context* context, const sp_thread* thread,
                            uintptr_t* addresses, size_t capacity) {
  return backtrace(unwrap<Context>(context), from_c(thread), {addresses, capacity});
}
size_t sp_backtrace_signal(const void* system_context, uintptr_t* addresses, size_t capacity) {
  return backtrace(Context::from_signal(system_context), Thread::current(), {addresses, capacity});
}
