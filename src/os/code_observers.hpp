// Tells the system's other unwinders and symbolizers about generated code.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/code_map.hpp>

#include <string_view>

namespace stillpoint::os {

struct ObservedCode {
  AddressRange range;
  std::string_view name;
  AddressRange eh_frame;  // Terminated, with absolute pointers. It stays until the code is hidden.
};

// May call the loader, so not under a lock. It must have succeeded before the next two are used.
bool load_exception_runtime();
// One call at a time. Any result but kOk leaves nothing to hide.
CodeStatus show_to_exceptions(const ObservedCode& code, void*& record);
void hide_from_exceptions(void* record);

// One call at a time. The result is for hide_from_debugger, and null when memory has run out.
void* show_to_debugger(const ObservedCode& code);
void hide_from_debugger(void* record);

bool show_to_profiler(const ObservedCode& code);

}  // namespace stillpoint::os
