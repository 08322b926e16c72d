// The readers and the graph algorithms. The files in files/ were written by release 0.1.0, and
// every later release must open them: never write them again.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <sstream>

#include "analysis/decoder.hpp"
#include "analysis/recording.hpp"
#include "analysis/retention.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size);

namespace stillpoint::analysis {
namespace {

std::string stored(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(FILES "/" + name, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string complaint(const auto& read) {
  try {
    read();
  } catch (const BadFile& refusal) {
    return refusal.what();
  }
  return "none";
}

std::vector<bool> reachable_without(const Graph& graph, Node removed) {
  std::vector<bool> reached(graph.size());
  for (std::vector<Node> pending{0}; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (node == removed || reached[node]) continue;
    reached[node] = true;
    for (const Node target : graph.targets_of(node)) pending.push_back(target);
  }
  return reached;
}

TEST(Dominators, AreExactlyTheNodesWhoseRemovalCutsOthersOff) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Node count = 1 + random() % (round % 100 == 0 ? 600 : 40);
    std::vector<std::vector<Node>> targets(count);
    for (Node node = 1; node < count; ++node) {
      targets[node - 1 - random() % std::min<Node>(node, 1 + round % 8)].push_back(node);
    }
    for (Node extra = random() % (2 * count); extra-- > 0;)
      targets[random() % count].push_back(random() % count);
    Graph graph;
    for (std::vector<Node>& some : targets) {
      std::ranges::shuffle(some, random);
      graph.targets.insert(graph.targets.end(), some.begin(), some.end());
      graph.end_node();
    }
    const DominatorTree tree = find_dominators(graph, 0);
    for (Node removed = 0; removed < count; ++removed) {
      const std::vector<bool> reached = reachable_without(graph, removed);
      for (Node node = 0; node < count; ++node) {
        Node above = node;
        while (above != kNoNode && above != removed) above = tree.parent[above];
        ASSERT_EQ(above == removed, !reached[node]) << "round " << round;
      }
    }
  }
}

// Recursion would overflow the stack here, and climbing the tree for each leaf would take hours.
TEST(Dominators, CopeWithALongListWhoseEndSharesManyObjects) {
  constexpr Node kLength = 1'000'000;
  Graph graph;
  for (Node node = 0; node <= 2 * kLength; ++node) {
    if (node < kLength) graph.targets.push_back(node + 1);
    if (node == 0 || node == kLength) {
      for (Node leaf = kLength + 1; leaf <= 2 * kLength; ++leaf) graph.targets.push_back(leaf);
    }
    graph.end_node();
  }
  const DominatorTree tree = find_dominators(std::move(graph), 0);
  EXPECT_EQ(tree.parent[kLength], kLength - 1);
  EXPECT_EQ(tree.parent[2 * kLength], 0U);
}

TEST(StoredFiles, ASnapshotOfVersion1Opens) {
  Snapshot snapshot(stored("version-1.snapshot"));
  const Retention retention(snapshot, [](const RootSource& source) {
    return std::to_string(static_cast<int>(source.type));
  });
  EXPECT_EQ(snapshot.executable, "/tmp/subject");
  EXPECT_EQ(snapshot.object_count(), 7U);
  EXPECT_EQ(snapshot.live_bytes(), 1414608U);
  EXPECT_EQ(snapshot.threads.size(), 2U);
  EXPECT_EQ(snapshot.samples.size(), 7U);
  ASSERT_EQ(retention.doubtful_targets().size(), 1U);
  EXPECT_EQ(snapshot.address_of(retention.doubtful_targets().front()), 0x3077ba050000U);
  ASSERT_EQ(retention.finalizer_cycles().size(), 1U);
  EXPECT_EQ(snapshot.address_of(retention.finalizer_cycles().front().object), 0x3077ba168000U);
}

TEST(StoredFiles, ARecordingOfVersion1Opens) {
  const Recording recording = read_recording(stored("version-1.recording"));
  ASSERT_EQ(recording.size(), 1U);
  EXPECT_EQ(recording[0].executable, "/tmp/subject");
  EXPECT_EQ(recording[0].collections.size(), 6U);
  EXPECT_EQ(recording[0].allocated_bytes(), 32871888U);
  EXPECT_TRUE(recording[0].exited);
}

TEST(BadFiles, EveryCutIsCalledATruncation) {
  const std::string snapshot = stored("version-1.snapshot");
  const std::string recording = stored("version-1.recording");
  for (std::size_t size = 1; size < snapshot.size(); ++size) {
    const std::string expected =
        "is truncated: it breaks off after " + std::to_string(size) + " bytes";
    ASSERT_EQ(complaint([&] { Snapshot(snapshot.substr(0, size)); }), expected);
    ASSERT_EQ(complaint([&] { read_recording(recording.substr(0, size)); }), expected);
  }
}

TEST(BadFiles, AreNamedForWhatTheyAre) {
  const auto of_snapshot = [](const std::string& file) {
    return complaint([&] { Snapshot{file}; });
  };
  std::string snapshot = stored("version-1.snapshot");
  EXPECT_EQ(of_snapshot(""), "is empty");
  EXPECT_EQ(of_snapshot("{}"), "is not a Stillpoint heap snapshot");
  EXPECT_EQ(of_snapshot(stored("version-1.recording")), "is a recording, not a heap snapshot");
  EXPECT_EQ(complaint([&] { read_recording(snapshot); }), "is a heap snapshot, not a recording");
  EXPECT_TRUE(of_snapshot(snapshot + "x").starts_with("is damaged: the end"));
  snapshot[inspect::kSnapshotMagic.size()] = 99;
  EXPECT_TRUE(
      of_snapshot(snapshot).starts_with("is from a newer Stillpoint: its format is version 99"));
}

TEST(BadFiles, RandomDamageIsRefusedOrHarmless) {
  std::mt19937 random(2);
  for (const std::string& original :
       {stored("version-1.snapshot"), stored("version-1.recording").substr(0, 2000)}) {
    for (int round = 0; round < 10000; ++round) {
      std::string file = original;
      for (int change = round % 3; change >= 0; --change) {
        file[random() % file.size()] = static_cast<char>(random() % (round % 2 == 0 ? 8 : 256));
      }
      ASSERT_EQ(
          LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(file.data()), file.size()),
          0);
    }
  }
}

}  // namespace
}  // namespace stillpoint::analysis
