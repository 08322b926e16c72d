// A frame at which unwinding ends.
void call_without_unwind_tables(void (*function)(void));

void call_without_unwind_tables(void (*function)(void)) {
  function();
  __asm__ volatile("");  // Not a tail call.
}
