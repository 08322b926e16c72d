/* A program to inspect. Its argument picks a scene, and it prints what the test should find. */
#define _GNU_SOURCE
#define GC_THREADS
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stillpoint/gc.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static const char kHostileName[] = "</script><b>\"\033\xff";

void* volatile leaked_list;
void* volatile leaked_table;
void* volatile kept[8];
void* volatile cursor_into_buffer;
void* volatile sink;

static void* tell(const char* name, void* object) {
  printf("%s %p\n", name, object);
  return object;
}

static NOINLINE void forget_stack(void) {
  volatile char area[32768];
  for (size_t i = 0; i < sizeof area; ++i) area[i] = 0;
}

static void snapshot(const char* path) {
  forget_stack();
  if (stillpoint_gc_write_snapshot(path) != 0) abort();
}

static NOINLINE void churn(size_t mebibytes) {
  for (size_t i = 0; i < mebibytes * 1024; ++i) sink = GC_malloc(1000);
  sink = NULL;
}

/* ---- Leaks */

static NOINLINE void lengthen_list(int count) {
  while (count-- > 0) {
    void** link = GC_malloc(40);
    *link = leaked_list;
    leaked_list = link;
  }
}

static NOINLINE void fill_table(void) {
  void** table = tell("table", GC_malloc(2000 * sizeof *table));
  for (int i = 0; i < 2000; ++i) memcpy(table[i] = GC_malloc_atomic(1000), "a secret", 9);
  void** owner = GC_malloc(3 * sizeof *owner);
  owner[2] = table;
  leaked_table = owner;
}

static void leak(void) {
  fill_table();
  lengthen_list(1);
  tell("tail", leaked_list);
  lengthen_list(4999);
  snapshot("before");
  churn(20);
  lengthen_list(15000);
  tell("head", leaked_list);
  snapshot("after");
}

/* ---- Every kind of edge. The collector's own verdict on each object is printed last. */

static struct {
  const char* name;
  GC_word hidden;
} watched[24];
static int watched_count;
static void** behind_hook;

static void* watch(const char* name, void* object) {
  watched[watched_count].name = name;
  watched[watched_count].hidden = GC_HIDE_POINTER(tell(name, object));
  GC_register_long_link((void**)&watched[watched_count++].hidden, object);
  return object;
}
static char* watched_object(const char* name) { return watch(name, GC_malloc(64)); }

static struct GC_ms_entry* mark_hidden(GC_word* object, struct GC_ms_entry* top,
                                       struct GC_ms_entry* limit, GC_word environment) {
  (void)environment;
  return GC_mark_and_push(GC_REVEAL_POINTER(object[0]), top, limit, NULL);
}
static void push_hook_roots(void) { GC_push_all(behind_hook, behind_hook + 1); }
static void finalize(void* object, void* data) {
  (void)object;
  (void)data;
}

static NOINLINE void plant_edges(void) {
  const GC_word second_word_only = 2;
  void** typed = kept[0] = GC_malloc_explicitly_typed(32, GC_make_descriptor(&second_word_only, 2));
  typed[0] = watched_object("typed-skipped");
  typed[1] = watched_object("typed-followed");

  const GC_word procedure = GC_MAKE_PROC(GC_new_proc(mark_hidden), 0);
  GC_word* custom = kept[1] =
      GC_generic_malloc(32, GC_new_kind(GC_new_free_list(), procedure, 0, 1));
  custom[0] = GC_HIDE_POINTER(watched_object("procedure-followed"));
  custom[1] = (GC_word)watched_object("procedure-skipped");

  GC_register_displacement(8);
  void** plain = kept[2] = GC_malloc(32);
  plain[0] = watched_object("registered-offset") + 8;
  plain[1] = watched_object("other-offset") + 24;
  *(void**)(kept[3] = GC_malloc_atomic(32)) = watched_object("in-atomic");

  *(void* volatile*)GC_malloc_uncollectable(32) = watched_object("in-uncollectable");
  void** freed = GC_malloc_uncollectable(32);
  freed[1] = watched_object("in-freed");
  GC_free(freed);

  behind_hook = malloc(sizeof *behind_hook);
  *behind_hook = watched_object("hook");
  GC_set_push_other_roots(push_hook_roots);
  void** added = malloc(sizeof *added);
  *added = watched_object("added-root");
  GC_add_roots(added, added + 1);
  kept[4] = watched_object("excluded-root");
  GC_exclude_static_roots((void*)&kept[4], (void*)&kept[5]);

  GC_register_finalizer(kept[2], finalize, watched_object("finalizer-data"), NULL, NULL);
  void** dying = GC_malloc(32);
  *dying = watched_object("in-dying");
  GC_register_finalizer(dying, finalize, NULL, NULL, NULL);
}

static void edges(void) {
  GC_disable();
  GC_set_finalize_on_demand(1);
  plant_edges();
  snapshot("edges");
  GC_enable();
  forget_stack();
  GC_gcollect();
  for (int i = 0; i < watched_count; ++i) {
    if (watched[i].hidden != 0) printf("survivor %s\n", watched[i].name);
  }
}

/* ---- Suspects */

static sem_t holding;

static NOINLINE void* hold_on_stack(void* unused) {
  void* volatile held = tell("on-stack", GC_malloc(300000));
  pthread_setname_np(pthread_self(), kHostileName);
  sem_post(&holding);
  while (held != NULL) pause();
  return unused;
}

static void start_holder(void) {
  pthread_t thread;
  sem_init(&holding, 0, 0);
  pthread_create(&thread, NULL, hold_on_stack, NULL);
  while (sem_wait(&holding) != 0) continue;
}

static NOINLINE void plant_suspects(void) {
  cursor_into_buffer = (char*)tell("falsely-held", GC_malloc_atomic(1 << 20)) + 123457;
  kept[0] = GC_malloc_atomic(1 << 16);
  kept[1] = (char*)kept[0] + 12345; /* As doubtful, but nothing hangs on it. */

  void** first = tell("cycle", GC_malloc(100));
  *(void**)(*first = GC_malloc(100)) = first;
  GC_register_finalizer(first, finalize, NULL, NULL, NULL);
  void** unordered = GC_malloc(100);
  *unordered = unordered;
  GC_register_finalizer_no_order(unordered, finalize, NULL, NULL, NULL);
  void** forgiving = GC_malloc(100);
  *forgiving = forgiving;
  GC_register_finalizer_ignore_self(forgiving, finalize, NULL, NULL, NULL);
}

static void suspects(void) {
  start_holder();
  churn(30);
  plant_suspects();
  snapshot("suspects");
}

/* ---- Sites that share a size, in a fixed rhythm, and with every way to get a slot. */

#define SITE(name, call)             \
  static NOINLINE void* name(void) { \
    void* volatile object = call;    \
    return object;                   \
  }
SITE(site_rare, GC_malloc(40))
SITE(site_common, stillpoint_gc_malloc(41))
SITE(site_freed, GC_malloc(100))
SITE(site_reusing, GC_malloc(101))
SITE(site_large, GC_malloc_atomic(49151))
SITE(site_list, GC_malloc_many(40))

static void sites(void) {
  void** list = NULL;
  for (int i = 0; i < 400000; ++i) {
    site_rare();
    for (int k = 0; k < 3; ++k) site_common();
    GC_free(site_freed());
    void** link = site_reusing();
    if (i % 2 == 0) {
      *link = leaked_list;
      leaked_list = link;
    }
    if (i % 100 == 0) site_large();
    for (int k = 0; k < 2; ++k) list = GC_NEXT(list != NULL ? list : site_list());
  }
}

/* The collector forgives this, also when a sample falls due between the two calls. */
static void free_twice(void) {
  int shared = 0;
  for (int i = 0; i < 10000; ++i) {
    void* freed = GC_malloc(100);
    GC_free(freed);
    GC_free(freed);
    void* volatile objects[8];
    for (int k = 0; k < 8; ++k) objects[k] = GC_malloc(100);
    for (int k = 1; k < 8; ++k) shared += objects[k] == objects[0];
  }
  printf("shared %d\n", shared);
}

/* ---- Lives and deaths */

static void count(int links, size_t mebibytes) {
  struct stillpoint_gc_stats stats;
  start_holder();
  lengthen_list(links);
  churn(mebibytes);
  GC_gcollect();
  stillpoint_gc_get_stats(&stats, sizeof stats);
  printf("full %d\nminor %d\nconcurrent %d\nlive %d\nallocated %zu\n", (int)stats.full_collections,
         (int)stats.minor_collections, (int)stats.concurrent_collections, (int)stats.live_bytes,
         GC_get_total_bytes());
}

static void collect_thrice(void) {
  closefrom(3);
  for (int i = 0; i < 3; ++i) GC_gcollect();
}

/* The child outlives the parent, so it would be the last to write. */
static void fork_child(void) {
  int parent_lives[2];
  lengthen_list(1000);
  GC_gcollect();
  if (pipe(parent_lives) != 0) abort();
  if (fork() != 0) return;
  close(parent_lives[1]);
  if (read(parent_lives[0], parent_lives, 1) != 0) abort();
  printf("child %d\n", getpid());
  collect_thrice();
}

static void note_hook(void) {
  static const char kLine[] = "ran hook\n";
  if (write(STDOUT_FILENO, kLine, sizeof kLine - 1) < 0) abort();
  push_hook_roots();
}

static NOINLINE void hide_behind_hook(void) {
  behind_hook = malloc(sizeof *behind_hook);
  *behind_hook = tell("hook", GC_malloc(500000));
}

/* Signals itself twice, and each time waits for the file. */
static void await_snapshots(int busy) {
  hide_behind_hook();
  GC_set_push_other_roots(push_hook_roots);
  GC_gcollect();
  GC_set_push_other_roots(note_hook);
  GC_disable();
  forget_stack();
  for (const char* const* file = (const char* const[]){"s.1", "s.2", NULL}; *file; ++file) {
    lengthen_list(1000);
    raise(SIGUSR2);
    while (access(*file, F_OK) != 0) busy ? churn(1) : (void)usleep(10000);
  }
  fflush(stdout);
  _exit(0);
}

static void break_hook(void) { behind_hook = NULL; }
static void* call_exit(void* unused) {
  exit(0);
  return unused;
}

static void exit_with_teardown(int from_other_thread) {
  pthread_t thread;
  hide_behind_hook();
  GC_set_push_other_roots(push_hook_roots);
  GC_gcollect();
  forget_stack();
  atexit(break_hook);
  if (from_other_thread && pthread_create(&thread, NULL, call_exit, NULL) == 0)
    pthread_join(thread, NULL);
}

static void* snapshot_under_lock(void* unused) {
  printf("locked %s\n", strerror(stillpoint_gc_write_snapshot("locked")));
  return unused;
}

static void refusals(void) {
  printf("missing %s\n", strerror(stillpoint_gc_write_snapshot("missing/s")));
  printf("fifo %s\n", strerror(stillpoint_gc_write_snapshot("fifo")));
  printf("null %s\n", strerror(stillpoint_gc_write_snapshot(NULL)));
  GC_call_with_alloc_lock(snapshot_under_lock, NULL);
  lengthen_list(100000);
  printf("limit %s\n", strerror(stillpoint_gc_write_snapshot("old")));
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
#define IS(name) (strcmp(scene, name) == 0)
  GC_set_all_interior_pointers(!IS("edges-exact"));
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_INIT();
  if (IS("leak")) leak();
  if (IS("edges") || IS("edges-exact")) edges();
  if (IS("suspects")) suspects();
  if (IS("sites")) sites();
  if (IS("twice")) free_twice();
  if (IS("count")) count(400000, 200);
  if (IS("often")) count(0, 8);
  if (IS("fork")) fork_child();
  if (IS("idle") || IS("busy")) await_snapshots(IS("busy"));
  if (IS("teardown") || IS("teardown-elsewhere")) exit_with_teardown(!IS("teardown"));
  if (IS("refusals")) refusals();
  if (IS("crash") || IS("quit")) collect_thrice();
  if (IS("crash")) raise(SIGKILL);
  if (IS("quit")) _exit(3);
  return 0;
}
