stillpoint_add_test(workers SOURCES workers_test.cpp LIBRARIES stillpoint)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_compile_definitions(workers_test PRIVATE STILLPOINT_TEST_TSAN)
endif()
