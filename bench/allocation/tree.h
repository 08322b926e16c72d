// Complete binary trees.
#pragma once

#include "benchmark.h"

typedef struct Tree {
  struct Tree* left;
  struct Tree* right;
} Tree;

static inline Tree* build_tree(int depth) {
  Tree* tree = NEW(Tree);
  if (depth > 0) {
    tree->left = build_tree(depth - 1);
    tree->right = build_tree(depth - 1);
  }
  return tree;
}

static inline long count_nodes(const Tree* tree) {
  return tree->left ? 1 + count_nodes(tree->left) + count_nodes(tree->right) : 1;
}

static inline long check_tree(const Tree* tree, int depth) {
  const long nodes = count_nodes(tree);
  expect(nodes == (2L << depth) - 1, "a tree is complete");
  return nodes;
}
