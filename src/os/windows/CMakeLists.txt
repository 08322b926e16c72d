target_sources(stillpoint_objects PRIVATE
  helper_thread.cpp
  interrupts.cpp
  life.cpp
  memory.cpp
  modules.cpp
  pages.cpp
  report.cpp
  stacks.cpp
  suspension.cpp
  system.cpp
  thread_table.cpp
  threads.cpp
  waits.cpp
  written_pages.cpp
)
include(unwinding.cmake)
