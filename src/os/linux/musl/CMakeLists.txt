if(NOT STILLPOINT_CPU STREQUAL x86_64)
  message(FATAL_ERROR "Stillpoint's port to musl is for x86_64, not ${STILLPOINT_CPU}")
endif()

target_sources(stillpoint_objects PRIVATE
  frame_guards.cpp
  libc.cpp
  long_jumps.cpp
  module_list.cpp
  modules.cpp
  thread_locals.cpp
)
