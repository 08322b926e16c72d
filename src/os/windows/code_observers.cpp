// Debuggers and profilers here follow the function tables that make code visible to exceptions.
// There is nothing more to tell them.
#include "os/code_observers.hpp"

namespace stillpoint::os {

void* show_to_debugger(const ObservedCode& code) { return pointer_to(code.range.begin); }
void hide_from_debugger(void* /*record*/) {}

bool show_to_profiler(const ObservedCode& /*code*/) { return true; }

}  // namespace stillpoint::os
