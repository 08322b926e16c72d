#include "os/log_file.hpp"

#include <io.h>
#include <stillpoint/report.hpp>

#include "base/text_writer.hpp"
#include "os/windows/regions.hpp"

namespace stillpoint::os {

// The path comes from getenv, and so is in the process's code page.
std::optional<int> open_log(const char* path) {
  HANDLE file = CreateFileA(path, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr,
                            OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) return std::nullopt;
  const int descriptor = _open_osfhandle(static_cast<std::intptr_t>(address_of(file)), 0);
  if (descriptor >= 0) return descriptor;
  CloseHandle(file);
  return std::nullopt;
}

void write_address_map(int descriptor) {
  all_regions({0, ~Address{0}}, [&](const Region& region) {
    if (region.state != MEM_COMMIT && region.state != MEM_RESERVE) return true;
    char buffer[64];
    TextWriter line(buffer);
    line << Hex{region.range.begin} << '-' << Hex{region.range.end}
         << (region.is_writable()   ? " rw"
             : region.is_readable() ? " r-"
                                    : " --")
         << (region.type == MEM_IMAGE ? " image\n" : "\n");
    write_text(descriptor, line.text());
    return true;
  });
}

}  // namespace stillpoint::os
