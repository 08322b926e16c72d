/* A runtime in C that uses the thread layer and no collector. */
#include <stillpoint/threads.h>

int main(void) { return sp_thread_attach() ? 0 : 1; }
