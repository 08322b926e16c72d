// A batch of watched objects, and the two verdicts on one.
//
// A stale word may keep any single object alive, so no test may depend on one object dying.
// `survives` demands that all of a batch stays intact; `dies` forgives a few stragglers.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "libgc/support.hpp"

namespace libgc_test {

constexpr std::size_t batch_size = 100;
constexpr std::size_t stragglers = 10;

// Repeats an action for a batch, with no collection in between and no traces after.
inline void for_batch(const std::function<void(std::size_t)>& action) {
  without_traces([&] {
    GC_disable();
    for (std::size_t index = 0; index < batch_size; ++index) action(index);
    GC_enable();
  });
}

class Batch {
 public:
  using Place = std::function<void(std::size_t index, char* object)>;
  static constexpr unsigned char pattern = 0x5a;

  // `place` stores each new object wherever the test wants its only reference.
  explicit Batch(const Place& place, std::size_t bytes = 48,
                 void* (*allocate)(std::size_t) = GC_malloc_atomic)
      : bytes_(bytes) {
    for_batch([&](std::size_t index) {
      links_[index] = std::memset(allocate(bytes), pattern, bytes);
      GC_general_register_disappearing_link(&links_[index], GC_base(links_[index]));
      if (place) place(index, static_cast<char*>(links_[index]));
    });
  }
  // Object n goes to slots[n * stride], displaced by `offset` bytes.
  explicit Batch(void** slots, std::size_t offset = 0, std::size_t stride = 1)
      : Batch([=](std::size_t index, char* object) { slots[index * stride] = object + offset; }) {}
  Batch(const Batch&) = delete;
  ~Batch() {
    for (void*& link : links_) GC_unregister_disappearing_link(&link);
  }

  std::size_t bytes() const { return bytes_; }
  std::size_t alive() const {
    return batch_size - std::count(links_.begin(), links_.end(), nullptr);
  }
  std::size_t intact() const {
    return std::count_if(links_.begin(), links_.end(), [&](const void* object) {
      return object && filled_with(object, bytes_, pattern);
    });
  }

 private:
  std::size_t bytes_;
  std::vector<void*> links_ = std::vector<void*>(batch_size);  // malloc's memory is not scanned.
};

inline testing::AssertionResult is_intact(const Batch& batch) {
  std::size_t intact = 0;
  without_traces([&] { intact = batch.intact(); });
  return testing::AssertionResult(intact == batch_size)
         << batch.alive() << " alive and " << intact << " intact, of " << batch_size;
}

inline testing::AssertionResult survives(const Batch& batch) {
  collect();
  churn(4 * batch_size * batch.bytes(), batch.bytes());
  collect();
  return is_intact(batch);
}

inline testing::AssertionResult dies(const Batch& batch) {
  collect();
  return testing::AssertionResult(batch.alive() <= stragglers)
         << batch.alive() << " of " << batch_size << " are alive";
}

inline testing::AssertionResult nearly_all(std::size_t count, std::size_t batches = 1) {
  return testing::AssertionResult(count <= batches * batch_size &&
                                  count >= batches * (batch_size - stragglers))
         << count << " of " << batches * batch_size;
}

// Keeps a batch in its own frame while `wait` runs, during which another thread collects.
[[gnu::noinline]] inline void hold_batch_during(const std::function<void()>& wait) {
  void* on_stack[batch_size];
  const Batch batch(on_stack);
  wait();
  EXPECT_TRUE(is_intact(batch));
  GC_reachable_here(on_stack);
}

// One thread waits while another collects.
class Rendezvous {
 public:
  void wait() { arrived_.count_down(), released_.wait(); }
  void collect_meanwhile() {
    arrived_.wait();
    collect();
    churn(100 * KiB);
    released_.count_down();
  }

 private:
  Latch arrived_{1}, released_{1};
};

// A finalizer whose data points to a counter.
inline void count_finalization(void*, void* counter) { ++*static_cast<std::size_t*>(counter); }

}  // namespace libgc_test
