# Generated functions, and a private copy of the table parser. The benchmarks use it too.
include_guard(GLOBAL)

add_library(stillpoint_generated_code STATIC
  "${CMAKE_CURRENT_LIST_DIR}/${STILLPOINT_CPU}/generated_code.cpp"
  "${PROJECT_SOURCE_DIR}/src/unwind/cfa_program.cpp"
  "${PROJECT_SOURCE_DIR}/src/unwind/eh_frame.cpp"
)
target_include_directories(stillpoint_generated_code PUBLIC
  "${PROJECT_SOURCE_DIR}/tests" "${PROJECT_SOURCE_DIR}/src"
  "${PROJECT_SOURCE_DIR}/src/cpu/${STILLPOINT_CPU}")
target_compile_options(stillpoint_generated_code PRIVATE -O1)
target_link_libraries(stillpoint_generated_code PUBLIC stillpoint)

# This check of clang's reads the bytes before each function that is called through a pointer.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined" AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(stillpoint_generated_code PUBLIC -fno-sanitize=function)
endif()
