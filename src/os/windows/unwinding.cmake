# What unwinding, faults and dumps need of the system.
target_sources(stillpoint_objects PRIVATE
  code_observers.cpp
  crash_delivery.cpp
  dump_file.cpp
  fault_delivery.cpp
  known_stack.cpp
  module_lookup.cpp
  near_memory.cpp
  pe_image.cpp
  roll_call.cpp
  stack_guard.cpp
)

set(tables windows/${STILLPOINT_CPU}_exceptions.cpp windows/${STILLPOINT_CPU}_tables.cpp)
if(STILLPOINT_CPU STREQUAL x86_64)
  list(APPEND tables windows/unwind_info_reader.cpp windows/unwind_info_writer.cpp)
endif()
set(STILLPOINT_OTHER_TABLES ${tables} PARENT_SCOPE)
