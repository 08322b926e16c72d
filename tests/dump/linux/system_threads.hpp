// Threads for dumps to find, on Linux.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <functional>
#include <thread>

#include "emulator.hpp"
#include "system.hpp"

namespace stillpoint::testing {

inline NativeId own_thread_id() { return gettid(); }

// A thread that sleeps in read() until it is destroyed.
class Sleeper {
 public:
  explicit Sleeper(const std::function<void()>& prepare) {
    EXPECT_EQ(pipe(pipe_), 0);
    thread_ = std::thread([&] {
      prepare();
      id_ = gettid();
      char byte = 0;
      EXPECT_EQ(read(pipe_[0], &byte, 1), 0) << "the dump disturbed a system call";
    });
    // Under qemu the number is that of the machine that runs it.
    constexpr long kHostsReadCall = 0;
    const long read_call = emulator::kInUse ? kHostsReadCall : SYS_read;
    for (long call = -1; call != read_call; std::this_thread::yield()) {
      if (!(std::ifstream("/proc/self/task/" + std::to_string(id_) + "/syscall") >> call))
        call = -1;
    }
  }
  ~Sleeper() {
    close(pipe_[1]);
    thread_.join();
    close(pipe_[0]);
  }
  NativeId id() const { return id_; }

 private:
  int pipe_[2] = {};
  std::atomic<pid_t> id_{0};
  std::thread thread_;
};

}  // namespace stillpoint::testing
