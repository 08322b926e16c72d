// Binary trees of many depths come and go beside one that lives throughout.
#include "tree.h"

enum { kDeepest = 18 };

int main(int argc, char** argv) {
  const long nodes_per_depth = start_benchmark(argc, argv, 4000000);
  const Tree* lasting = build_tree(kDeepest);
  long total = 0;
  for (int depth = 4; depth <= kDeepest; depth += 2) {
    long nodes = 0;
    while (nodes < nodes_per_depth) nodes += check_tree(build_tree(depth), depth);
    total += nodes;
  }
  printf("%ld nodes\n", total + check_tree(lasting, kDeepest));
}
