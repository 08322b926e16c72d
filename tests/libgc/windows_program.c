/* A program as a user would write it: one header, its redirects, and WinMain. */
#define GC_THREADS
#define GC_WINMAIN_REDIRECT
#define GC_FREE_SPACE_DIVISOR 5
#include <gc.h>

struct cell {
  struct cell* next;
  GC_word number;
};

enum { kLength = 100000 };

static int finalized;

static void count_finalization(void* object, void* data) {
  (void)object, (void)data;
  ++finalized;
}

static int builds_a_sound_list(void) {
  struct cell* list = NULL;
  GC_word number;
  int registered = GC_thread_is_registered();
  for (number = 0; number < kLength; ++number) {
    struct cell* cell = GC_NEW(struct cell);
    cell->next = list;
    cell->number = number;
    list = cell;
    GC_reachable_here(GC_MALLOC(200));
  }
  for (; list != NULL && list->number == number - 1; list = list->next) --number;
  return registered && number == 0;
}

static DWORD WINAPI created(void* unused) {
  (void)unused;
  ExitThread(builds_a_sound_list());
}

static unsigned __stdcall begun(void* unused) {
  (void)unused;
  _endthreadex(builds_a_sound_list());
  return 0;
}

int WINAPI WinMain(HINSTANCE instance, HINSTANCE previous, LPSTR command_line, int show) {
  HANDLE threads[2];
  DWORD sound[2];
  int index;
  (void)instance, (void)previous, (void)command_line, (void)show;
  if (!GC_is_init_called() || GC_get_free_space_divisor() != 5) return 1;
  if (sizeof(GC_word) != sizeof(void*)) return 2;
  for (index = 0; index < 100; ++index) {
    GC_REGISTER_FINALIZER(GC_MALLOC(8), count_finalization, NULL, NULL, NULL);
  }
  GC_gcollect();
  threads[0] = CreateThread(NULL, 0, created, NULL, 0, NULL);
  threads[1] = (HANDLE)_beginthreadex(NULL, 0, begun, NULL, 0, NULL);
  WaitForMultipleObjects(2, threads, TRUE, INFINITE);
  for (index = 0; index < 2; ++index) GetExitCodeThread(threads[index], &sound[index]);
  return sound[0] == 1 && sound[1] == 1 && finalized >= 90 && GC_get_gc_no() > 2 ? 0 : 3;
}
