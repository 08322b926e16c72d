if(WIN32)
  add_subdirectory(../windows ../windows)
  stillpoint_add_test(os LIBRARIES stillpoint windows_test_support SOURCES windows_test.cpp)
  return()
endif()

