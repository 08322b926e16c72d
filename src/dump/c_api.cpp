#include <stillpoint/unwind.h>
#include <stillpoint/dump.hpp>

using namespace stillpoint;

static_assert(SP_DUMP_BUSY == static_cast<int>(DumpStatus::kBusy));

sp_dump_status sp_dump_to_buffer(char* buffer, size_t size) {
  return static_cast<sp_dump_status>(dump_threads({buffer, size}));
}
sp_dump_status sp_dump_to_descriptor(int descriptor) {
  return static_cast<sp_dump_status>(dump_threads_to_descriptor(descriptor));
}
sp_dump_status sp_dump_to_file(const char* path) {
  return static_cast<sp_dump_status>(dump_threads_to_file(path));
}
bool sp_dump_on_crash(const char* path) { return dump_on_crash(path); }
