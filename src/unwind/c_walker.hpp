// What an sp_walker holds.
#pragma once

#include <stillpoint/unwind.h>
#include <stillpoint/unwind.hpp>

namespace stillpoint {

struct CWalker {
  CWalker(const Context& start, const Thread* thread)
      : context(start), walker(StackWalker::in_place(context, thread)) {}

  Context context;
  StackWalker walker;
};

inline const sp_frame* to_c(const Frame* frame) { return reinterpret_cast<const sp_frame*>(frame); }

}  // namespace stillpoint
