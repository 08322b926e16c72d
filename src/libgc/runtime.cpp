// Starts the collector, and answers its questions from libgc's variables and hooks.
#include "libgc/runtime.hpp"

#include <gc/gc_version.h>
#include <stillpoint/launcher.hpp>
#include <stillpoint/report.hpp>

#include <cstdio>
#include <cstdlib>

#include "base/check.hpp"
#include "base/stack_hygiene.hpp"
#include "inspect/inspector.hpp"
#include "libgc/checked_object.hpp"
#include "libgc/extras.hpp"
#include "libgc/output.hpp"

namespace stillpoint::libgc {
namespace {

void print_warning(char* format, GC_word argument) {
  // Not through a stdio stream, whose lock a thread may hold while it waits for the heap's.
  char text[512];
  std::snprintf(text, sizeof text, format, argument);
  write_text(error_stream.descriptor(), text);
}

void print_abort_message(const char* message) {
  if (message != nullptr) error_stream.print("stillpoint: ", message);
  while (client.loops_on_abort) {
  }
}

class LibgcClient final : public gc::Client {
 public:
  gc::Settings settings() const override {
    const std::size_t max_heap_bytes = client.max_heap_bytes.load(std::memory_order_relaxed);
    return {.interior_pointers = load_relaxed(GC_all_interior_pointers) != 0,
            .scans_modules = load_relaxed(GC_no_dls) == 0,
            .java_finalization = load_relaxed(GC_java_finalization) != 0,
            .disabled = load_relaxed(GC_dont_gc) != 0,
            .automatic = client.automatic_collection,
            .frugal = load_relaxed(GC_dont_expand) != 0,
            .returns_memory = client.returns_memory,
            .keeps_freed_slots = load_relaxed(GC_find_leak) != 0,
            .divisor = load_relaxed(GC_free_space_divisor),
            .min_allowance = client.min_bytes_allocated,
            .max_heap_bytes = max_heap_bytes != 0 ? max_heap_bytes : SIZE_MAX,
            .retries = load_relaxed(GC_max_retries),
            .pause_target = pause_target(),
            .abort_test = client.stop != never_stop ? client.stop.load() : nullptr};
  }

  void before_stop() override {
    if (const auto hook = client.on_start.load()) hook();
    ask_about_toggle_references();
  }

  void push_roots(const StoppedWorld& world) override {
    if (const auto hook = load_relaxed(GC_push_other_roots)) hook();
    if (!world) return;
    world.for_each_thread([](Thread& thread) {
      if (thread.is_main()) thread.set_stack_base(address_of(GC_stackbottom));
    });
    mark_toggle_references(*collector.tracer());
    if (const auto correct = client.correct_stack_pointer.load()) {
      world.inspect_threads(
          [=](const StoppedThread& stopped) { scan_correction(stopped, correct); });
    }
  }

  void after_marking(gc::Scope scope) override {
    mark_referents_of_disclaimed(*collector.tracer(), scope);
  }

  void before_reclaim(gc::Scope scope) override {
    forget_dead_toggle_references(collector.heap().space());
    select_disclaimed_objects(*collector.tracer(), scope);
    check_objects(collector.heap(), scope);
  }

  bool wants_segment(const DataSegment& segment) override {
    const auto filter = client.has_static_roots.load();
    return filter == nullptr ||
           filter(segment.module_path, pointer_to(segment.range.begin), segment.range.size()) != 0;
  }

  // The procedure only ever hands these stack pointers back to GC_mark_and_push.
  void run_mark_procedure(std::size_t index, Address object, Address environment) override {
    const GC_mark_proc procedure = client.mark_procedures[index];
    if (procedure == nullptr) abort_with("an object's descriptor names no mark procedure");
    Address entries[4];
    procedure(pointer_to<GC_word>(object), reinterpret_cast<GC_ms_entry*>(entries),
              reinterpret_cast<GC_ms_entry*>(std::end(entries)), environment);
  }

  void on_event(gc::Event event, const StoppedWorld* world) override {
    if (event == gc::Event::kReclaimEnd) show_disclaimed_objects();
    if (event == gc::Event::kEnd) dump_if_asked();
    if (event == gc::Event::kAfterStop) tell_of_threads(GC_EVENT_THREAD_SUSPENDED, *world);
    if (const auto hook = client.on_event.load()) hook(static_cast<GC_EventType>(event));
    if (event == gc::Event::kBeforeRestart) tell_of_threads(GC_EVENT_THREAD_UNSUSPENDED, *world);
  }

  void on_collected(const gc::Summary& summary) override { record_collection(summary); }

  void on_finalizable(Address object) override {
    if (const auto hook = client.on_finalizable.load()) hook(pointer_to(object));
  }

  void on_heap_resize() override {
    if (const auto hook = load_relaxed(GC_on_heap_resize)) hook(collector.heap_bytes());
  }

  void warn(const char* format, Address argument) override { libgc::warn(format, argument); }
  void offer_finalizers() override { libgc::offer_finalizers(); }

 private:
  static std::optional<std::chrono::nanoseconds> pause_target() {
    const unsigned long milliseconds = load_relaxed(GC_time_limit);
    if (milliseconds >= GC_TIME_UNLIMITED) return std::nullopt;
    return std::chrono::milliseconds(milliseconds) +
           std::chrono::nanoseconds(client.time_limit_nanoseconds);
  }

  // A correction only ever adds to what is scanned. One for a thread on a foreign stack adds
  // nothing, since the whole of that thread's own stack is scanned already.
  static void scan_correction(const StoppedThread& stopped, GC_sp_corrector_proc correct) {
    void* corrected = pointer_to(stopped.context().sp());
    correct(&corrected, pointer_to(stopped.thread().native_handle()));
    const AddressRange added{address_of(corrected), stopped.context().sp()};
    if (stopped.thread().stack().contains(added))
      GC_push_all_eager(corrected, pointer_to(added.end));
  }

  static void tell_of_threads(GC_EventType event, const StoppedWorld& world) {
    const auto hook = client.on_thread_event.load();
    if (hook == nullptr) return;
    world.for_each_thread([&](Thread& thread) {
      if (&thread != Thread::current()) hook(event, pointer_to(thread.native_handle()));
    });
  }
};

static_assert(static_cast<int>(gc::Event::kEnd) == GC_EVENT_END);
static_assert(static_cast<int>(gc::Event::kAfterRestart) == GC_EVENT_POST_START_WORLD);

constinit LibgcClient libgc_client;
constinit std::atomic<bool> initialized = false;

// Returns the size of heap that the environment asks for.
std::size_t start_collector(const Thread* self) {
  const HeapLock lock;
  if (is_initialized()) return 0;
  const Environment environment = read_environment();
  collector.start(libgc_client, environment.options);
  inspect::start(libgc_client);
  if (!may_count_on_one_thread()) collector.allow_lasting_helpers();
  const AddressRange heap = collector.heap().space().possible_range();
  GC_least_plausible_heap_addr = pointer_to(heap.begin);
  GC_greatest_plausible_heap_addr = pointer_to(heap.end);
  if (GC_stackbottom == nullptr && self != nullptr && self->is_main()) {
    GC_stackbottom = pointer_to<char>(self->stack().end);
  }
  // libgc counts a first collection of the empty heap, which has nothing to do.
  if (GC_dont_precollect == 0) GC_gc_no = 1;
  notify_launcher();
  dump_if_asked();
  initialized.store(true, std::memory_order_release);
  return environment.initial_heap_bytes;
}

}  // namespace

constinit ClientState client{
    .warn = print_warning, .abort = print_abort_message, .stop = never_stop};

int never_stop() { return 0; }

bool is_initialized() { return initialized.load(std::memory_order_acquire); }

void ensure_initialized() {
  const Thread* self = Thread::attach();
  if (is_initialized()) return;
  const std::size_t bytes = start_collector(self);
  if (GC_get_find_leak() != 0) find_leaks_at_exit();
  if (bytes != 0 && !collector.promise(bytes)) {
    warn("GC Warning: There is no room for a GC_INITIAL_HEAP_SIZE of %zu bytes\n", bytes);
  }
}

void find_leaks_at_exit() {
  static constinit std::atomic<bool> arranged = false;
  if (arranged.exchange(true)) return;
  std::atexit([] {
    if (is_initialized() && GC_get_find_leak() != 0) GC_gcollect();
  });
}

void client_uses_threads() {
  store_relaxed(GC_parallel, static_cast<int>(collector.allow_lasting_helpers()));
}

void retire_helpers() {
  if (is_initialized()) collector.retire_helpers();
}

void warn(const char* format, GC_word argument) {
  client.warn.load()(const_cast<char*>(format), argument);
}

void abort_with(const char* message) {
  client.abort.load()(message);
  std::abort();
}

}  // namespace stillpoint::libgc

using namespace stillpoint::libgc;

void GC_init() { ensure_initialized(); }
int GC_is_init_called() { return is_initialized(); }
void GC_deinit() { retire_helpers(); }

unsigned GC_get_version() {
  return GC_VERSION_MAJOR << 16 | GC_VERSION_MINOR << 8 | GC_VERSION_MICRO;
}

void GC_start_mark_threads() {
  ensure_initialized();
  client_uses_threads();
}

void GC_alloc_lock() { collector.lock(); }
void GC_alloc_unlock() { collector.unlock(); }

void* GC_call_with_alloc_lock(GC_fn_type function, void* data) {
  const HeapLock lock;
  return function(data);
}

void GC_ignore_warn_proc(char* format, GC_word argument) {
  if (client.prints_statistics) print_warning(format, argument);
}

void GC_abort_on_oom() {
  error_stream.print("stillpoint: out of memory");
  client.abort.load()(nullptr);
  std::exit(EXIT_FAILURE);
}

void* GC_clear_stack(void* result) {
  stillpoint::clear_stack_below<8192>();
  return result;
}

void GC_noop1(GC_word value) { SP_KEEP(value); }
