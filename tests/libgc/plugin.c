/* A library for the tests to load: static and thread-local slots, and a constructor that
 * allocates. */
#include <gc/gc.h>

void* plugin_slots[100];
char* plugin_greeting;

#ifdef _WIN32
#include <stillpoint/thread_storage.h>

extern unsigned long _tls_index;
extern char _tls_start;
__attribute__((section(".tls$"))) static void* thread_slots[100];

void** plugin_thread_slots(void) {
  return stillpoint_own_copy(
      (struct stillpoint_thread_variable){&_tls_index, &_tls_start, thread_slots});
}
#else
static _Thread_local void* thread_slots[100];

void** plugin_thread_slots(void) { return thread_slots; }
#endif

__attribute__((constructor)) static void allocate_greeting(void) {
  plugin_greeting = GC_strdup("loaded");
}
