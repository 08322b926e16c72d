// Threads for dumps to find, on Windows.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "system.hpp"

namespace stillpoint::testing {

inline NativeId own_thread_id() { return GetCurrentThreadId(); }

// A thread that waits in the kernel until it is destroyed.
class Sleeper {
 public:
  explicit Sleeper(const std::function<void()>& prepare) {
    thread_ = std::thread([&] {
      prepare();
      id_ = own_thread_id();
      EXPECT_EQ(SignalObjectAndWait(asleep_, woken_, INFINITE, TRUE), WAIT_OBJECT_0)
          << "the dump disturbed a wait";
    });
    WaitForSingleObject(asleep_, INFINITE);
  }
  ~Sleeper() {
    SetEvent(woken_);
    thread_.join();
    CloseHandle(asleep_);
    CloseHandle(woken_);
  }
  NativeId id() const { return id_; }

 private:
  HANDLE asleep_ = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  HANDLE woken_ = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  std::atomic<NativeId> id_{0};
  std::thread thread_;
};

}  // namespace stillpoint::testing
