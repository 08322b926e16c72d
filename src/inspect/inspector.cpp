// A signal only leaves a request for a snapshot. The next thread to need memory serves it, inside
// its call, where hooks may run. If none does, the program is idle, and the monitor takes a
// snapshot without hooks. That is safe at any instruction, because it frees nothing.
//
// The snapshot at exit is taken inside the main thread's call to exit, before any handler or static
// destructor has taken apart what hooks need. Failing that, it comes later and runs no hook.
#include "inspect/inspector.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/workers.hpp>

#include <charconv>
#include <cstring>
#include <new>

#include "base/check.hpp"
#include "inspect/recorder.hpp"
#include "inspect/snapshot.hpp"

namespace stillpoint::inspect {

constinit Sampler* sampler = nullptr;

namespace {

using gc::collector;

constexpr std::chrono::nanoseconds kIdleAfter = std::chrono::milliseconds(200);

constinit SnapshotSource source;

const char* text_variable(const char* name) {
  const char* value = os::trusted_variable(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

// Zero if it is not set.
std::size_t number_variable(const char* name) {
  const char* text = text_variable(name);
  if (text == nullptr) return 0;
  const char* end = text + std::strlen(text);
  std::size_t number = 0;
  const std::from_chars_result result = std::from_chars(text, end, number);
  if (result.ec == std::errc{} && result.ptr == end) return number;
  report("ignoring ", name, "=\"", text, "\": expected nothing but digits");
  return 0;
}

// Mapped, because every collection scans static data.
template <typename T>
T* create(auto... arguments) {
  void* pages = map_pages(sizeof(T));
  if (pages == nullptr) report("there is no memory for inspecting the collector");
  return pages != nullptr ? new (pages) T(arguments...) : nullptr;
}

class Inspector final : public gc::Observer {
 public:
  Inspector(const char* recording, const char* snapshot) {
    if (recording != nullptr) recorder_ = create<Recorder>(recording);
    if (snapshot == nullptr) return;
    TextWriter(snapshot_path_) << snapshot;
    owner_ = number_variable(kOwnerVariable);
    if (owner_ == 0) owner_ = os::own_process_id();
    const std::size_t signal = number_variable(kSignalVariable);
    awaits_signal_ = signal != 0 && os::note_signal(static_cast<int>(signal), requested_);
    if (signal != 0 && !awaits_signal_) report("cannot take snapshots at signal ", signal);
  }

  void on_phase(gc::Phase phase, const StoppedWorld* world) override {
    if (recorder_ != nullptr) recorder_->on_phase(phase, world);
  }
  void on_pause(std::chrono::nanoseconds pause) override {
    if (recorder_ != nullptr) recorder_->on_pause(pause);
  }
  void on_collected(const gc::Summary& summary) override {
    if (recorder_ != nullptr) recorder_->on_collected(summary);
  }
  void on_shift(const gc::HelperShift& shift) override {
    if (recorder_ != nullptr) recorder_->on_shift(shift);
  }
  void before_reclaim(gc::Scope scope) override {
    if (sampler != nullptr) sampler->forget_dead(scope);
  }

  void before_claim() override {
    if (recorder_ != nullptr) recorder_->on_claim();
    if (snapshot_path_[0] == '\0' || gc::Collector::is_locked_here()) return;
    if (const Thread* self = Thread::current();
        self != nullptr && self->is_main() && !std::exchange(awaits_exit_, true)) {
      os::run_as_exit_begins([] { instance->take_last_snapshot(Occasion::kExit); });
    }
    if (!awaits_signal_) return;
    if (watched_process_.load(std::memory_order_relaxed) != process_generation()) keep_watch();
    if (requested_.load(std::memory_order_relaxed)) serve_request(Occasion::kSignal);
  }

  void on_exit() {
    if (std::exchange(has_exited_, true)) return;
    take_last_snapshot(Occasion::kLateExit);
    // A signal handler may have called exit in the middle of a record.
    if (recorder_ == nullptr || gc::Collector::is_locked_here()) return;
    const gc::HeapLock lock;
    recorder_->on_exit();
  }

  static inline constinit Inspector* instance = nullptr;

 private:
  // FILE or FILE.NUMBER in the process that was launched; in any other, FILE.pidPID comes first.
  void take_snapshot(Occasion occasion, unsigned number) {
    MappedVector<char> path;  // A fiber's stack may be small.
    if (!path.resize(snapshot_path_.size() + 64)) return;
    TextWriter name(path);
    name << snapshot_path_.data();
    if (os::own_process_id() != owner_) name << ".pid" << os::own_process_id();
    if (number != 0) name << '.' << number;

    const std::chrono::nanoseconds began = monotonic_time();
    if (const int error = write_snapshot(path.data(), occasion, source)) {
      report("cannot write the snapshot ", path.data(), ": ", explain(error));
    } else {
      if (number != 0) report("wrote the snapshot ", path.data());
      const gc::HeapLock lock;
      if (recorder_ != nullptr) recorder_->on_snapshot(began, path.data());
    }
    path.release();
  }

  void take_last_snapshot(Occasion occasion) {
    if (snapshot_path_[0] == '\0' ||
        exited_process_.exchange(process_generation()) == process_generation())
      return;
    if (Thread::attach() != nullptr) take_snapshot(occasion, 0);
  }

  static const char* explain(int error) {
    return error == EDEADLK  ? "the program is inside a call to the collector"
           : error == EAGAIN ? "a thread cannot be stopped"
           : error == EEXIST ? "that is not a regular file"
                             : std::strerror(error);
  }

  void serve_request(Occasion occasion) {
    if (!requested_.exchange(false, std::memory_order_relaxed)) return;
    seen_waiting_.store(false, std::memory_order_relaxed);
    take_snapshot(occasion, served_.fetch_add(1, std::memory_order_relaxed) + 1);
  }

  // A child has no monitor, and neither has a process that has just retired its helpers.
  void keep_watch() {
    const bool watching = watch_.schedule(kIdleAfter);
    watched_process_.store(watching ? process_generation() : 0, std::memory_order_relaxed);
  }

  // On the monitor.
  void look_for_request() {
    if (seen_waiting_.exchange(false, std::memory_order_relaxed)) {
      serve_request(Occasion::kIdle);
    } else if (requested_.load(std::memory_order_relaxed)) {
      const gc::HeapLock lock;  // A program in a long collection is not idle.
      seen_waiting_.store(true, std::memory_order_relaxed);
    }
    // The monitor must not keep alive a process whose own threads have all ended.
    bool any_thread = false;
    list_threads([&](Thread&) { any_thread = true; });
    any_thread ? keep_watch() : watched_process_.store(0, std::memory_order_relaxed);
  }

  Recorder* recorder_ = nullptr;
  os::Path snapshot_path_{};
  std::uint64_t owner_ = 0;
  bool has_exited_ = false;
  bool awaits_exit_ = false;  // The main thread's.
  std::atomic<std::uint32_t> exited_process_ = 0;

  bool awaits_signal_ = false;
  std::atomic<bool> requested_ = false;
  std::atomic<bool> seen_waiting_ = false;
  std::atomic<unsigned> served_ = 0;
  std::atomic<std::uint32_t> watched_process_ = 0;
  Duty watch_{[] { instance->look_for_request(); }};
};

}  // namespace

void start(gc::Client& client) {
  source = {&client, nullptr, monotonic_time()};
  if (const std::size_t interval = number_variable(kSampleVariable)) {
    source.sampler = sampler = create<Sampler>(interval);
  }
  const char* recording = text_variable(kRecordVariable);
  const char* snapshot = text_variable(kSnapshotVariable);
  if (recording == nullptr && snapshot == nullptr && sampler == nullptr) return;
  Inspector::instance = create<Inspector>(recording, snapshot);
  if (Inspector::instance == nullptr) return;
  collector.observe(*Inspector::instance);
  os::run_at_exit([] { Inspector::instance->on_exit(); });
}

int write_snapshot(const char* path) { return write_snapshot(path, Occasion::kCall, source); }

}  // namespace stillpoint::inspect
