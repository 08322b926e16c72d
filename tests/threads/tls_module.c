/* Too large for the static area's spare room, so its block is allocated on first use. */
static __thread unsigned long words[4096];

unsigned long* last_thread_local_word(void) { return &words[4095]; }
