target_sources(stillpoint_objects PRIVATE
  context_call.S
  ../x86/${STILLPOINT_OS}_context.cpp
  unwind.S
)

target_include_directories(stillpoint_objects PRIVATE .)
