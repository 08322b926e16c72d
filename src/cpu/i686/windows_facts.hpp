// How Windows delivers an exception on 32-bit x86.
#pragma once

#include <stillpoint/context.hpp>

#include <cstddef>

#include "os/windows/win32.hpp"

namespace stillpoint::cpu {

inline constexpr bool kSystemUnwindsToFindHandlers = false;  // It follows a list.

// Bytes of a CONTEXT that no register is loaded from: in its FXSAVE image, the room of xmm8 to
// xmm15. Some are left over for alignment.
inline constexpr std::size_t kSpareContextBytes = 7 * 16;
inline constexpr std::size_t kSpareContextEnd = offsetof(CONTEXT, ExtendedRegisters) + 416;

// stillpoint_enter_from_context expects nothing below its Context.
inline constexpr std::size_t kEntryFrameBytes = 0;
inline void complete_entry_frame(Context& /*entry*/, const Context& /*interrupted*/) {}

}  // namespace stillpoint::cpu
