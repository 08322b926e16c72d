#include "runtime.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "platform.hpp"

namespace pebble {
namespace {

using namespace stillpoint;

constexpr int kMaxPrintedDepth = 50;

Enter enter;
StopMode stop_mode;
thread_local Mutator mutator;

std::mutex threads_mutex;
std::map<Value, NativeHandle> unjoined_threads;
std::intptr_t threads_started = 0;

void require(bool condition, const char* failure) {
  if (condition) return;
  std::fprintf(stderr, "pebble: %s\n", failure);
  std::_Exit(1);
}

void become_mutator() {
  Thread* self = Thread::attach();
  require(self != nullptr && prepare_thread_for_faults(), "out of memory");
  self->set_stop_mode(stop_mode);
  mutator.poll_word = self->poll_word();
  mutator.transition_slot = self->transition_slot();
  mutator.pair_cursor =
      stillpoint_gc_get_cursor(STILLPOINT_GC_LAYOUT_VERSION, sizeof(Pair), 0, &mutator.pair_bytes);
  require(mutator.pair_cursor != nullptr, "the collector has another allocation sequence");
}

// A call from C into Pebble.
struct Call : Entry {
  Value result = kNil;

  void run(Value first, Value second) { result = enter(first, second, this, &mutator); }

  Value outcome() const {
    if (thrown != nullptr) rethrow(*thrown);
    return result;
  }
};

void append(std::string& text, Value value, int depth = 0) {
  if (is_integer(value)) {
    text += std::to_string(to_integer(value));
  } else if (value == kNil) {
    text += "nil";
  } else if (!is_pair(value)) {
    text += to_string(value);
  } else if (depth == kMaxPrintedDepth) {
    text += "...";
  } else {
    for (const char* gap = "("; is_pair(value); value = to_pair(value).rest, gap = " ") {
      append(text += gap, to_pair(value).first, depth + 1);
    }
    if (value != kNil) append(text += " . ", value);
    text += ")";
  }
}

// Output can block for any length of time, and no collection should wait for that.
void write(FILE* stream, const std::string& text) {
  run_blocking([&] {
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
  });
}

}  // namespace

bool run_program(Enter trampoline, const void* main, StopMode mode) {
  enter = trampoline;
  stop_mode = mode;
  GC_INIT();
  GC_set_oom_fn([](std::size_t) -> void* { return require(false, "out of memory"), nullptr; });
  require(catch_faults(throw_fault), "cannot catch faults");
  become_mutator();

  Call call{{main}};
  call.run(kNil, kNil);
  if (call.thrown == nullptr) return true;
  std::string report = "uncaught exception: ";
  append(report, call.thrown->value);
  write(stderr, report + "\n" + call.thrown->trace);
  return false;
}

void builtin::poll() { Thread::current()->poll(); }

// The inline sequence found the cursor empty. This refills it.
Value builtin::allocate_pair() { return address_of(GC_malloc(sizeof(Pair))); }

Value builtin::collect() {
  GC_gcollect();
  return kNil;
}

Value builtin::print(const Value* first, std::size_t count) {
  std::string line;
  for (std::size_t i = 0; i < count; ++i) append(line += i == 0 ? "" : " ", *(first - i));
  write(stdout, line + "\n");
  return kNil;
}

Value builtin::trace() {
  write(stdout, stack_trace());
  return kNil;
}

// An exception must not discard qsort's frames, so it waits in `call` until qsort has returned.
Value builtin::sort(const void* less, Value list) {
  std::size_t count = 0;
  for (Value rest = list; is_pair(rest); rest = to_pair(rest).rest) ++count;
  auto* values = static_cast<Value*>(GC_malloc(count * sizeof(Value)));
  Value rest = list;
  for (std::size_t i = 0; i < count; ++i, rest = to_pair(rest).rest)
    values[i] = to_pair(rest).first;

  Call call{{less}};
  const auto compare = [](const void* left, const void* right, void* opaque) {
    Call& is_less = *static_cast<Call*>(opaque);
    if (is_less.thrown != nullptr) return 0;
    is_less.run(*static_cast<const Value*>(right), *static_cast<const Value*>(left));
    return is_less.result != kNil ? 1 : -1;
  };
  platform::sort(values, count, sizeof(Value), compare, &call);
  GC_reachable_here(list);  // While qsort works, some values are only in its own buffer.
  call.outcome();

  Value sorted = kNil;
  while (count-- != 0) {
    const Value pair = allocate_pair();
    to_pair(pair) = {values[count], sorted};
    sorted = pair;
  }
  return sorted;
}

// The thread layer keeps the call alive until the thread starts, and again until it is joined.
Value builtin::spawn(const void* code, Value argument) {
  const auto start = [](void* opaque) {
    Call& call = *static_cast<Call*>(opaque);
    become_mutator();
    call.run(call.result, kNil);
    return opaque;
  };
  Call* call = new (GC_malloc(sizeof(Call))) Call{{code}, argument};
  NativeHandle handle = 0;
  const int error = platform::with_thread_attributes(
      [&](const void* attributes) { return create_thread(&handle, attributes, start, call); });
  static const std::string kFailure = "cannot start a thread";
  if (error != 0) throw_value(from_string(kFailure));

  const std::scoped_lock lock(threads_mutex);
  return unjoined_threads.emplace(from_integer(++threads_started), handle).first->first;
}

Value builtin::join(Value thread) {
  NativeHandle handle = 0;
  if (const std::scoped_lock lock(threads_mutex);
      const auto entry = unjoined_threads.extract(thread)) {
    handle = entry.mapped();
  }
  void* call = nullptr;
  static const std::string kFailure = "not a thread that can be joined";
  if (handle == 0 || join_thread(handle, &call) != 0) throw_value(from_string(kFailure));
  return static_cast<Call*>(call)->outcome();
}

}  // namespace pebble
