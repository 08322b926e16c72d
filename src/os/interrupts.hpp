// Getting hold of a running thread. A system does it in one of two ways, or in both: it has the
// thread run a handler, in which the thread stops itself, or it freezes the thread from outside.
#pragma once

#include <stillpoint/context.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/thread.hpp>

#include <atomic>
#include <cstdint>

namespace stillpoint::os {

// The port's own notes on one thread.
struct InterruptState {
  void reset() {
    in_flight.store(0, std::memory_order_relaxed);
    route.store(0, std::memory_order_relaxed);
  }

  std::atomic<std::uint32_t> in_flight{0};
  std::atomic<std::uint32_t> route{0};
  void* freezer = nullptr;
  NativeHandle handle = 0;
};

// How hard to try. A port that has only one way treats them alike.
enum class Urgency : unsigned char {
  kFirst,    // A new request.
  kAgain,    // The thread was let go, or may have been.
  kOverdue,  // It has not answered for some milliseconds.
  kForce,    // It will not answer.
};

enum class Interruption : unsigned char {
  kSent,    // The thread will run the handler, if it can.
  kFrozen,  // It stands still with the registers in `frozen`, until thaw().
  kFailed,  // Nothing happened, but another try may work.
};

// Runs on the interrupted thread with other interruptions held off. Changes to the context take
// effect when it returns. `alternate_stack` is the thread's signal stack, if it has one.
using InterruptHandler = void (*)(Context& context, AddressRange alternate_stack);

// `state_of_caller` gives the notes on the calling thread, or null. Called before any interrupt().
void install_interrupt_handler(InterruptHandler handler, InterruptState* (*state_of_caller)());

void interrupt_on_alternate_stacks();

// Lets the calling thread be interrupted, whatever it inherited.
void allow_interrupts();
bool accepts_interrupts(NativeId id);

Interruption interrupt(NativeId id, InterruptState& state, Urgency urgency, Context& frozen);
void thaw(NativeId id, InterruptState& state, const Context& context);

// Why a thread may not be answering, in a few words.
const char* explain_silence(NativeId id);

// Whether the kernel, a debugger or job control keeps the thread from running any code for now.
bool is_detained(NativeId id);

// Whether interrupt() might freeze the thread.
bool may_freeze(const InterruptState& state, Urgency urgency);

// Runs `wait`, in which a thread that counts as still may sleep for long. Even with interrupts
// held, the thread takes part in what libc does on every thread, such as setuid. No handler of the
// program is let in, but a late interruption may be.
void wait_serving_libc(FunctionRef<void()> wait);

// While this lives the calling thread runs no handler, ours or the program's.
class InterruptsHeld {
 public:
  InterruptsHeld();
  ~InterruptsHeld();
  InterruptsHeld(const InterruptsHeld&) = delete;
  InterruptsHeld& operator=(const InterruptsHeld&) = delete;

 private:
  std::uint64_t saved_[2];
};

}  // namespace stillpoint::os
