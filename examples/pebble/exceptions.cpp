#include "exceptions.hpp"

#include <gc/gc.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "function.hpp"

namespace pebble {
namespace {

using namespace stillpoint;

constexpr int kMaxTraceLines = 8;

// Both passes ask the same question, so the answer does not depend on the pass.
LandingPads examine(const Frame& frame, Exception&, DispatchPass) {
  LandingPads pads;
  for (const Function::Clause& clause : Function::of(frame)->clauses) {
    if (!clause.body.contains(frame.instruction())) continue;
    if (clause.catches) return {pads.clean_up, clause.pad};
    if (pads.clean_up == 0) pads.clean_up = clause.pad;
  }
  return pads;
}

// Runs while the thrower's frames still exist. Most exceptions are caught, and never pay for this.
void keep_trace_if_escaping(Exception& header, const Frame* catcher) {
  auto& thrown = reinterpret_cast<Thrown&>(header);
  if (thrown.trace == nullptr && catcher != nullptr && catcher->kind() == FrameKind::kTrampoline) {
    thrown.trace = GC_strdup(stack_trace().c_str());
  }
}

}  // namespace

void throw_value(Value value) {
  rethrow(*new (GC_malloc(sizeof(Thrown))) Thrown{{examine, keep_trace_if_escaping}, value, {}});
}

void rethrow(Thrown& thrown) {
  // The trampoline through which C enters Pebble catches everything.
  const WalkEnd end = throw_exception(thrown.header);
  std::fprintf(stderr, "pebble: an exception found no handler: %s\n", name_of(end));
  std::abort();
}

// This is no signal handler, so it may allocate, and even collect.
void throw_fault(const Fault& fault) {
  static const std::string kMessages[] = {"nil is not a pair", "division by zero", "wrong type",
                                          "stack overflow"};
  throw_value(from_string(kMessages[static_cast<int>(fault.kind)]));
}

std::string stack_trace() {
  std::string trace;
  int lines = 0;
  bool crossed_c = false;
  walk_stack([&](const Frame& frame) {
    crossed_c |= lines != 0 && frame.kind() == FrameKind::kNative;
    if (frame.kind() != FrameKind::kManaged) return true;
    if (++lines > kMaxTraceLines) return trace += "  ...\n", false;
    if (std::exchange(crossed_c, false)) trace += "  by way of C\n";
    const Function& function = *Function::of(frame);
    trace += "  in " + function.name + ", line " +
             std::to_string(function.line_at(frame.instruction())) + "\n";
    return true;
  });
  return trace;
}

}  // namespace pebble
