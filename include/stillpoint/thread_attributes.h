/* What create_thread takes on Windows in place of a pthread_attr_t. */
#ifndef STILLPOINT_THREAD_ATTRIBUTES_H
#define STILLPOINT_THREAD_ATTRIBUTES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct sp_thread_attributes {
  size_t stack_bytes; /* Zero for the executable's default. */
  bool disowned;
} sp_thread_attributes;

#endif
