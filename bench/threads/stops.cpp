// Stops and blocking regions, beside libgc and beside the least that a signal can cost.
//
// A round trip lasts until every thread runs again. StoppedWorld does not wait for that, so the
// benchmark does.

#include <stillpoint/threads.hpp>

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <thread>

#include "contest.hpp"

namespace stillpoint::bench {
namespace {

using namespace std::chrono_literals;
using Start = void* (*)(void*);

template <typename Signature>
Signature* libgc(const char* name) {
  static void* const library = dlopen(SYSTEM_LIBGC, RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) std::abort();
  return reinterpret_cast<Signature*>(function);
}

std::atomic<int> started;
std::vector<pid_t> thread_ids(512);

void note_start() {
  static std::atomic<int> next;
  thread_ids[next++] = gettid();
  ++started;
}

void* read_for_ever(void*) {
  static const int empty_pipe = [] {
    int ends[2];
    return pipe(ends) == 0 ? ends[0] : -1;
  }();
  note_start();
  for (char byte; read(empty_pipe, &byte, 1) < 0 && errno == EINTR;) {
  }
  std::abort();
}

void* spin_for_ever(void*) {
  note_start();
  for (;;) std::atomic_signal_fence(std::memory_order_seq_cst);
}

void* poll_for_ever(void*) {
  Thread& self = *Thread::current();
  self.set_stop_mode(StopMode::kCooperative);
  note_start();
  for (;;) self.poll();
}

void* block_in_stillpoint(void*) {
  run_blocking([] { read_for_ever(nullptr); });
  return nullptr;
}

void* block_in_libgc(void*) {
  return libgc<void*(Start, void*)>("GC_do_blocking")(read_for_ever, nullptr);
}

void start_threads(int count, auto create, Start body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  for (int index = 0; index < count; ++index) {
    pthread_t thread;
    if (create(&thread, &attributes, body, nullptr) != 0) std::abort();
  }
  while (started < count) std::this_thread::sleep_for(100us);
}

void start_in_stillpoint(int count, Start body) {
  Thread::attach();
  start_threads(count, create_thread, body);
}

void start_in_libgc(int count, Start body) {
  libgc<void(unsigned)>("GC_set_markers_count")(1);
  libgc<void()>("GC_init")();
  start_threads(count, libgc<decltype(pthread_create)>("GC_pthread_create"), body);
}

Times time_rounds(int threads, auto stop, auto restart) {
  return median_of(std::clamp(2000 / threads, 5, 40), [&] {
    std::this_thread::sleep_for(1ms);
    const Stopwatch watch;
    stop();
    const double stopped = watch.microseconds();
    restart();
    return Times{stopped, watch.microseconds()};
  });
}

Times stop_in_stillpoint(int count, Start body) {
  start_in_stillpoint(count, body);
  std::vector<Thread*> threads;
  list_threads([&](Thread& thread) { threads.push_back(&thread); });
  std::optional<StoppedWorld> world;
  const auto stop = [&] {
    if (!world.emplace()) std::abort();
  };
  return time_rounds(count, stop, [&] {
    world.reset();
    for (const Thread* thread : threads) {
      for (int turn = 0; thread->state() == ThreadState::kReleased; ++turn) {
        turn < 50 ? cpu_relax() : yield_cpu();
      }
    }
  });
}

Times stop_in_libgc(int count, Start body) {
  start_in_libgc(count, body);
  return time_rounds(count, libgc<void()>("GC_stop_world_external"),
                     libgc<void()>("GC_start_world_external"));
}

// Signal each thread, count arrivals on a futex, wake all, and count them out again.
Times stop_barely(int count, Start body) {
  static std::atomic<std::uint32_t> awaited;
  static std::atomic<std::uint32_t> round;
  const auto await_all = [] {
    while (const std::uint32_t left = awaited) wait_on_address(awaited, left);
  };
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    const std::uint32_t mine = round;
    if (--awaited == 0) wake_one(awaited);
    while (round == mine) wait_on_address(round, mine);
    if (--awaited == 0) wake_one(awaited);
  };
  sigaction(SIGUSR1, &action, nullptr);
  start_threads(count, pthread_create, body);
  const pid_t process = getpid();
  const auto stop = [&] {
    awaited = count;
    for (int index = 0; index < count; ++index) tgkill(process, thread_ids[index], SIGUSR1);
    await_all();
  };
  return time_rounds(count, stop, [&] {
    awaited = count;
    ++round;
    wake_all(round);
    await_all();
  });
}

void compare_signals(const std::string& title, int count, Start body) {
  hold_contest({title + ": stop", title + ": round trip"},
               {{"Stillpoint", [=] { return stop_in_stillpoint(count, body); }},
                {"libgc", [=] { return stop_in_libgc(count, body); }},
                {"floor", [=] { return stop_barely(count, body); }}});
}

void compare_blocked_worlds() {
  const auto ours = [] {
    start_in_stillpoint(512, block_in_stillpoint);
    return time_batches(500, [] { const StoppedWorld world; });
  };
  const auto theirs = [] {
    start_in_libgc(512, block_in_libgc);
    auto* const stop = libgc<void()>("GC_stop_world_external");
    auto* const restart = libgc<void()>("GC_start_world_external");
    return time_batches(500, [&] { stop(), restart(); });
  };
  hold_contest({"512 in blocking regions: round trip"}, {{"Stillpoint", ours}, {"libgc", theirs}});
}

// With a second thread, without which libgc takes no lock.
void compare_regions() {
  const auto ours = [] {
    start_in_stillpoint(1, read_for_ever);
    return time_batches(20'000, [] { run_blocking([] {}); });
  };
  const auto theirs = [] {
    start_in_libgc(1, read_for_ever);
    auto* const block = libgc<void*(Start, void*)>("GC_do_blocking");
    return time_batches(20'000, [&] { block([](void* data) { return data; }, nullptr); });
  };
  hold_contest({"blocking region: enter and leave"}, {{"Stillpoint", ours}, {"libgc", theirs}});
}

}  // namespace

void compare_stops() {
  for (const int count : {1, 8, 64, 512}) {
    compare_signals("signal, " + std::to_string(count) + " in read", count, read_for_ever);
  }
  compare_signals("signal, 1 running", 1, spin_for_ever);
  hold_contest({"cooperative, 1 running: stop", "cooperative, 1 running: round trip"},
               {{"Stillpoint", [] { return stop_in_stillpoint(1, poll_for_ever); }},
                {"libgc", [] { return stop_in_libgc(1, spin_for_ever); }}});
  compare_blocked_worlds();
  compare_regions();
}

}  // namespace stillpoint::bench
