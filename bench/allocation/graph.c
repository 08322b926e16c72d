// A 100 MB random graph stays live under short-lived requests that walk it, and now and then
// replace a vertex's label.
#include "benchmark.h"

enum { kVertices = 1200000, kEdges = 4, kSteps = 2, kNotesPerStep = 64, kRequestsPerEdit = 50 };

typedef struct Vertex {
  struct Vertex* edges[kEdges];
  long id;
  long* label;  // Holds the id again.
} Vertex;

typedef struct Note {
  const Vertex* vertex;
  const struct Note* next;
  long weight;
} Note;

static void relabel(Vertex* vertex) {
  vertex->label = checked(GC_malloc_atomic(sizeof(long)));
  *vertex->label = vertex->id;
}

static Vertex** build_graph(uint64_t* random) {
  Vertex** vertices = NEW_ARRAY(Vertex*, kVertices);
  for (long id = 0; id < kVertices; ++id) {
    vertices[id] = NEW(Vertex);
    vertices[id]->id = id;
    relabel(vertices[id]);
  }
  for (long id = 0; id < kVertices; ++id) {
    for (int edge = 0; edge < kEdges; ++edge) {
      vertices[id]->edges[edge] = vertices[random_below(random, kVertices)];
    }
  }
  return vertices;
}

static long serve(const Vertex* vertex, uint64_t* random) {
  const Note* notes = NULL;
  for (int step = 0; step < kSteps; ++step) {
    for (long weight = 0; weight < kNotesPerStep; ++weight) {
      Note* note = NEW(Note);
      *note = (Note){vertex, notes, weight};
      notes = note;
    }
    vertex = vertex->edges[random_below(random, kEdges)];
  }
  long sum = 0;
  for (; notes; notes = notes->next) sum += notes->vertex->id ^ notes->weight;
  return sum;
}

int main(int argc, char** argv) {
  const long requests = start_benchmark(argc, argv, 80000);
  uint64_t random = 2;
  Vertex** vertices = build_graph(&random);
  long total = 0;
  for (long request = 0; request < requests; ++request) {
    Vertex* vertex = vertices[random_below(&random, kVertices)];
    total += serve(vertex, &random);
    if (request % kRequestsPerEdit == 0) relabel(vertex);
  }
  for (long id = 0; id < kVertices; ++id) {
    expect(vertices[id]->id == id && *vertices[id]->label == id, "every vertex is intact");
  }
  printf("sum %ld\n", total);
}
