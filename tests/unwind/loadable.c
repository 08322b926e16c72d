/* Built twice, into libraries with the same layout and different frames. */
#include <stdint.h>

struct link {
  uint64_t (*function)(const struct link*);
};

uint64_t call_next(const struct link* link) {
  volatile char locals[FRAME_BYTES];
  locals[0] = 0;
  return link->function(link + 1) + locals[0];
}
