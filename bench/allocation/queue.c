// One linked queue of a million messages: every object lives long, and there is only one
// pointer to follow at a time.
#include "benchmark.h"

enum { kLength = 1000000 };

typedef struct Message {
  struct Message* next;
  long serial;
  long payload;
} Message;

int main(int argc, char** argv) {
  const long messages = kLength + start_benchmark(argc, argv, 25000000);
  Message* head = NEW(Message);
  Message* tail = head;
  long sum = 0;
  for (long serial = 1; serial < messages; ++serial) {
    tail = tail->next = NEW(Message);
    tail->serial = serial;
    tail->payload = serial % 1000;
    if (serial < kLength) continue;
    expect(head->serial == serial - kLength, "messages leave in order");
    sum += head->payload;
    // Unlinked, as any queue under a conservative collector must be: otherwise one stale word
    // would keep every later message.
    Message* next = head->next;
    head->next = NULL;
    head = next;
  }
  printf("sum %ld\n", sum);
}
