/* What c_api_test.c needs from Linux. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

static void* map_code_page(void) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void (*interrupt_handler)(void* system_context);

static void on_signal(int number, siginfo_t* info, void* context) {
  if (info->si_signo == number) interrupt_handler(context);
}

static void interrupt_self(void (*handler)(void* system_context)) {
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  interrupt_handler = handler;
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}
