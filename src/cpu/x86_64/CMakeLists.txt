if(WIN32)
  target_sources(stillpoint_objects PRIVATE windows_call.S windows_context.cpp windows_unwind.S)
else()
  target_sources(stillpoint_objects PRIVATE
    context_call.S unwind.S ../region_personality.cpp ../x86/${STILLPOINT_OS}_context.cpp)
endif()

set(STILLPOINT_LANES x86_64 PARENT_SCOPE)
if(STILLPOINT_ZIG)  # It rules out 512-bit vectors even in code that asks for AVX-512.
  set(wide_vectors -mevex512)
  set_source_files_properties(word_filter.cpp DIRECTORY "${PROJECT_SOURCE_DIR}/src"
                              PROPERTIES COMPILE_OPTIONS ${wide_vectors})
endif()
set(STILLPOINT_WIDE_LANES_OPTIONS -mavx512f -mbmi2 -mpopcnt ${wide_vectors} PARENT_SCOPE)
target_include_directories(stillpoint_objects PRIVATE .)
