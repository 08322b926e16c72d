if(WIN32)
  target_sources(stillpoint_objects PRIVATE windows_call.S windows_context.cpp windows_unwind.S)
else()
  target_sources(stillpoint_objects PRIVATE context_call.S ../x86/${STILLPOINT_OS}_context.cpp unwind.S)
endif()

set(STILLPOINT_LANES x86_64 PARENT_SCOPE)
set(STILLPOINT_WIDE_LANES_OPTIONS -mavx512f -mbmi2 -mpopcnt PARENT_SCOPE)
target_include_directories(stillpoint_objects PRIVATE .)
