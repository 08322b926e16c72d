// Finding what still threads hold. Needs the registry's lock, and the caller's context saved.
#pragma once

#include <stillpoint/stop.hpp>

#include "threads/record.hpp"

namespace stillpoint {

void visit_thread_roots(ThreadRecord& thread, const RootVisitor& visitor);
void visit_all_roots(const RootVisitor& visitor);

}  // namespace stillpoint
