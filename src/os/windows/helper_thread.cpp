// The library's own threads
//
// A thread needs the loader's lock to start and again to exit, and whoever holds that lock may be
// waiting for the heap, or be frozen. So a helper counts as started only once it is past the first,
// and as ended as soon as its body returns. This module is never unloaded, so what is left of its
// exit can take its time.

#include <stillpoint/system.hpp>

#include <algorithm>
#include <new>

#include "base/text_writer.hpp"
#include "os/outside_control.hpp"
#include "os/threads.hpp"
#include "os/windows/thread_table.hpp"
#include "os/windows/threads.hpp"

namespace stillpoint::os {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds kLoaderPatience = 100ms;  // With one other thread in the loader.
constexpr nanoseconds kStartPatience = 5s;
constexpr nanoseconds kLookInterval = 10ms;

enum Phase : std::uint32_t { kStarting, kGivenUp, kRunning, kFinished };

// Shared by the thread and its owner, either of which may go first.
struct Life {
  std::atomic<std::uint32_t> phase{kStarting};
  std::atomic<unsigned> holders{2};
  HANDLE thread = nullptr;
  void (*body)(void*) = nullptr;
  void* argument = nullptr;
};

// Helpers that were given up and are still waiting to start. Another would only join them.
constinit std::atomic<unsigned> stuck_count{0};

void let_go(Life& life) {
  if (--life.holders != 0) return;
  CloseHandle(life.thread);
  HeapFree(GetProcessHeap(), 0, &life);
}

DWORD WINAPI run_helper(void* erased) {
  Life& life = *static_cast<Life*>(erased);
  if (std::uint32_t phase = kStarting; life.phase.compare_exchange_strong(phase, kRunning)) {
    wake_all(life.phase);
    life.body(life.argument);
    life.phase = kFinished;
    wake_all(life.phase);
  } else {
    --stuck_count;
  }
  let_go(life);
  return 0;
}

bool await_start(Life& life, DWORD id) {
  const nanoseconds began = monotonic_time();
  nanoseconds held_since = began;
  for (DWORD holder = 0; life.phase == kStarting;) {
    wait_on_address(life.phase, kStarting, kLookInterval);
    const nanoseconds now = monotonic_time();
    const DWORD before = std::exchange(holder, loader_lock_holder());
    if (holder != before || holder == 0 || holder == id) held_since = now;
    if (now - held_since < kLoaderPatience && now - began < kStartPatience) continue;
    ++stuck_count;
    std::uint32_t phase = kStarting;
    if (life.phase.compare_exchange_strong(phase, kGivenUp)) return false;
    --stuck_count;
  }
  return true;
}

}  // namespace

bool is_helper(HANDLE thread) {
  constexpr int kStartAddress = 9;
  LPTHREAD_START_ROUTINE start = nullptr;
  return query_thread(thread, kStartAddress, start) && start == run_helper;
}

bool HelperThread::start(void (*body)(void*), void* argument, const char* name,
                         std::size_t stack_bytes) {
  const LastErrorKept kept;
  void* memory = stuck_count == 0 ? HeapAlloc(GetProcessHeap(), 0, sizeof(Life)) : nullptr;
  if (memory == nullptr) return false;
  body_ = body;
  argument_ = argument;
  Life& life = *new (memory) Life{.body = body_, .argument = argument_};
  DWORD id = 0;
  life.thread =
      CreateThread(nullptr, stack_bytes, run_helper, &life, STACK_SIZE_PARAM_IS_A_RESERVATION, &id);
  if (life.thread == nullptr) {
    HeapFree(GetProcessHeap(), 0, &life);
    return false;
  }
  TextWriter(name_) << name;
  wchar_t wide_name[sizeof name_] = {};
  MultiByteToWideChar(CP_UTF8, 0, name_, -1, wide_name, sizeof name_);
  SetThreadDescription(life.thread, wide_name);
  handle_ = address_of(&life);
  if (!await_start(life, id)) abandon();
  return started();
}

bool HelperThread::has_ended() const {
  const Life* life = pointer_to<Life>(handle_);
  return life != nullptr && (life->phase == kFinished || os::has_ended(address_of(life->thread)));
}

bool HelperThread::await_end(nanoseconds patience) const {
  for (const nanoseconds began = monotonic_time(); !has_ended();) {
    const nanoseconds left = patience - (monotonic_time() - began);
    if (left <= 0ns) return false;
    wait_on_address(pointer_to<Life>(handle_)->phase, kRunning, std::min(left, kLookInterval));
  }
  return true;
}

bool HelperThread::join(nanoseconds patience) {
  if (!started()) return true;
  if (!await_end(patience)) return false;
  abandon();
  return true;
}

void HelperThread::abandon() { let_go(*pointer_to<Life>(std::exchange(handle_, 0))); }

}  // namespace stillpoint::os
