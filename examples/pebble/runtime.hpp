// What compiled code calls and reads: threads, the heap and the built-in functions.
#pragma once

#include <stillpoint/gc.h>
#include <stillpoint/thread.hpp>

#include "exceptions.hpp"
#include "value.hpp"

namespace pebble {

// One for each thread. Compiled code keeps its address in a register.
struct Mutator {
  const void* poll_word;
  void** transition_slot;
  stillpoint_gc_cursor* pair_cursor;
  std::size_t pair_bytes;
};

struct Entry {
  const void* code;
  Thrown* thrown = nullptr;  // An exception that came out of it.
};

// Calls compiled code.
using Enter = Value (*)(Value first, Value second, Entry* entry, Mutator* self);

// Runs `main` on the calling thread. False if an exception ended it.
bool run_program(Enter enter, const void* main, stillpoint::StopMode stop_mode);

namespace builtin {

void poll();
Value allocate_pair();
Value collect();
Value print(const Value* first, std::size_t count);  // The values lie at falling addresses.
Value trace();
Value sort(const void* less, Value list);
Value spawn(const void* code, Value argument);
Value join(Value thread);

}  // namespace builtin
}  // namespace pebble
