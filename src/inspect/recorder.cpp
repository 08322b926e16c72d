#include "inspect/recorder.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/modules.hpp>

#include <bit>

#include "base/check.hpp"
#include "collect/collector.hpp"

namespace stillpoint::inspect {
namespace {

using gc::collector;
using gc::Phase;
using std::chrono::nanoseconds;

static_assert(static_cast<std::size_t>(Phase::kRunning) + 1 == kPhaseCount);

// Between collections, the heap is recorded once a tick, and more often while it is still small.
constexpr nanoseconds kTick = std::chrono::milliseconds(10);
constexpr std::size_t kBytesPerLook = std::size_t{256} << 10;

std::uint32_t current_tick() { return static_cast<std::uint32_t>(monotonic_time() / kTick); }

NativeId own_thread() {
  const Thread* self = Thread::current();
  return self != nullptr ? self->native_id() : 0;
}

}  // namespace

Recorder::Recorder(const char* path) {
  TextWriter(path_) << path;
  notice_new_process();
}

// A child has its parent's chunk mapped, and must leave it alone.
void Recorder::notice_new_process() {
  if (process_ == process_generation()) return;
  process_ = process_generation();
  start_ = monotonic_time();
  mutex_.reset_after_fork();
  if (!chunk_.empty()) os::unmap_appended(std::exchange(chunk_, {}));
  used_ = stops_ = allocated_ = 0;
  threads_.clear();
  last_count_ = collector.bytes_ever_allocated();

  os::Path executable;
  append(Record::kProcess, {}, own_executable_path(executable));
  record_heap();
}

// Never zero, which stands for no time.
std::uint64_t Recorder::since_start(nanoseconds time) const {
  return std::max<std::int64_t>((time - start_).count(), 1);
}

bool Recorder::open_chunk() {
  if (!chunk_.empty()) os::unmap_appended(std::exchange(chunk_, {}));
  auto* blank = static_cast<char*>(map_pages(kChunkBytes));
  int error = ENOMEM;
  if (blank != nullptr) {
    char* end = std::ranges::copy(kRecordingMagic, blank).out;
    end = encode(encode(encode(end, kRecordingVersion), os::own_process_id()), start_.count());
    used_ = end - blank;
    error = os::append_and_map(path_.data(), {blank, kChunkBytes}, chunk_);
    unmap_pages(blank, kChunkBytes);
  }
  failed_ = error != 0;
  if (failed_)
    report("the recording ends here: cannot add to ", path_.data(), " (errno ", error, ')');
  return !failed_;
}

void Recorder::append(Record type, std::initializer_list<std::uint64_t> numbers,
                      std::string_view text) {
  const ScopedLock lock(mutex_);
  const std::size_t most = (numbers.size() + 3) * kMaxNumberBytes + text.size();
  if (failed_ || (used_ + most > chunk_.size() && !open_chunk())) return;
  char* const record = chunk_.data() + used_;
  char* end = encode(record + 1, numbers.size());
  for (const std::uint64_t number : numbers) end = encode(end, number);
  end = std::ranges::copy(text, encode(end, text.size())).out;
  used_ = end - chunk_.data();
  // Release: whoever reads the type, even of a process that was killed, finds the rest.
  std::atomic_ref(*record).store(static_cast<char>(type), std::memory_order_release);
}

void Recorder::record_heap() {
  // While other threads allocate, the count is a little off either way.
  const auto growth = static_cast<std::ptrdiff_t>(collector.bytes_ever_allocated() - last_count_);
  if (growth > 0) {
    last_count_ += growth;
    allocated_ += growth;
  }
  const gc::Heap& heap = collector.heap();
  append(Record::kHeap, {now(), allocated_, heap.occupied_bytes(), heap.pool().resident_bytes()});
  store_relaxed(claimed_at_record_, heap.claimed_bytes_ever());
  store_relaxed(tick_at_record_, current_tick());
}

void Recorder::on_claim() {
  const std::size_t claimed = collector.heap().claimed_bytes_ever();
  if (claimed - load_relaxed(claimed_at_look_) < kBytesPerLook) return;
  store_relaxed(claimed_at_look_, claimed);
  if (claimed - load_relaxed(claimed_at_record_) < claimed / 8 &&
      current_tick() == load_relaxed(tick_at_record_)) {
    return;
  }
  const gc::HeapLock lock;
  notice_new_process();
  record_heap();
}

void Recorder::record_thread_events() {
  std::array<Event, 16> events;
  while (const std::size_t count = read_events(events, last_event_)) {
    for (const Event& event : std::span(events).first(count)) {
      if (event.thread_id >= threads_.size()) continue;
      append(Record::kThreadEvent,
             {since_start(nanoseconds(event.time_ns)), threads_[event.thread_id].id,
              static_cast<std::uint64_t>(event.kind)});
    }
    last_event_ = events[count - 1].sequence;
  }
}

// Threads may name themselves late, so all are asked again, ever more rarely.
void Recorder::learn_threads(const StoppedWorld& world) {
  const bool asks_again = std::has_single_bit(++stops_);
  world.for_each_thread([&](const Thread& thread) {
    if (thread.id() >= threads_.size() && !threads_.resize(thread.id() + 1)) return;
    KnownThread& known = threads_[thread.id()];
    if (known.id == thread.native_id() && !asks_again) return;
    known = {thread.native_id(), false};
    has_unnamed_threads_ = true;
  });
}

// A name may come from a file, so this waits until the world runs.
void Recorder::name_threads() {
  if (!std::exchange(has_unnamed_threads_, false)) return;
  list_threads([&](const Thread& thread) {
    if (thread.id() >= threads_.size() || std::exchange(threads_[thread.id()].named, true)) return;
    append(Record::kThread, {thread.native_id()}, thread.name().data());
  });
}

void Recorder::on_phase(Phase phase, const StoppedWorld* world) {
  if (phase == Phase::kStopping) {
    notice_new_process();
    record_thread_events();  // While the ids still mean the threads of the last stop.
    record_heap();
    phases_ = {};
  }
  phases_[static_cast<std::size_t>(phase)] = now();
  if (phase == Phase::kRoots) learn_threads(*world);
  if (phase != Phase::kRunning) return;
  const auto& at = phases_;
  append(Record::kStop, {own_thread(), at[0], at[1], at[2], at[3], at[4], at[5], at[6]});
  record_thread_events();
  record_heap();
  name_threads();
}

void Recorder::on_pause(nanoseconds pause) {
  notice_new_process();
  const nanoseconds end = monotonic_time();
  append(Record::kPause, {own_thread(), since_start(end - pause), since_start(end)});
}

void Recorder::on_collected(const gc::Summary& summary) {
  const CollectionKind kind = summary.concurrent                   ? CollectionKind::kConcurrent
                              : summary.scope == gc::Scope::kYoung ? CollectionKind::kMinor
                                                                   : CollectionKind::kFull;
  append(Record::kCollection,
         {now(), static_cast<std::uint64_t>(kind), summary.reclaimed_bytes, summary.live_bytes});
}

void Recorder::on_shift(const gc::HelperShift& shift) {
  append(Record::kShift, {shift.helper, since_start(shift.start), now(), shift.scanned_bytes});
}

void Recorder::on_snapshot(nanoseconds start, const char* path) {
  notice_new_process();
  append(Record::kSnapshot, {since_start(start), now()}, path);
}

void Recorder::on_exit() {
  notice_new_process();
  record_thread_events();
  record_heap();
  append(Record::kExit, {now()});
}

}  // namespace stillpoint::inspect
