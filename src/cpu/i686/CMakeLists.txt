if(WIN32)
  target_sources(stillpoint_objects PRIVATE windows_call.S windows_context.cpp unwind.S)
else()
  target_sources(stillpoint_objects PRIVATE context_call.S ../x86/${STILLPOINT_OS}_context.cpp unwind.S)
  set(STILLPOINT_OTHER_TABLES i686/pc_thunks.cpp PARENT_SCOPE)
endif()

target_include_directories(stillpoint_objects PRIVATE .)
