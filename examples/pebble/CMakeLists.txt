add_executable(pebble
  assembler.cpp
  compiler.cpp
  exceptions.cpp
  main.cpp
  profiler.cpp
  reader.cpp
  runtime.cpp
)
target_include_directories(pebble PRIVATE ${STILLPOINT_OS})
include("${PROJECT_SOURCE_DIR}/cmake/PortableHeaders.cmake")
stillpoint_use_portable_headers(pebble xbyak)
target_compile_options(pebble PRIVATE -O1)
target_link_libraries(pebble PRIVATE gc stillpoint)
