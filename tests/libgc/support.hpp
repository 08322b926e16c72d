// Tools for testing a conservative collector through libgc's interface, with or without GoogleTest.
#pragma once

#define GC_THREADS
#ifdef _WIN32
#define GC_WIN32_PTHREADS
#endif
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <utility>

#include "platform.hpp"

// Clients use the deprecated variables, and ask for absurd sizes.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Walloc-size-larger-than="
#endif

#ifdef _WIN32
#define GC_dlopen dlopen
#else
// libgc exports it, but declares it only for compilers without inline assembly.
extern "C" void GC_noop1(GC_word);  // NOLINT(readability-redundant-declaration)
#endif

namespace libgc_test {

constexpr std::size_t KiB = 1024;
constexpr std::size_t MiB = 1024 * KiB;
constexpr std::size_t GiB = 1024 * MiB;

inline bool on_stillpoint() {
  return kOnWindows || dlsym(RTLD_DEFAULT, "stillpoint_gc_get_stats") != nullptr;
}

// Names the collector in use, and exits if EXPECTED_LIBGC names the other.
inline const char* check_loaded_collector() {
  const char* loaded = on_stillpoint() ? "stillpoint" : "system";
  const char* expected = std::getenv("EXPECTED_LIBGC");
  if (!expected || std::strcmp(loaded, expected) == 0) return loaded;
  std::fprintf(stderr, "Expected the %s collector, but the %s one is loaded.\n", expected, loaded);
  std::exit(2);
}

inline GC_word word(const void* pointer) { return reinterpret_cast<GC_word>(pointer); }
inline void* pointer(GC_word value) { return reinterpret_cast<void*>(value); }

inline void** new_slots(std::size_t count) {
  return static_cast<void**>(GC_malloc(count * sizeof(void*)));
}

inline bool filled_with(const void* memory, std::size_t bytes, unsigned char value) {
  const auto* first = static_cast<const unsigned char*>(memory);
  return bytes == 0 || (*first == value && std::memcmp(first, first + 1, bytes - 1) == 0);
}

// Erases the pointers that finished calls left in scratch registers and beyond the caller's frame.
#ifdef __mips__
[[gnu::zero_call_used_regs("all-gpr")]]  // GCC 12 crashes on the others.
#else
[[gnu::zero_call_used_regs("all")]]
#endif
[[gnu::noinline]] inline void
scrub_stack() {
  char area[16 * KiB];
  explicit_bzero(area, sizeof area);
}

template <class Action>
[[gnu::noinline]] void in_own_frame(Action& action) {
  action();
}

// Runs `action` so that no pointer it handled stays behind on the stack.
template <class Action>
void without_traces(Action action) {
  in_own_frame(action);
  scrub_stack();
}

inline void collect() {
  scrub_stack();
  GC_gcollect();
}

// Allocates garbage full of 0xdd, which overwrites any object of that size that was freed.
inline void churn(std::size_t total, std::size_t bytes = 48) {
  for (std::size_t done = 0; done < total; done += bytes) {
    void* garbage = done / bytes % 2 ? GC_malloc(bytes) : GC_malloc_atomic(bytes);
    GC_reachable_here(std::memset(garbage, 0xdd, bytes));
  }
}

// Allocates until the collector has collected `count` times of its own accord.
inline void await_collections(GC_word count, std::size_t bytes = 48) {
  for (const GC_word goal = GC_get_gc_no() + count; GC_get_gc_no() < goal;) churn(16 * KiB, bytes);
}

// Passes a callable to one of the GC_ functions that take a function and its data.
template <class Action>
void through(void* (*entry)(GC_fn_type, void*), Action action) {
  entry([](void* data) -> void* { return (*static_cast<Action*>(data))(), nullptr; }, &action);
}

// What GC_suspend_thread and its kin take.
inline auto name_of(pthread_t thread) {
#ifdef _WIN32
  return pthread_gethandle(thread);
#else
  return thread;
#endif
}

template <class Action>
pthread_t start_gc_thread(Action action) {
  pthread_t thread{};
  const auto run = [](void* data) -> void* {
    Action own = *static_cast<Action*>(data);
    delete static_cast<Action*>(data);
    own();
    return nullptr;
  };
  if (GC_pthread_create(&thread, nullptr, run, new Action(action)) != 0) __builtin_trap();
  return thread;
}

}  // namespace libgc_test
