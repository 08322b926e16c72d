// What the robustness tests share with those of each system.
#pragma once

#include <atomic>
#include <thread>

#include "libgc/batch.hpp"

// This comes last, so that it sees the thread settings above.
#include <stillpoint/gc.h>

namespace libgc_test {

using Action = std::function<void()>;

// Keeps a batch somewhere awkward while `wait` runs, and then checks it.
struct Place {
  const char* name;
  void (*hold_during)(const Action& wait);
};

// Each system's file has these.
std::vector<Place> places_of_this_system();
std::size_t resident_bytes();
void under_loaders_lock(const Action& action);
void give_new_threads_small_stacks();
// In a child process, where there is such a thing.
void expect_to_pass_in_child(const Action& action);

inline void* linked_list(std::size_t bytes) {
  void* list = nullptr;
  for (std::size_t done = 0; done < bytes; done += 128) {
    void** link = new_slots(120 / sizeof(void*));
    *link = std::exchange(list, link);
  }
  return list;
}

inline void collect_and_reuse() {
  collect();
  churn(32 * KiB);
}

inline void hold_in(void** slots, const Action& wait) {
  const Batch batch(slots);
  wait();
  EXPECT_TRUE(is_intact(batch));
}

// Repeats an action on another thread for as long as it lives.
class Background {
 public:
  explicit Background(const Action& action)
      : thread_([action](const std::stop_token& stop) {
          while (!stop.stop_requested()) action();
        }) {}

 private:
  std::jthread thread_;
};

// Keeps one object in its own frame while `wait` runs.
inline void hold_one_during(const Action& wait) {
  void* volatile object = std::memset(GC_malloc(48), 9, 48);
  wait();
  EXPECT_TRUE(filled_with(object, 48, 9));
}

inline stillpoint_gc_stats statistics() {
  stillpoint_gc_stats stats{};
  stillpoint_gc_get_stats(&stats, sizeof stats);
  return stats;
}

// Old objects, of both sizes, that then receive the only pointers to young ones. CTest runs these
// under the verifier, with each STILLPOINT_MODE.
class Generations : public testing::Test {
 protected:
  static constexpr std::size_t small_count = 40'000, large_words = MiB;

  void grow_old() {
    small = new_slots(small_count);
    for (std::size_t index = 0; index < small_count; ++index) small[index] = new_slots(7);
    large = new_slots(large_words);
    collect();
    await_collections(2, 500);
  }

  void** old_slot(std::size_t index) {
    const std::size_t scattered = index * 7919 + round * 131;
    return index % 2 ? &large[scattered % large_words]
                     : static_cast<void**>(small[scattered % small_count]) + 1;
  }

  void expect_stores_to_be_seen(const std::function<void(void**, void*)>& store =
                                    [](void** slot, void* object) { *slot = object; }) {
    for (const std::size_t last = round + 2; round < last; ++round) {
      const Batch young([&](std::size_t index, char* object) { store(old_slot(index), object); });
      await_collections(2, 500);
      churn(64 * KiB);
      EXPECT_TRUE(is_intact(young));
    }
  }

  static inline void** small;
  static inline void** large;
  std::size_t round = 0;
};

}  // namespace libgc_test
