// stillpoint why: what retains the memory of a snapshot, or one object, or what grew.
#pragma once

#include <cstddef>
#include <string>

namespace stillpoint::command {

struct WhyOptions {
  std::string file;
  std::string subject;  // Empty, an address, or a later snapshot.
  std::size_t top = 5;
};

void why(const WhyOptions& options);

}  // namespace stillpoint::command
