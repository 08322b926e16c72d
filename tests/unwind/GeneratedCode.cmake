# Generated functions, and a private copy of the table parser. The benchmarks use it too.
include_guard(GLOBAL)

# A CPU has a generator of its own, or only the instructions for the shared one.
set(STILLPOINT_GENERATOR "${CMAKE_CURRENT_LIST_DIR}/${STILLPOINT_CPU}")
if(STILLPOINT_CPU MATCHES "86")
  set(STILLPOINT_GENERATOR "${CMAKE_CURRENT_LIST_DIR}/x86")
elseif(EXISTS "${STILLPOINT_GENERATOR}/machine.hpp")
  set(STILLPOINT_GENERATOR "${CMAKE_CURRENT_LIST_DIR}/risc")
endif()
set(STILLPOINT_GENERATOR "${STILLPOINT_GENERATOR}" CACHE INTERNAL "")
file(GLOB generator_sources "${STILLPOINT_GENERATOR}/*.cpp" "${STILLPOINT_GENERATOR}/stepping.S")

add_library(stillpoint_generated_code STATIC
  ${generator_sources}
  "${CMAKE_CURRENT_LIST_DIR}/generated_function.cpp"
  "${PROJECT_SOURCE_DIR}/src/unwind/cfa_program.cpp"
  "${PROJECT_SOURCE_DIR}/src/unwind/eh_frame.cpp"
)
target_include_directories(stillpoint_generated_code PUBLIC
  "${PROJECT_SOURCE_DIR}/tests" "${PROJECT_SOURCE_DIR}/src"
  "${PROJECT_SOURCE_DIR}/src/cpu/${STILLPOINT_CPU}")
target_include_directories(stillpoint_generated_code PRIVATE
  "${CMAKE_CURRENT_LIST_DIR}/${STILLPOINT_CPU}")
target_include_directories(stillpoint_generated_code INTERFACE
  "${CMAKE_CURRENT_LIST_DIR}/${STILLPOINT_OS}")
if(WIN32)
  target_sources(stillpoint_generated_code PRIVATE "${PROJECT_SOURCE_DIR}/src/os/windows/pe_image.cpp")
  target_link_libraries(stillpoint_generated_code PUBLIC ntdll)
endif()
target_compile_options(stillpoint_generated_code PRIVATE -O1)
target_link_libraries(stillpoint_generated_code PUBLIC stillpoint)

include("${PROJECT_SOURCE_DIR}/cmake/PortableHeaders.cmake")
stillpoint_use_portable_headers(stillpoint_generated_code xbyak)

# This check of clang's reads the bytes before each function that is called through a pointer.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined" AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(stillpoint_generated_code PUBLIC -fno-sanitize=function)
endif()

# The tests' own frames then have signed return addresses, among those of libraries that have not.
if(STILLPOINT_CPU STREQUAL aarch64)
  target_compile_options(stillpoint_generated_code PUBLIC -mbranch-protection=standard)
endif()
