/* large_heap SHAPE OBJECTS FILE: builds a heap, and prints how many seconds its snapshot took. */
#include <stdio.h>
#include <stdlib.h>
#include <stillpoint/gc.h>
#include <string.h>
#include <time.h>

struct node {
  struct node* edges[3];
};

struct node* volatile root;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const size_t count = strtoul(argv[2], NULL, 10);
  const int is_list = strcmp(argv[1], "list") == 0;
  const int is_graph = strcmp(argv[1], "graph") == 0;
  GC_INIT();
  GC_disable();
  struct node** nodes = malloc(count * sizeof(struct node*));
  for (size_t i = 0; i < count; ++i) {
    nodes[i] = GC_malloc(sizeof(struct node));
    if (i > 0) nodes[is_list ? i - 1 : (i - 1) / 2]->edges[i % 2] = nodes[i];
  }
  /* A tree, and from each node one more pointer to anywhere. */
  for (size_t i = 0; is_graph && i < count; ++i)
    nodes[i]->edges[2] = nodes[(size_t)random() % count];
  root = nodes[0];
  free(nodes);

  const double start = now();
  const int error = stillpoint_gc_write_snapshot(argv[3]);
  printf("%f\n", now() - start);
  return error;
}
