add_executable(inspection_large_heap large_heap.c)
target_link_libraries(inspection_large_heap PRIVATE gc)

add_executable(bench_inspection main.cpp)
target_compile_options(bench_inspection PRIVATE -O0 -g0)
target_link_libraries(bench_inspection PRIVATE bench_catalog)
add_dependencies(bench_inspection inspection_large_heap stillpoint_command)

stillpoint_add_benchmark(inspection cost report bench_inspection cost {percent})
stillpoint_add_benchmark(inspection why report bench_inspection why {percent})
