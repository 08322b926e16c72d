// Mutates random object graphs and checks them against a model that the collector cannot see.
//
//   libgc_shadow_model [SEED [EPOCHS]]
//
// Each world is one graph with its own seeded sequence of operations. In every epoch a new thread
// takes over each world, so objects are freed and resized by threads that did not allocate them.
// Odd seeds run with interior pointers, even ones with a tag bit instead.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>
#include <unordered_map>
#include <vector>

#include "libgc/support.hpp"

namespace libgc_test {
namespace {

constexpr std::size_t world_count = 3;
constexpr std::size_t roots_per_world = 256;
constexpr std::size_t edges_per_node = 4;
constexpr std::size_t least_words = edges_per_node + 2;
constexpr int steps_per_epoch = 4000;

GC_word seed = 1;
int procedure_kind;
GC_descr typed_layout;

void require(bool condition, const char* failure, GC_word id) {
  if (condition) return;
  std::fprintf(stderr, "seed %zu, object %zu: %s\n", std::size_t{seed}, std::size_t{id}, failure);
  std::abort();
}

// What fills the words that are not edges. The top bit keeps it from looking like a pointer.
GC_word filler(GC_word id, std::size_t index) {
  return (id * 0x9e3779b1 + index) | GC_word{1} << (GC_WORDSZ - 1);
}

enum class Kind { normal, atomic, uncollectable, listed, typed, by_procedure };

// The outside of an object: it outlives the model's node, as the collector may still write to it.
struct Witness {
  GC_word id = 0;
  void* link = nullptr;
  bool has_link = false;
  bool has_finalizer = false;
  std::atomic<int> finalizations = 0;
};

struct Node {
  GC_word* memory;  // Keeps nothing alive: nodes are in malloc's memory.
  GC_word id;
  Kind kind;
  std::size_t words;
  std::array<Node*, edges_per_node> edges{};
  std::size_t references = 0;
  Witness* witness = nullptr;
  bool reached = false;

  std::size_t edge_count() const { return kind == Kind::atomic ? 0 : edges_per_node; }
  // Edges are spread over the object, so that a large one has them on different pages.
  std::size_t word_of(std::size_t edge) const {
    return kind >= Kind::typed ? edge + 1 : (edge + 1) * (words - 1) / edges_per_node;
  }
};

// A pointer field, in the heap and in the model.
struct Slot {
  GC_word* real;
  Node** model;
};

class World {
 public:
  World(GC_word number, GC_word* roots) : random_(seed * world_count + number), roots_(roots) {}

  void run_epoch() {
    for (int step = 0; step < steps_per_epoch; ++step) {
      const std::size_t choice = below(100);
      if (choice < 55)
        insert();
      else if (choice < 62)
        store(pick_slot(), *pick_slot().model);
      else if (choice < 77)
        move_through_the_stack();
      else if (choice < 84)
        resize();
      else if (choice < 89)
        release();
      else if (choice < 97)
        watch();
      else
        churn(8 * KiB, 16 << below(8));
    }
    audit();
  }

  // Cuts every edge, so that one stale pointer can keep only one object.
  void dissolve() {
    for (auto& [id, node] : nodes_) {
      for (std::size_t edge = 0; edge < node.edge_count(); ++edge)
        store(slot_of(node, edge), nullptr);
    }
    for (std::size_t index = 0; index < roots_per_world; ++index) store(root(index), nullptr);
    audit();
  }

  void check_that_nearly_all_died() const {
    const auto lingering =
        std::count_if(witnesses_.begin(), witnesses_.end(), [](const Witness& w) {
          return (w.has_link && w.link) || (w.has_finalizer && w.finalizations == 0);
        });
    require(!witnesses_.empty() && static_cast<std::size_t>(lingering) <= witnesses_.size() / 10,
            "too many dead objects kept their links or finalizers", lingering);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  Slot root(std::size_t index) { return {&roots_[index], &model_roots_[index]}; }
  static Slot slot_of(Node& node, std::size_t edge) {
    return {&node.memory[node.word_of(edge)], &node.edges[edge]};
  }

  static GC_word reference_to(const Node* node) {
    if (!node) return 0;
    return word(node->memory) +
           (seed % 2 ? node->id * 40 % (node->words * sizeof(GC_word)) : node->id % 2);
  }

  static void store(Slot slot, Node* target) {
    if (target) ++target->references;
    if (*slot.model) --(*slot.model)->references;
    *slot.model = target;
    *static_cast<volatile GC_word*>(slot.real) = reference_to(target);
  }

  // A random walk from a root, checking what it passes.
  Slot pick_slot() {
    Slot slot = root(below(roots_per_world));
    while (true) {
      Node* node = *slot.model;
      require(*slot.real == reference_to(node), "a pointer to it changed", node ? node->id : 0);
      if (!node) return slot;
      require(node->memory[0] == filler(node->id, 0), "it was overwritten while reachable",
              node->id);
      if (node->edge_count() == 0 || below(12) == 0) return slot;
      slot = slot_of(*node, below(edges_per_node));
    }
  }

  std::size_t pick_words() {
    const std::size_t rank = below(1000);
    return least_words + below(rank < 900 ? 26 : rank < 995 ? 1000 : 30'000);
  }

  static void* allocate(Kind kind, std::size_t bytes) {
    switch (kind) {
      case Kind::normal:
        return GC_malloc(bytes);
      case Kind::atomic:
        return GC_malloc_atomic(bytes);
      case Kind::uncollectable:
        return GC_malloc_uncollectable(bytes);
      case Kind::typed:
        return GC_malloc_explicitly_typed(bytes, typed_layout);
      case Kind::by_procedure:
        return GC_generic_malloc(bytes, procedure_kind);
      case Kind::listed:
        break;
    }
    void* cell = GC_malloc_many(bytes);
    GC_NEXT(cell) = nullptr;
    return cell;
  }

  static void paint(Node& node) {
    for (std::size_t index = 0; index < node.words; ++index)
      node.memory[index] = filler(node.id, index);
    for (std::size_t edge = 0; edge < node.edge_count(); ++edge) {
      node.memory[node.word_of(edge)] = reference_to(node.edges[edge]);
    }
  }

  static void check(const Node& node, std::size_t words) {
    for (std::size_t index = 0, edge = 0; index < words; ++index) {
      const bool is_edge = edge < node.edge_count() && index == node.word_of(edge);
      const GC_word expected = is_edge ? reference_to(node.edges[edge++]) : filler(node.id, index);
      require(node.memory[index] == expected, "its contents changed", node.id);
    }
  }

  // Puts a new object into a slot, usually in front of what was there.
  void insert() {
    const Kind kind = below(2) ? Kind::normal : static_cast<Kind>(below(6));
    const std::size_t words = pick_words(), bytes = words * sizeof(GC_word);
    auto* memory = static_cast<GC_word*>(allocate(kind, bytes));
    const GC_word id = ++last_id_;
    require(kind == Kind::atomic || filled_with(memory, bytes, 0), "it was not zeroed", id);
    Node& node = nodes_.emplace(id, Node{memory, id, kind, words}).first->second;
    paint(node);
    const Slot slot = pick_slot();
    if (node.edge_count() != 0 && below(4) != 0)
      store(slot_of(node, below(edges_per_node)), *slot.model);
    store(slot, &node);
    GC_reachable_here(memory);
  }

  // Hides an object from a marker that is under way: for a while, only this frame refers to it.
  void move_through_the_stack() {
    const Slot from = pick_slot();
    Node* node = *from.model;
    if (!node) return;
    void* volatile held = node->memory;
    store(from, nullptr);
    churn(512);
    store(pick_slot(), node);
    GC_reachable_here(held);
  }

  // A slot whose object has no other reference, so that it may be freed or moved.
  Node* pick_unshared(Slot& slot) {
    slot = pick_slot();
    Node* node = *slot.model;
    if (!node || node->references != 1) return nullptr;
    unwatch(*node);
    return node;
  }

  void resize() {
    Slot slot{};
    Node* node = pick_unshared(slot);
    if (!node || node->kind >= Kind::typed) return;
    // Shrinking cuts edges off until they are painted again.
    void* volatile held[edges_per_node];
    for (std::size_t edge = 0; edge < edges_per_node; ++edge)
      held[edge] = pointer(reference_to(node->edges[edge]));
    const std::size_t words = pick_words(), kept = std::min(words, node->words);
    auto* memory = static_cast<GC_word*>(GC_realloc(node->memory, words * sizeof(GC_word)));
    node->memory = memory;
    check(*node, kept);
    require(node->kind == Kind::atomic ||
                filled_with(memory + kept, (words - kept) * sizeof(GC_word), 0),
            "its growth was not zeroed", node->id);
    node->words = words;
    paint(*node);
    store(slot, node);
    GC_reachable_here(memory);
    GC_reachable_here(held);
  }

  void release() {
    Slot slot{};
    Node* node = pick_unshared(slot);
    if (!node) return;
    for (std::size_t edge = 0; edge < node->edge_count(); ++edge)
      store(slot_of(*node, edge), nullptr);
    void* volatile memory = node->memory;
    store(slot, nullptr);
    GC_free(memory);
    nodes_.erase(nodes_.find(node->id));
  }

  void watch() {
    Node* node = *pick_slot().model;
    if (!node || node->witness) return;
    Witness& witness = *(node->witness = &witnesses_.emplace_back());
    witness.id = node->id;
    witness.has_link = below(3) != 0;
    witness.has_finalizer = !witness.has_link || below(2) != 0;
    witness.link = node->memory;
    if (witness.has_link) GC_general_register_disappearing_link(&witness.link, node->memory);
    if (witness.has_finalizer)
      GC_register_finalizer_no_order(node->memory, finalize, &witness, nullptr, nullptr);
  }

  static void finalize(void* object, void* data) {
    Witness& witness = *static_cast<Witness*>(data);
    require(++witness.finalizations == 1, "it was finalized twice", witness.id);
    require(*static_cast<GC_word*>(object) == filler(witness.id, 0),
            "it was reused before its finalizer", witness.id);
    require(!witness.has_link || !witness.link, "its link outlasted it", witness.id);
  }

  static void check_witness(const Node& node) {
    if (!node.witness) return;
    require(node.witness->finalizations == 0, "it was finalized while reachable", node.id);
    require(node.witness->link == node.memory, "its link was cleared while it was reachable",
            node.id);
  }

  static void unwatch(Node& node) {
    if (!node.witness) return;
    check_witness(node);
    GC_unregister_disappearing_link(&node.witness->link);
    GC_register_finalizer_no_order(node.memory, nullptr, nullptr, nullptr, nullptr);
    node.witness->has_link = node.witness->has_finalizer = false;
    node.witness = nullptr;
  }

  // Checks everything that the model can reach, and forgets the rest.
  void audit() {
    std::vector<Node*> pending(model_roots_.begin(), model_roots_.end());
    for (auto& [id, node] : nodes_) node.reached = false, node.references = 0;
    while (!pending.empty()) {
      Node* node = pending.back();
      pending.pop_back();
      if (!node) continue;
      ++node->references;
      if (std::exchange(node->reached, true)) continue;
      require(GC_base(pointer(reference_to(node))) == node->memory, "it has no base", node->id);
      check(*node, node->words);
      check_witness(*node);
      pending.insert(pending.end(), node->edges.begin(), node->edges.end());
    }
    for (auto& [id, node] : nodes_) {
      if (node.reached || node.kind != Kind::uncollectable) continue;
      unwatch(node);
      GC_free(node.memory);
    }
    std::erase_if(nodes_, [](const auto& entry) { return !entry.second.reached; });
  }

  std::mt19937_64 random_;
  GC_word* roots_;
  std::array<Node*, roots_per_world> model_roots_{};
  std::unordered_map<GC_word, Node> nodes_;
  std::deque<Witness> witnesses_;
  GC_word last_id_ = 0;
};

GC_ms_entry* mark_edges(GC_word* object, GC_ms_entry* top, GC_ms_entry* limit, GC_word) {
  for (std::size_t index = 1; index <= edges_per_node; ++index) {
    top = GC_MARK_AND_PUSH(pointer(object[index]), top, limit, nullptr);
  }
  return top;
}

void start_collector() {
  GC_set_all_interior_pointers(static_cast<int>(seed % 2));
  GC_INIT();
  GC_register_displacement(1);
  const GC_word edge_words = ((GC_word{1} << edges_per_node) - 1) << 1;
  typed_layout = GC_make_descriptor(&edge_words, edges_per_node + 1);
  procedure_kind = static_cast<int>(
      GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_edges), 0), 0, 1));
}

void on_a_thread_each(std::deque<World>& worlds, void (World::*work)()) {
  std::vector<pthread_t> threads;
  threads.reserve(worlds.size());
  for (World& world : worlds)
    threads.push_back(start_gc_thread([&world, work] { (world.*work)(); }));
  for (const pthread_t thread : threads) GC_pthread_join(thread, nullptr);
}

void run(long epochs) {
  check_loaded_collector();
  start_collector();
  static GC_word static_roots[roots_per_world];
  std::vector<GC_word> added_roots(roots_per_world);
  GC_add_roots(added_roots.data(), added_roots.data() + roots_per_world);
  std::deque<World> worlds;
  worlds.emplace_back(0, static_roots);
  worlds.emplace_back(1, added_roots.data());
  worlds.emplace_back(2, static_cast<GC_word*>(GC_malloc_uncollectable(sizeof static_roots)));

  for (long epoch = 0; epoch < epochs; ++epoch) on_a_thread_each(worlds, &World::run_epoch);
  std::printf("seed %zu: %zu collections, a heap of %zu KiB\n", std::size_t{seed},
              std::size_t{GC_get_gc_no()}, GC_get_heap_size() / KiB);
  require(GC_get_gc_no() > 2, "too few collections to prove anything", 0);

  on_a_thread_each(worlds, &World::dissolve);
  for (int round = 0; round < 3; ++round) collect();
  for (const World& world : worlds) world.check_that_nearly_all_died();
}

}  // namespace
}  // namespace libgc_test

int main(int argc, char** argv) {
  if (argc > 1) libgc_test::seed = std::strtoul(argv[1], nullptr, 10);
  libgc_test::run(argc > 2 ? std::strtol(argv[2], nullptr, 10) : 8);
}
