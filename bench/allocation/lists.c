// Short lists are built, mapped, filtered and dropped. Almost nothing stays live.
#include "benchmark.h"

typedef struct Cell {
  long value;
  const struct Cell* next;
} Cell;

static const Cell* cons(long value, const Cell* next) {
  Cell* cell = NEW(Cell);
  *cell = (Cell){value, next};
  return cell;
}

int main(int argc, char** argv) {
  const long rounds = start_benchmark(argc, argv, 160000);
  uint64_t random = 1;
  long total = 0;
  for (long round = 0; round < rounds; ++round) {
    const long half = 1 + random_below(&random, 100);
    const Cell *numbers = NULL, *tripled = NULL, *odd = NULL;
    for (long i = 0; i < 2 * half; ++i) numbers = cons(i, numbers);
    for (; numbers; numbers = numbers->next) tripled = cons(3 * numbers->value, tripled);
    for (; tripled; tripled = tripled->next) {
      if (tripled->value % 2) odd = cons(tripled->value, odd);
    }
    long sum = 0;
    for (; odd; odd = odd->next) sum += odd->value;
    expect(sum == 3 * half * half, "the odd numbers add up to a square");
    total += sum;
  }
  printf("sum %ld\n", total);
}
