// The recording: what the collector did and when, for statistics, traces and reports.
//
// Every process of a run appends chunks to one file and stores its records straight into their
// mapped pages. So a record costs no system call, and none is lost to a crash, to _exit or to a
// program that closes descriptors.
#pragma once

#include <stillpoint/event_log.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <initializer_list>
#include <span>

#include "base/mapped_vector.hpp"
#include "collect/client.hpp"
#include "collect/observer.hpp"
#include "inspect/format.hpp"
#include "os/inspection.hpp"

namespace stillpoint::inspect {

// Needs the heap lock, except where it says otherwise.
class Recorder {
 public:
  explicit Recorder(const char* path);

  void on_phase(gc::Phase phase, const StoppedWorld* world);
  void on_pause(std::chrono::nanoseconds pause);
  void on_collected(const gc::Summary& summary);
  void on_snapshot(std::chrono::nanoseconds start, const char* path);
  void on_exit();
  // Takes the lock now and then, to record how the heap grows between collections.
  void on_claim();
  // On a helper thread.
  void on_shift(const gc::HelperShift& shift);

 private:
  struct KnownThread {
    NativeId id;
    bool named;
  };

  void notice_new_process();
  std::uint64_t since_start(std::chrono::nanoseconds time) const;
  std::uint64_t now() const { return since_start(monotonic_time()); }
  void append(Record type, std::initializer_list<std::uint64_t> numbers,
              std::string_view text = "");
  bool open_chunk();

  void record_heap();
  void record_thread_events();
  void learn_threads(const StoppedWorld& world);
  void name_threads();

  os::Path path_;
  std::uint32_t process_ = 0;
  std::chrono::nanoseconds start_{};

  // Threads of the program take it only under the heap lock, so none is stopped while it holds it.
  Mutex mutex_;
  std::span<char> chunk_;
  std::size_t used_ = 0;
  bool failed_ = false;

  std::array<std::uint64_t, kPhaseCount> phases_{};
  std::uint64_t stops_ = 0;
  std::uint64_t last_event_ = 0;
  MappedVector<KnownThread> threads_;  // By Thread::id.
  bool has_unnamed_threads_ = false;

  std::uint64_t allocated_ = 0;  // The collector's own count wraps at the size of a word.
  std::size_t last_count_ = 0;
  std::size_t claimed_at_look_ = 0;
  std::size_t claimed_at_record_ = 0;
  std::uint32_t tick_at_record_ = 0;
};

}  // namespace stillpoint::inspect
