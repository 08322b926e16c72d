target_sources(stillpoint_objects PRIVATE
  cgroup.cpp
  freezer.cpp
  interrupts.cpp
  launcher.cpp
  memory.cpp
  modules.cpp
  report.cpp
  stacks.cpp
  sync.cpp
  system.cpp
  text_file.cpp
  thread_locals.cpp
  threads.cpp
  written_pages.cpp
)
