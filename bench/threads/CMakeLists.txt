find_library(STILLPOINT_LIBOMP NAMES omp libomp.so.5 omp5 REQUIRED)

add_executable(bench_threads contest.cpp stops.cpp teams.cpp)
target_link_libraries(bench_threads PRIVATE stillpoint "${STILLPOINT_LIBOMP}" ${CMAKE_DL_LIBS})
# It is opened by its path, because ours has the same name and lies beside libstillpoint.
target_compile_definitions(bench_threads PRIVATE SYSTEM_LIBGC="${STILLPOINT_SYSTEM_LIBGC}")

stillpoint_add_benchmark(threads stops report bench_threads stops)
stillpoint_add_benchmark(threads teams report bench_threads teams)
