add_executable(stillpoint_command
  compare.cpp
  crash_dump.cpp
  main.cpp
  run.cpp
  show.cpp
  symbolizer.cpp
)
set_target_properties(stillpoint_command PROPERTIES OUTPUT_NAME stillpoint)
target_compile_definitions(stillpoint_command PRIVATE STILLPOINT_VERSION="${PROJECT_VERSION}")
target_link_libraries(stillpoint_command PRIVATE
  stillpoint_launch CLI11::CLI11 nlohmann_json::nlohmann_json dw)
add_dependencies(stillpoint_command stillpoint_shim)
