add_executable(stillpoint_command
  amounts.cpp
  compare.cpp
  crash_dump.cpp
  export.cpp
  files.cpp
  findings.cpp
  inspection.cpp
  main.cpp
  names.cpp
  profile.cpp
  report.cpp
  run.cpp
  show.cpp
  statistics.cpp
  symbolizer.cpp
  trace.cpp
  why.cpp
)
set_target_properties(stillpoint_command PROPERTIES OUTPUT_NAME stillpoint)
target_compile_definitions(stillpoint_command PRIVATE STILLPOINT_VERSION="${PROJECT_VERSION}")
target_link_libraries(stillpoint_command PRIVATE
  stillpoint_analysis stillpoint_launch CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json dw
  ZLIB::ZLIB)
add_dependencies(stillpoint_command stillpoint_shim)

# The report's page, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.html)
file(READ report.html page)
file(CONFIGURE OUTPUT report.html.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
target_include_directories(stillpoint_command PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
