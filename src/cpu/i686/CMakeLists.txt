target_sources(stillpoint_objects PRIVATE context_call.S unwind.S ../region_personality.cpp)
if(WIN32)
  target_sources(stillpoint_objects PRIVATE windows_context.cpp)
else()
  target_sources(stillpoint_objects PRIVATE ../x86/${STILLPOINT_OS}_context.cpp)
  set(STILLPOINT_OTHER_TABLES i686/pc_thunks.cpp PARENT_SCOPE)
endif()

target_include_directories(stillpoint_objects PRIVATE .)
