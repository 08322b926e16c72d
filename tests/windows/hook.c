/* A DLL that calls the test back from its DllMain. */
#include <windows.h>

static void (*hook)(const void*);
static const void* hook_argument;

__declspec(dllexport) void run_at_detach(void (*function)(const void*), const void* argument) {
  hook = function;
  hook_argument = argument;
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void* reserved) {
  (void)module, (void)reserved;
  if (reason == DLL_PROCESS_DETACH && hook != NULL) hook(hook_argument);
  return TRUE;
}
