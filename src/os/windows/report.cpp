#include <stillpoint/report.hpp>

#include <io.h>

#include <algorithm>

#include "os/log_file.hpp"
#include "os/windows/win32.hpp"

namespace stillpoint {
namespace {

HANDLE handle_of(int descriptor) {
  if (descriptor == os::kStandardOutput) return GetStdHandle(STD_OUTPUT_HANDLE);
  if (descriptor == os::kStandardError) return GetStdHandle(STD_ERROR_HANDLE);
  return os::as_handle(_get_osfhandle(descriptor));
}

}  // namespace

void write_error(std::string_view text) { write_text(os::kStandardError, text); }

// Not _write, which takes a lock of the C runtime.
void write_text(int descriptor, std::string_view text) {
  const os::LastErrorKept kept;
  for (HANDLE file = handle_of(descriptor); !text.empty();) {
    const auto bytes = static_cast<DWORD>(std::min<std::size_t>(text.size(), MAXLONG));
    DWORD written = 0;
    if (WriteFile(file, text.data(), bytes, &written, nullptr) == 0 || written == 0) return;
    text.remove_prefix(written);
  }
}

}  // namespace stillpoint
