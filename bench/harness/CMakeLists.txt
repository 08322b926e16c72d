find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(bench_catalog STATIC catalog.cpp)
target_include_directories(bench_catalog PUBLIC .)
target_compile_options(bench_catalog PRIVATE -O0 -g0)
target_compile_definitions(bench_catalog PUBLIC STILLPOINT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(bench_catalog PUBLIC stillpoint_launch)

add_executable(bench_harness chart.cpp main.cpp measure.cpp results.cpp tables.cpp)
set_target_properties(bench_harness PROPERTIES
  OUTPUT_NAME stillpoint-bench RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_compile_options(bench_harness PRIVATE -O0 -g0)  # It only waits; this halves its build.
target_link_libraries(bench_harness PRIVATE
  bench_catalog CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(benchmarks bench_harness)
