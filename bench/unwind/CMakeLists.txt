include("${PROJECT_SOURCE_DIR}/tests/unwind/GeneratedCode.cmake")

add_executable(unwind_bench
  main.cpp
  native_stacks.cpp
  registration.cpp
  throws.cpp
  walks.cpp
)
target_link_libraries(unwind_bench PRIVATE stillpoint_generated_code)

# `./dev bench` installs a recent libgcc here, along with the newer libgc.
stillpoint_add_benchmark(unwind unwind report unwind_bench
  "${PROJECT_SOURCE_DIR}/build/bdw-gc-8.2.12/lib/libgcc_s.so.1")
