// Makes seeded random calls and prints all that must not depend on the collector: results,
// contents, and which finalizers run and which links clear in each collection.
//
//   libgc_differential [FIRST_SEED [SEEDS]]
//
// Liveness is exact here. The only roots are a table and uncollectable objects, the stack is
// scrubbed before each collection, and no collection happens unasked. After explicit frees libgc
// still retains an odd dead object, so seeds take turns: in one objects die, in the next they are
// all rooted, and are freed and resized. libgc also scans its own frames, where it leaves the
// addresses of blocks, so an object that may die is small and never the first of a block.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <vector>

#include "libgc/support.hpp"

namespace libgc_test {
namespace {

constexpr std::size_t object_count = 120, root_count = 12, link_count = 60, edge_count = 2;
constexpr std::size_t edge_bytes = edge_count * sizeof(void*);
constexpr std::size_t libgc_block_bytes = 4 * KiB;

struct Object {
  void* memory = nullptr;  // A long link, so that it is null once the object is gone.
  std::size_t bytes = 0;
  void** edges() const { return static_cast<void**>(memory); }
};

class Driver {
 public:
  explicit Driver(GC_word seed) : random_(seed), frees_(seed % 2 == 0) {
    GC_add_roots(roots_.data(), roots_.data() + root_count);
    if (frees_) GC_add_roots(objects_.data(), objects_.data() + object_count);
  }

  void step() {
    Object& object = objects_[below(object_count)];
    const Object& other = objects_[below(object_count)];
    const std::size_t choice = below(frees_ ? 20 : 17), link = below(link_count);
    if (!object.memory)
      allocate(object);
    else if (choice < 5)
      object.edges()[below(edge_count)] = other.memory;
    else if (choice < 6)
      object.edges()[below(edge_count)] = object.memory;
    else if (choice < 8)
      roots_[below(root_count)] = object.memory;
    else if (choice < 13)
      add_finalizer(object);
    else if (choice < 16)
      std::printf(" link%d", GC_general_register_disappearing_link(&(links_[link] = object.memory),
                                                                   object.memory));
    else if (choice < 17)
      move_link(link, below(link_count));
    else if (choice < 18)
      resize(object);
    else
      release(object);
  }

  void report() {
    std::sort(finalized.begin(), finalized.end());
    std::printf("\nfinalized:");
    for (const GC_word index : std::exchange(finalized, {})) std::printf(" %lu", index);
    std::printf("\nlinks: ");
    for (const void* link : links_) std::putchar(link ? '+' : '.');
    std::printf("\nobjects:");
    for (const Object& object : objects_) {
      if (object.memory)
        describe(object);
      else
        std::printf(" -");
    }
    std::putchar('\n');
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t any_size() { return edge_bytes + 1 + below(below(8) ? 200 : frees_ ? 20'000 : 2000); }
  static unsigned char* payload(const Object& object) {
    return static_cast<unsigned char*>(object.memory) + edge_bytes;
  }

  void allocate(Object& object) {
    const int kind = below(40) == 0 ? 2 : below(4) != 0;
    object.bytes = any_size();
    do {
      object.memory = GC_generic_or_special_malloc(object.bytes, kind);
    } while (!frees_ && word(object.memory) % libgc_block_bytes == 0);
    if (kind == GC_I_PTRFREE) std::memset(object.memory, 0, object.bytes);
    payload(object)[below(object.bytes - edge_bytes)] = static_cast<unsigned char>(below(256));
    GC_register_long_link(&object.memory, object.memory);
  }

  // Removes every trace of an object's address, since the two collectors would reuse it
  // differently.
  void detach(Object& object) {
    GC_register_finalizer(object.memory, nullptr, nullptr, nullptr, nullptr);
    GC_unregister_long_link(&object.memory);
    for (void*& link : links_) {
      if (link == object.memory)
        std::printf(" unlink%d", GC_unregister_disappearing_link(&(link = nullptr)));
    }
    std::replace(roots_.begin(), roots_.end(), object.memory, pointer(0));
    for (const Object& holder : objects_) {
      if (holder.memory)
        std::replace(holder.edges(), holder.edges() + edge_count, object.memory, pointer(0));
    }
  }

  void release(Object& object) {
    detach(object);
    GC_free(std::exchange(object.memory, nullptr));
  }

  void resize(Object& object) {
    detach(object);
    const std::size_t old_bytes = std::exchange(object.bytes, any_size());
    object.memory = GC_realloc(object.memory, object.bytes);
    if (object.bytes > old_bytes && GC_get_kind_and_size(object.memory, nullptr) == GC_I_PTRFREE) {
      std::memset(static_cast<char*>(object.memory) + old_bytes, 0, object.bytes - old_bytes);
    }
    GC_register_long_link(&object.memory, object.memory);
  }

  void add_finalizer(const Object& object) {
    constexpr decltype(&GC_register_finalizer) orders[] = {
        GC_register_finalizer, GC_register_finalizer_ignore_self, GC_register_finalizer_no_order,
        GC_register_finalizer_unreachable};
    GC_finalization_proc old = nullptr;
    orders[below(std::size(orders))](
        object.memory, [](void*, void* index) { finalized.push_back(word(index)); },
        pointer(&object - objects_.data()), &old, nullptr);
    std::printf(" fin%d", old != nullptr);
  }

  void move_link(std::size_t from, std::size_t to) {
    const int result = GC_move_disappearing_link(&links_[from], &links_[to]);
    if (result == GC_SUCCESS) std::swap(links_[from], links_[to]);
    std::printf(" move%d", result);
  }

  static void describe(const Object& object) {
    std::size_t usable = 0;
    unsigned digest = 0;
    const int kind = GC_get_kind_and_size(object.memory, &usable);
    for (std::size_t at = 0; at < object.bytes - edge_bytes; ++at)
      digest = digest * 31 + payload(object)[at];
    const bool sound = usable >= object.bytes && GC_base(static_cast<char*>(object.memory) +
                                                         object.bytes - 1) == object.memory;
    std::printf(" %d/%x%s", kind, digest, sound ? "" : "!");
  }

  static inline std::vector<GC_word> finalized;
  std::mt19937_64 random_;
  bool frees_;
  std::vector<Object> objects_ = std::vector<Object>(object_count);
  std::vector<void*> roots_ = std::vector<void*>(root_count);
  std::vector<void*> links_ = std::vector<void*>(link_count);
};

void run(GC_word seed) {
  GC_stackbottom = static_cast<char*>(__builtin_frame_address(0));
  GC_set_all_interior_pointers(0);
  GC_set_no_dls(1);
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_INIT();
  GC_clear_roots();
  GC_disable();
  std::printf("\nseed %lu\n", seed);
  static Driver driver(seed);
  for (int round = 0; round < 10; ++round) {
    without_traces([] {
      for (int step = 0; step < 400; ++step) driver.step();
    });
    GC_enable();
    GC_gcollect();
    GC_disable();
    without_traces([] { driver.report(); });
  }
}

}  // namespace
}  // namespace libgc_test

int main(int argc, char** argv) {
  libgc_test::check_loaded_collector();
  const GC_word first = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  const GC_word count = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 50;
  for (GC_word seed = first; seed < first + count; ++seed) {
    if (fork() == 0) {
      libgc_test::scrub_stack();
      libgc_test::run(seed);
      return 0;
    }
    int status = -1;
    wait(&status);
    if (status != 0) return 1;
  }
}
