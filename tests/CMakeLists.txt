find_package(GTest REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# stillpoint_add_test(NAME SOURCES files... LIBRARIES targets...)
# Every GoogleTest case runs in a process of its own, labelled NAME.
function(stillpoint_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE
    "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/tests")
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST TEST_PREFIX "${name}."
                       PROPERTIES LABELS ${name} TIMEOUT 120)
endfunction()

add_subdirectory(base)
add_subdirectory(os)
add_subdirectory(threads)
add_subdirectory(workers)

# The collector's parts, for tests that use them without libgc's entry points.
add_library(gc_internals STATIC $<TARGET_OBJECTS:gc_objects>)
target_link_libraries(gc_internals PUBLIC stillpoint)
add_subdirectory(heap)
add_subdirectory(collect)

# These load the collector into programs that were built without a sanitizer.
if(STILLPOINT_BUILD_TOOLS AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_subdirectory(clients)
  add_subdirectory(command)
  add_subdirectory(dump)
  if(STILLPOINT_INSTALL)
    add_subdirectory(install)
  endif()
  if(STILLPOINT_BUILD_BENCHMARKS)
    add_subdirectory(bench)
  endif()
endif()
add_subdirectory(libgc)
add_subdirectory(unwind)
add_subdirectory(faults)
if(TARGET pebble)
  add_subdirectory(examples)
endif()
