#include <stillpoint/address.hpp>

#include <array>

#include "os/thread_local.hpp"

namespace {
// Too large for the static area's spare room, so its block is allocated on first use.
SP_THREAD_LOCAL stillpoint::ThreadLocal<std::array<stillpoint::Address, 4096>> words;
}  // namespace

stillpoint::Address writable_data = 1;  // Some linkers give it none otherwise.

extern "C" stillpoint::Address* last_thread_local_word() { return &words->back(); }
