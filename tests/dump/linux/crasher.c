/* A program that knows nothing of Stillpoint, and dies in the way that its argument names. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int* volatile nowhere;
static pthread_barrier_t started;

static inline __attribute__((always_inline)) void store_inlined(void) {
  *nowhere = 1; /* The test looks for this line: 13. */
}

__attribute__((noinline)) static void* store_through_null(void* unused) {
  store_inlined();
  return unused;
}

__attribute__((noinline)) static void* recurse(void* depth) {
  void* volatile locals[16] = {depth};
  if (nowhere == NULL) locals[1] = recurse((char*)depth + 1);
  return locals[0];
}

static void* idle(void* unused) {
  pthread_setname_np(pthread_self(), "idler");
  pthread_barrier_wait(&started);
  while (nowhere == NULL) pause();
  return unused;
}

static void* crash_together(void* unused) {
  pthread_barrier_wait(&started);
  return store_through_null(unused);
}

static pthread_t start(void* (*routine)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, NULL);
  return thread;
}

/* malloc notices, and aborts while it holds its lock. */
static void corrupt_heap(void) {
  static char* volatile blocks[2];
  blocks[0] = malloc(5000);
  memset(blocks[0], 0xff, 5000 + 64 * (nowhere == NULL));
  blocks[1] = malloc(5000);
}

static void give_up(int number) {
  static const char message[] = "own handler\n";
  if (write(STDOUT_FILENO, message, sizeof message - 1) < 0) _exit(1);
  signal(number, SIG_DFL);
  raise(number);
}

int main(int argc, char** argv) {
  const char* how = argc > 1 ? argv[1] : "";
  pthread_barrier_init(&started, NULL, 2);
  start(idle);
  pthread_barrier_wait(&started);
  if (chdir("/") != 0) return 1;

  if (strcmp(how, "null") == 0) store_through_null(NULL);
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "overflow") == 0) recurse(NULL);
  if (strcmp(how, "thread-overflow") == 0) pthread_join(start(recurse), NULL);
  if (strcmp(how, "heap") == 0) corrupt_heap();
  if (strcmp(how, "request") == 0) raise(SIGQUIT);
  if (strcmp(how, "together") == 0) {
    start(crash_together);
    crash_together(NULL);
  }
  if (strcmp(how, "own-handler") == 0) {
    struct sigaction old;
    sigaction(SIGSEGV, NULL, &old);
    if (old.sa_handler == SIG_DFL) signal(SIGSEGV, give_up);
    store_through_null(NULL);
  }
  return 3;
}
