#pragma once

namespace stillpoint {

// In the interrupt handler of a thread that is not attached: attaches it, if it was invited.
void answer_discovery();

}  // namespace stillpoint
