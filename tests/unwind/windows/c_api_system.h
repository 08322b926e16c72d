/* What c_api_test.c needs from Windows. */
#pragma once

#include <windows.h>

static void* map_code_page(void) {
#ifndef _WIN64
  LoadLibraryA("libgcc_s_dw2-1.dll"); /* As a program that has exceptions would have. */
#endif
  return VirtualAlloc(NULL, 4096, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
}

static void (*volatile interrupt_handler)(void* system_context);

static LONG CALLBACK on_exception(EXCEPTION_POINTERS* exception) {
  interrupt_handler(exception->ContextRecord);
  return EXCEPTION_CONTINUE_EXECUTION;
}

/* The first touch of a guard page is an exception, and the second succeeds. */
static void interrupt_self(void (*handler)(void* system_context)) {
  volatile char* page =
      VirtualAlloc(NULL, 1, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD);
  void* installed = AddVectoredExceptionHandler(TRUE, on_exception);
  interrupt_handler = handler;
  *page = 1;
  RemoveVectoredExceptionHandler(installed);
}
