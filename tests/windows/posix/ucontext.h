// Coroutines as a runtime would make them by hand: the system is told nothing of their stacks.
#pragma once

#include <cstddef>

struct stack_t {
  void* ss_sp;
  int ss_flags;
  std::size_t ss_size;
};

struct ucontext_t {
  stack_t uc_stack;
  ucontext_t* uc_link;
  void (*start)();  // Null once it has run.
  void* place[5];
};

void getcontext(ucontext_t* context);
void makecontext(ucontext_t* context, void (*start)(), int argument_count);
void swapcontext(ucontext_t* from, ucontext_t* to);
