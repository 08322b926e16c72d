// Where the collector's messages go. Printing takes no lock, so it works in a stopped world.
#pragma once

#include <stillpoint/report.hpp>

#include <atomic>

#include "base/text_writer.hpp"
#include "os/log_file.hpp"

namespace stillpoint::libgc {

class Stream {
 public:
  constexpr explicit Stream(int descriptor) : descriptor_(descriptor) {}

  int descriptor() const { return descriptor_.load(std::memory_order_relaxed); }
  void redirect(int descriptor) { descriptor_.store(descriptor, std::memory_order_relaxed); }

  // Writes the parts as one line.
  SP_COLD SP_NOINLINE void print(auto... parts) const {
    char buffer[512];
    TextWriter line(buffer);
    (line << ... << parts);
    buffer[line.text().size()] = '\n';  // In place of the terminator, so that it always fits.
    write_text(descriptor(), {buffer, line.text().size() + 1});
  }

 private:
  std::atomic<int> descriptor_;
};

inline constinit Stream dump_stream{os::kStandardOutput};
inline constinit Stream error_stream{os::kStandardError};
inline constinit Stream log_stream{os::kStandardError};

}  // namespace stillpoint::libgc
