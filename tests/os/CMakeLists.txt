if(WIN32)
  add_subdirectory(../windows ../windows)
  stillpoint_add_test(os LIBRARIES stillpoint windows_test_support SOURCES windows_test.cpp)
  return()
endif()

# The parsers are not exported, so they are compiled in.
stillpoint_add_test(os LIBRARIES stillpoint SOURCES
  ${STILLPOINT_OS}_test.cpp
  "${PROJECT_SOURCE_DIR}/src/os/linux/cgroup.cpp"
  "${PROJECT_SOURCE_DIR}/src/os/linux/text_file.cpp")
