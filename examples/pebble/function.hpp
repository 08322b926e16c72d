// What the runtime knows about a compiled function. The code map holds it as user data.
#pragma once

#include <stillpoint/unwind.hpp>

#include <atomic>
#include <map>
#include <string>
#include <vector>

namespace pebble {

struct Function {
  // The body of a `try` or a `finally`, and where control goes if an exception leaves it.
  struct Clause {
    stillpoint::AddressRange body;
    stillpoint::Address pad;
    bool catches;
  };

  // Null unless the frame is in generated code.
  static Function* of(const stillpoint::Frame& frame) {
    return frame.code() != nullptr ? static_cast<Function*>(frame.code()->user_data) : nullptr;
  }

  int line_at(stillpoint::Address instruction) const {
    return std::prev(lines.upper_bound(instruction))->second;
  }

  std::string name;
  std::size_t parameter_count = 0;
  std::vector<Clause> clauses;               // Inner ones first.
  std::map<stillpoint::Address, int> lines;  // The line from each address on.
  std::atomic<unsigned> samples{0};
};

}  // namespace pebble
