set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench/calls")

add_executable(calls calls.c)
target_include_directories(calls PRIVATE ..)
stillpoint_link_system_libgc(calls)
stillpoint_add_benchmark(calls one-thread figures calls {percent} 1)
stillpoint_add_benchmark(calls eight-threads figures calls {percent} 8)

add_executable(inline_allocation inline_allocation.c)
target_include_directories(inline_allocation PRIVATE ..)
target_link_libraries(inline_allocation PRIVATE gc)
stillpoint_add_benchmark(calls inline report inline_allocation {percent})
