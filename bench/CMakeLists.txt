find_package(Threads REQUIRED)
if(WIN32)
  set(STILLPOINT_SYSTEM_LIBGC gc)  # There is no other.
else()
  find_library(STILLPOINT_SYSTEM_LIBGC gc REQUIRED)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
add_custom_target(benchmarks)

# The program loads whichever libgc.so.1 the harness gives it.
function(stillpoint_link_system_libgc target)
  target_link_libraries(${target} PRIVATE "${STILLPOINT_SYSTEM_LIBGC}" Threads::Threads)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

# stillpoint_add_benchmark(SUITE NAME KIND target arguments...)
# Has `./dev bench` run a program; harness/catalog.hpp explains the kinds. The argument {percent}
# stands for the harness's --percent.
function(stillpoint_add_benchmark suite name kind target)
  string(JOIN "\t" line ${suite} ${name} ${kind} "$<TARGET_FILE:${target}>" ${ARGN})
  set_property(TARGET benchmarks APPEND_STRING PROPERTY CATALOG "${line}\n")
  add_dependencies(benchmarks ${target})
endfunction()

add_subdirectory(allocation)
if(WIN32)
  return()
endif()

add_subdirectory(harness)
add_subdirectory(threads)
add_subdirectory(calls)
add_subdirectory(scale)
add_subdirectory(unwind)
add_subdirectory(inspection)

file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/bench/catalog.tsv"
     CONTENT "$<GENEX_EVAL:$<TARGET_PROPERTY:benchmarks,CATALOG>>")
