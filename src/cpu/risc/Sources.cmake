# What the 64-bit CPUs with a link register share. Each supplies instructions.inc, linux_facts.hpp
# and unwind_facts.hpp.
target_sources(stillpoint_objects PRIVATE
  "${CMAKE_CURRENT_LIST_DIR}/calls.S"
  "${CMAKE_CURRENT_LIST_DIR}/../region_personality.cpp"
  "${CMAKE_CURRENT_LIST_DIR}/${STILLPOINT_OS}_context.cpp"
)
target_include_directories(stillpoint_objects PRIVATE .)
