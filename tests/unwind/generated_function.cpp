// The part of a generated function that is the same on every CPU.
#include <algorithm>
#include <atomic>
#include <stdexcept>

#include "unwind/generated_code.hpp"

namespace stillpoint::testing {
namespace {

std::atomic<std::uint64_t> last_id{0};

}  // namespace

thread_local std::vector<const Function*> Function::cleaned_up;

Function::Function(const Shape& shape, const std::string& name) : shape_(shape), id_(++last_id) {
  shape_.saved = std::min<unsigned>(shape.saved, markable_registers().size());
  const FrameRules& rules = assemble();
  const CodeStatus status = register_code({.range = range_,
                                           .name = name,
                                           .kind = shape.kind,
                                           .rules = shape.has_rules ? &rules : nullptr,
                                           .user_data = this,
                                           .visibility = shape.visibility});
  if (status != CodeStatus::kOk) throw std::runtime_error(describe(status));
}

Function::~Function() { unregister_code(range_.begin); }

std::uint64_t Function::sum_of_marks() const {
  std::uint64_t sum = 0;
  for (unsigned i = 0; i < shape_.saved; ++i) sum += mark(markable_registers()[i]);
  return sum;
}

LandingPads Function::examine(const Frame& frame, Exception&, DispatchPass) {
  const auto& function = *static_cast<const Function*>(frame.code()->user_data);
  if (frame.instruction() < function.body_end_) return function.pads_;
  return {.handler = function.pads_.handler};
}

void Function::log_clean_up(Exception& exception, const Function* function) {
  cleaned_up.push_back(function);
  continue_unwinding(exception);
}

}  // namespace stillpoint::testing
