/* A library for the tests to load: static and thread-local slots, and a constructor that
 * allocates. */
#include <gc/gc.h>

void* plugin_slots[100];
static _Thread_local void* thread_slots[100];
char* plugin_greeting;

void** plugin_thread_slots(void) { return thread_slots; }

__attribute__((constructor)) static void allocate_greeting(void) {
  plugin_greeting = GC_strdup("loaded");
}
