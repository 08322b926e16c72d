// Times each family of libgc's calls, at a small and a large size, on a number of threads.
//
//   calls [PERCENT [THREADS [FAMILY]]]
//
// A figure is elapsed time over calls made, so it includes the collections that they cause.
// Every family starts from a new process.
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "allocation/benchmark.h"

// These need the thread settings above.
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

enum { small = 40, large = 20000, pool_size = 256, most_threads = 64 };

// What one thread works on. The pool holds live objects of the family's size.
typedef struct {
  size_t bytes;
  void* pool[pool_size];
  void** links;
  void* list;
} Work;

static GC_descr layout;
static int procedure_kind;
static GC_word gcj_type[2] = {0, 2 * sizeof(void*) | GC_DS_LENGTH};
static char text[large];

static void do_nothing(void* object, void* data) { (void)object, (void)data; }
static void* identity(void* data) { return data; }
static const struct GC_finalizer_closure closure = {do_nothing, NULL};

static struct GC_ms_entry* mark_word_1(GC_word* object, struct GC_ms_entry* top,
                                       struct GC_ms_entry* limit, GC_word environment) {
  (void)environment;
  return GC_MARK_AND_PUSH(((void**)object)[1], top, limit, NULL);
}

static void* pop(Work* work) {
  if (!work->list)
    GC_generic_malloc_many((work->bytes + 15) & ~(size_t)15, GC_I_NORMAL, &work->list);
  void* cell = checked(work->list);
  work->list = GC_NEXT(cell);
  GC_NEXT(cell) = NULL;
  return cell;
}

static void* finalized(void* object) {
  GC_register_finalizer_no_order(object, do_nothing, NULL, NULL, NULL);
  return object;
}

// One call, or one matched pair. `slot` is its place in the pool, and `link` a weak slot.
#define FAMILIES(X)                                                                             \
  X(malloc, 4000, 20, *slot = GC_malloc(bytes))                                                 \
  X(malloc_atomic, 4000, 100, *slot = GC_malloc_atomic(bytes))                                  \
  X(ignore_off_page, 2000, 20, *slot = GC_malloc_ignore_off_page(bytes))                        \
  X(malloc_and_free, 2000, 40, GC_free(*slot); *slot = GC_malloc(bytes))                        \
  X(uncollectable, 2000, 40, GC_free(*slot); *slot = GC_malloc_uncollectable(bytes))            \
  X(realloc, 1000, 20, *slot = GC_realloc(*slot, bytes << call / pool_size % 3))                \
  X(malloc_many, 4000, 20, *slot = pop(work))                                                   \
  X(memalign, 1000, 20, *slot = GC_memalign(64, bytes))                                         \
  X(strndup, 2000, 40, *slot = GC_strndup(text, bytes))                                         \
  X(typed, 2000, 20, *slot = GC_malloc_explicitly_typed(bytes, layout))                         \
  X(typed_array, 1000, 10, *slot = GC_calloc_explicitly_typed(bytes / 16, 16, layout))          \
  X(own_kind, 2000, 20, *slot = GC_generic_malloc(bytes, procedure_kind))                       \
  X(gcj, 2000, 20, *slot = GC_gcj_malloc(bytes, gcj_type))                                      \
  X(finalized_malloc, 1000, 20, *slot = GC_finalized_malloc(bytes, &closure))                   \
  X(debug_malloc, 1000, 20, *slot = GC_debug_malloc(bytes, GC_EXTRAS))                          \
  X(base, 8000, 8000, GC_reachable_here(GC_base((char*)*slot + bytes - 1)))                     \
  X(size, 8000, 8000, GC_reachable_here(GC_size(*slot)))                                        \
  X(is_heap_ptr, 8000, 0, GC_reachable_here(GC_is_heap_ptr(call % 2 ? *slot : slot)))           \
  X(same_obj, 4000, 4000, GC_same_obj((char*)*slot + bytes - 1, *slot))                         \
  X(alloc_lock, 3000, 0, GC_call_with_alloc_lock(identity, slot))                               \
  X(do_blocking, 500, 0, GC_do_blocking(identity, slot))                                        \
  X(disable, 1000, 0, GC_disable(); GC_enable())                                                \
  X(heap_usage, 2000, 0, GC_word total; GC_get_heap_usage_safe(NULL, NULL, NULL, NULL, &total)) \
  X(finalizer, 400, 10, *slot = finalized(GC_malloc(bytes)))                                    \
  X(weak_link, 500, 10, GC_general_register_disappearing_link(link, GC_malloc(bytes)))          \
  X(move_link, 500, 0, GC_general_register_disappearing_link(link, *slot);                      \
    GC_move_disappearing_link(link, link + pool_size);                                          \
    GC_unregister_disappearing_link(link + pool_size))                                          \
  X(roots, 300, 0, GC_add_roots(link, link + 1); GC_remove_roots(link, link + 1))               \
  X(gcollect, 0.3, 0.03, GC_gcollect())

#define DEFINE_LOOP(name, small_calls, large_calls, ...) \
  static void loop_##name(Work* work, long calls) {      \
    const size_t bytes = work->bytes;                    \
    for (long call = 0; call < calls; ++call) {          \
      void** slot = &work->pool[call % pool_size];       \
      void** link = &work->links[call % pool_size];      \
      (void)bytes, (void)slot, (void)link;               \
      __VA_ARGS__;                                       \
    }                                                    \
  }
FAMILIES(DEFINE_LOOP)

typedef struct {
  const char* name;
  double thousands[2];  // Of calls, at each size. 0 where the size does not matter.
  void (*loop)(Work*, long);
} Family;

#define DEFINE_ENTRY(name, small_calls, large_calls, ...) \
  {#name, {small_calls, large_calls}, loop_##name},
static const Family families[] = {FAMILIES(DEFINE_ENTRY)};

static struct {
  const Family* family;
  size_t bytes;
  long calls_each;
  pthread_barrier_t ready;
} job;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

// Stores when this thread began and ended.
static void* run_share(void* times) {
  Work work = {.bytes = job.bytes, .links = checked(calloc(2 * pool_size, sizeof(void*)))};
  for (int index = 0; index < pool_size; ++index) work.pool[index] = checked(GC_malloc(job.bytes));
  job.family->loop(&work, job.calls_each / 4);  // Warms the heap.
  pthread_barrier_wait(&job.ready);
  ((double*)times)[0] = now();
  job.family->loop(&work, job.calls_each);
  ((double*)times)[1] = now();
  return work.links;  // Still registered, so never freed.
}

static double nanoseconds_per_call(long threads) {
  const GC_word word_1 = 2;
  layout = GC_make_descriptor(&word_1, 2);
  procedure_kind =
      (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_word_1), 0), 0, 1);
  GC_init_gcj_malloc(0, (void*)mark_word_1);
  GC_init_finalized_malloc();
  memset(text, 'x', sizeof text);

  pthread_t others[most_threads];
  double times[most_threads][2];
  pthread_barrier_init(&job.ready, NULL, (unsigned)threads);
  for (long n = 1; n < threads; ++n)
    expect(pthread_create(&others[n], NULL, run_share, times[n]) == 0, "a thread starts");
  run_share(times[0]);
  double first = times[0][0], last = times[0][1];
  for (long n = 1; n < threads; ++n) {
    pthread_join(others[n], NULL);
    if (times[n][0] < first) first = times[n][0];
    if (times[n][1] > last) last = times[n][1];
  }
  return (last - first) / (double)(job.calls_each * threads);
}

int main(int argc, char** argv) {
  const long threads = argument(argc, argv, 2, 1);
  expect(threads <= most_threads, "there are at most 64 threads");
  for (size_t index = 0; index < 2 * sizeof families / sizeof *families; ++index) {
    job.family = &families[index / 2];
    job.bytes = index % 2 ? large : small;
    const long calls = (long)(job.family->thousands[index % 2] * 1000);
    char name[40];
    snprintf(name, sizeof name, "%s%s", job.family->name, index % 2 ? " large" : "");
    if (calls == 0 || (argc > 3 && strcmp(argv[3], name) != 0)) continue;
    if (fork() == 0) {
      job.calls_each = start_benchmark(argc, argv, calls) / threads + 1;
      printf("%s\t%.2f\tns\n", name, nanoseconds_per_call(threads));
      return 0;
    }
    int status = -1;
    wait(&status);
    expect(status == 0, job.family->name);
  }
}
