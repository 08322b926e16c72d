// musl's list of modules, read without its lock
//
// musl never unloads a module, except that a dlopen which fails takes back what it had appended.
// dl_iterate_phdr shows only the modules that will stay, but takes a lock between any two, and a
// stopped thread may hold that. So the list is followed by hand. An entry that dl_iterate_phdr has
// once shown is settled, and is read directly. A later one may vanish, and is read through the
// kernel.
#pragma once

#include <stillpoint/function_ref.hpp>

#include <link.h>

#include <cstddef>
#include <string_view>

#include "os/linux/elf_image.hpp"

namespace stillpoint::os::musl {

// Unless it is settled, `path` and the image's headers are copies that last as long as the visit.
struct ListedModule {
  const link_map* entry;
  const char* path;  // Empty for the executable.
  ElfImage image;
  ProgramHeaders headers_in_place;
  std::size_t tls_id;  // Zero if it has no thread-locals.
  bool is_settled;
};

// Goes on while `visit` returns true. Fit for a signal handler or a stopped world.
void for_each_module(FunctionRef<bool(const ListedModule&)> visit);

// Waits for any dlopen that is under way. False if there was nothing to do.
bool settle_modules();

bool is_libc(const ElfImage& module);

// What musl itself exports under `name`, whoever wraps it.
Address libc_export(std::string_view name);

}  // namespace stillpoint::os::musl
