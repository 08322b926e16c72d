stillpoint_add_test(analysis SOURCES analysis_test.cpp fuzz_files.cpp LIBRARIES stillpoint_analysis)
target_compile_definitions(analysis_test PRIVATE FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer")
  add_executable(fuzz_files fuzz_files.cpp)
  target_link_libraries(fuzz_files PRIVATE stillpoint_analysis)
  target_link_options(fuzz_files PRIVATE -fsanitize=fuzzer)
endif()
