target_sources(stillpoint_objects PRIVATE
  cgroup.cpp
  code_observers.cpp
  dump_file.cpp
  elf_image.cpp
  fault_delivery.cpp
  freezer.cpp
  interrupts.cpp
  known_stack.cpp
  launcher.cpp
  memory.cpp
  module_lookup.cpp
  outside_control.cpp
  report.cpp
  roll_call.cpp
  signal_stack.cpp
  stacks.cpp
  sync.cpp
  system.cpp
  text_file.cpp
  threads.cpp
  written_pages.cpp
)
add_subdirectory(${STILLPOINT_LIBC})
if(STILLPOINT_LIBC STREQUAL musl)
  set(STILLPOINT_OTHER_TABLES
    follow/machine.cpp follow/paths.cpp follow/rows.cpp musl/rows.cpp musl/x86_64.cpp PARENT_SCOPE)
endif()

# Otherwise a 32-bit libc refuses large inode numbers, offsets and dates.
target_compile_definitions(stillpoint_objects PRIVATE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
