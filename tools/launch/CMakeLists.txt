# Starting and measuring other programs, for the command and the benchmark harness.
add_library(stillpoint_launch STATIC
  contest.cpp
  injection.cpp
  text.cpp
  ${STILLPOINT_OS}/preload.cpp
  ${STILLPOINT_OS}/process.cpp
  ${STILLPOINT_OS}/program.cpp
  ${STILLPOINT_OS}/scratch.cpp
  ${STILLPOINT_OS}/signal_relay.cpp
)
target_include_directories(stillpoint_launch PUBLIC .. "${PROJECT_SOURCE_DIR}/include")

file(RELATIVE_PATH from_command_to_libraries
     "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/stillpoint")
target_compile_definitions(stillpoint_launch PRIVATE
  STILLPOINT_INSTALLED_LIBRARIES="${from_command_to_libraries}")
