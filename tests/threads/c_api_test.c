/* The C interfaces, from C. */
#include <stillpoint/threads.h>
#include <stillpoint/workers.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

static const uint64_t kPatience = 60000000000;
static atomic_bool started, quit;
static atomic_int suspensions, detaches, tasks, duties;

static void on_suspend(sp_thread* thread, const sp_context* context) {
  suspensions += thread == sp_thread_current() && sp_context_ip(context) != 0;
}

static void on_detach(sp_thread* thread) { detaches += sp_thread_data(thread) == &quit; }

static void* spin(void* argument) {
  sp_thread* self = sp_thread_current();
  sp_thread_set_name(self, "spinner");
  sp_thread_set_data(self, &quit);
  sp_thread_set_stop_mode(self, SP_COOPERATIVE);
  started = true;
  while (!quit) {
    if (__atomic_load_n(sp_thread_poll_word(self), __ATOMIC_RELAXED) == SP_POLL_REQUESTED)
      sp_thread_poll(self);
  }
  return argument;
}

static void check_stopped(const sp_stopped_thread* stopped, void* count) {
  const sp_range stack = sp_thread_stack(sp_stopped_thread_of(stopped));
  const uintptr_t sp = sp_context_sp(sp_stopped_context(stopped));
  CHECK(stack.begin <= sp && sp < stack.end && sp_find_stack(sp).end == stack.end);
  CHECK(!sp_stopped_set_register(stopped, 1000, 0));
  ++*(int*)count;
}

static uintptr_t fiber_stack[64];

static void look_for_fiber(sp_range words, void* found) {
  *(int*)found += words.begin == (uintptr_t)&fiber_stack[60];
}

static void collect(const sp_pinned_modules* pinned, void* unused) {
  (void)pinned, (void)unused;
  int found = 0, threads = 0;
  sp_world world;
  CHECK(sp_world_stop(&world, kPatience) && sp_world_failure(&world)[0] == '\0');
  sp_world_inspect(&world, check_stopped, &threads);
  sp_world_visit_roots(&world, &(sp_root_visitor){.visit = look_for_fiber, .data = &found});
  sp_world_resume(&world);
  CHECK(threads == 2 && found == 1);
}

static void expect_state(void* name) {
  CHECK(strcmp(sp_thread_state(sp_thread_current()), name) == 0);
}

static void test_threads(void) {
  sp_thread_set_hooks(
      &(sp_thread_hooks){.on_suspend = on_suspend, .on_detach = on_detach, .on_lost = on_detach});
  CHECK(sp_thread_is_main(sp_thread_attach()));
  sp_run_blocking(expect_state, "blocking");

  uintptr_t handle;
  CHECK(sp_thread_create(&handle, NULL, spin, &handle) == 0);
  while (!started) {
  }
  const sp_thread_ref spinner = sp_thread_find_by_handle(handle);
  char name[5];
  sp_thread_name(spinner.thread, name, sizeof name);
  CHECK(strcmp(name, "spin") == 0);

  sp_fiber fiber;
  CHECK(sp_fiber_register(&fiber, (sp_range){(uintptr_t)fiber_stack, (uintptr_t)&fiber_stack[64]}));
  sp_fiber_set_parked_at(&fiber, (uintptr_t)&fiber_stack[60]);
  sp_with_pinned_modules(collect, NULL);
  sp_fiber_unregister(&fiber);

  int visits = 0;
  CHECK(sp_thread_suspend(spinner, kPatience) == SP_DONE && sp_thread_suspend_count(spinner) == 1);
  CHECK(sp_thread_handshake(spinner, 0, check_stopped, &visits) == SP_DONE && visits == 1);
  CHECK(sp_thread_resume(spinner) == SP_DONE);
  CHECK(sp_thread_resume(spinner) == SP_REFUSED);

  void* result;
  quit = true;
  CHECK(sp_thread_join(handle, &result) == 0 && result == &handle);
  CHECK(!sp_thread_alive(spinner) && suspensions > 0 && detaches == 1);
  sp_event events[2];
  CHECK(sp_events_read(events, 2, 0) == 2 && events[1].kind == SP_EVENT_RESUME);
}

static void task(void* data, unsigned index) { *(atomic_int*)data += 1 << index; }
static void duty(void) { ++duties; }

static void test_workers(void) {
  sp_team* team = sp_team_create(0);
  CHECK(sp_team_start(team, 2, "c") == 2 && sp_team_run_on_all(team, 2, task, &tasks) == 2);
  sp_team_destroy(team);
  sp_duty later;
  sp_duty_init(&later, duty);
  CHECK(sp_duty_schedule(&later, UINT64_MAX));
  sp_join_monitor();
  CHECK(tasks == 7 && duties == 1);
}

int main(void) {
  test_threads();
  test_workers();
  puts("all passed");
}
