if(NOT STILLPOINT_OTHER_TABLES)  # Set by the port's folder; see other_tables.hpp.
  set(STILLPOINT_OTHER_TABLES no_other_tables.cpp)
endif()

target_sources(stillpoint_objects PRIVATE
  ${STILLPOINT_OTHER_TABLES}
  backtrace.cpp
  c_api.cpp
  cfa_program.cpp
  code_index.cpp
  code_map.cpp
  eh_frame.cpp
  expression.cpp
  frame_rules.cpp
  rule_cache.cpp
  rule_finder.cpp
  stack_walker.cpp
  unwinder.cpp
)
