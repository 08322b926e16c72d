// The unwinder beside libunwind and libgcc.
//
// Usage: unwind_bench [PATH OF A RECENT libgcc_s.so.1 [walks | throws | registration]]
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "comparison.hpp"

namespace stillpoint::bench {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

double time_once(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

Measurement in_child(Measurement measurement) {
  return [measurement = std::move(measurement)] {
    int ends[2];
    require(pipe(ends) == 0, "pipe");
    double result = 0;
    const pid_t child = fork();
    if (child == 0) {
      result = measurement();
      _exit(write(ends[1], &result, sizeof result) != sizeof result);
    }
    close(ends[1]);
    require(read(ends[0], &result, sizeof result) == sizeof result, "a child's measurement");
    close(ends[0]);
    waitpid(child, nullptr, 0);
    return result;
  };
}

void print_heading() {
  std::printf("| %-50s | %-17s | %10s | %14s | %8s |\n", "Work", "Peer", "Peer, us",
              "Stillpoint, us", "Speed-up");
  std::printf("|%s|%s|-----------:|---------------:|---------:|\n", std::string(52, '-').c_str(),
              std::string(19, '-').c_str());
}

void compare(const std::string& what, const std::string& peer_name, int rounds,
             const Measurement& peer, const Measurement& ours) {
  std::vector<double> peer_times;
  std::vector<double> our_times;
  for (int round = 0; round < rounds; ++round) {
    peer_times.push_back(peer());
    our_times.push_back(ours());
  }
  std::printf("| %-50s | %-17s | %10.3f | %14.3f | %7.2fx |\n", what.c_str(), peer_name.c_str(),
              median(peer_times) / 1000, median(our_times) / 1000,
              median(peer_times) / median(our_times));
  std::fflush(stdout);
}

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "unwind benchmark: this went wrong: %s\n", what);
  std::exit(1);
}

// Privately, because each peer exports the names of the others.
void* load_function(const std::string& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (function == nullptr) require(false, dlerror());
  return function;
}

}  // namespace stillpoint::bench

int main(int argc, char** argv) {
  using namespace stillpoint::bench;
  print_heading();
  const auto wanted = [&](std::string_view part) { return argc < 3 || part == argv[2]; };
  if (wanted("walks")) compare_walks();
  if (wanted("throws")) compare_throws();
  if (wanted("registration")) compare_registration(argc > 1 ? argv[1] : "");
}
