// What the shared tests ask of each system in its own way.
#pragma once

#include <pthread.h>

#include <chrono>
#include <cstddef>
#include <string>

#ifndef _WIN32
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>
#endif

// Each costs Wine two stacks of a megabyte, several descriptors, and a millisecond a stop.
inline constexpr int kThreadsUnderWine = 200;

#define SKIP_ON_WINDOWS(reason) \
  if (kOnWindows) GTEST_SKIP() << "Windows " reason

#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <stillpoint/thread_attributes.h>

inline constexpr bool kOnWindows = true;

// windows/platform.cpp has these, so that no shared test sees the names of <windows.h>.
void set_alarm(unsigned seconds);
void name_this_thread(const char* name);
long threads_named(const std::string& wanted);

// Not the library's, which takes a lock that a stopped thread may hold.
void sleep_at_least(std::chrono::microseconds time);

// MinGW's std::latch loses wake-ups.
class Latch {
 public:
  explicit Latch(std::ptrdiff_t count) : count_(count) {}
  void count_down();
  void wait();

 private:
  std::ptrdiff_t count_;
  void* lock_ = nullptr;
  void* condition_ = nullptr;
};

class ThreadKey {
 public:
  ThreadKey();
  ~ThreadKey();
  void set(void* value) const;

 private:
  unsigned long key_;
};

inline int make_pipe(int* ends) { return _pipe(ends, 4096, _O_BINARY); }

inline sp_thread_attributes with_stack_of(std::size_t bytes) { return {bytes, false}; }

#else

inline constexpr bool kOnWindows = false;

// Ends the process after that time, unless it is called again.
inline void set_alarm(unsigned seconds) { alarm(seconds); }

inline void sleep_at_least(std::chrono::microseconds time) { std::this_thread::sleep_for(time); }

using Latch = std::latch;

inline void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

// Helpers are told from the test's and the sanitizers' threads by their names.
inline long threads_named(const std::string& wanted) {
  long count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    count += name == wanted;
  }
  return count;
}

class ThreadKey {
 public:
  ThreadKey() { pthread_key_create(&key_, nullptr); }
  ~ThreadKey() { pthread_key_delete(key_); }
  void set(void* value) const { pthread_setspecific(key_, value); }

 private:
  pthread_key_t key_{};
};

inline int make_pipe(int* ends) { return pipe(ends); }

// Attributes for create_thread.
inline pthread_attr_t with_stack_of(std::size_t bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  return attributes;
}

#endif
