// What a dump says, in the order that matters most if space runs out.
#pragma once

#include <stillpoint/context.hpp>
#include <stillpoint/dump.hpp>

#include "dump/json_output.hpp"
#include "os/fault_delivery.hpp"
#include "os/roll_call.hpp"

namespace stillpoint {

// `own` is the calling thread's context. `crash` is null for a dump that was asked for.
DumpStatus write_dump(JsonOutput& out, const os::RollCall& threads, const Context& own,
                      const os::Crash* crash);

}  // namespace stillpoint
