target_sources(stillpoint_objects PRIVATE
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
