stillpoint_add_test(threads SOURCES registry_test.cpp roots_test.cpp stop_test.cpp
                    ${STILLPOINT_OS}_test.cpp no_unwind_tables.c LIBRARIES stillpoint ${CMAKE_DL_LIBS})
if(WIN32)
  target_link_libraries(threads_test PRIVATE windows_test_support)
endif()
set_source_files_properties(no_unwind_tables.c PROPERTIES
  COMPILE_OPTIONS "-fno-asynchronous-unwind-tables;-fno-unwind-tables;-fno-sanitize=all")
add_library(threads_tls_module MODULE tls_module.cpp)
target_include_directories(threads_tls_module PRIVATE
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
set_target_properties(threads_tls_module PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(threads_test threads_tls_module)
target_compile_definitions(threads_test PRIVATE
  STILLPOINT_TLS_MODULE="$<TARGET_FILE:threads_tls_module>")
if(NOT WIN32)
  target_link_options(threads_test PRIVATE "LINKER:-z,relro")  # Not the default on MIPS.
endif()
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_compile_definitions(threads_test PRIVATE STILLPOINT_TEST_TSAN)
endif()

add_executable(threads_c_api_test c_api_test.c)
target_link_libraries(threads_c_api_test PRIVATE stillpoint)
add_test(NAME threads.CApi COMMAND threads_c_api_test)

add_executable(threads_soak soak.cpp)
target_include_directories(threads_soak PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(threads_soak PRIVATE stillpoint)
add_test(NAME threads.Soak COMMAND threads_soak $<IF:$<PLATFORM_ID:Windows>,1000,5000>)

set(tests threads.CApi threads.Soak)

# These run tools of the building machine, and are the same for every target.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME threads.Model
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_model"
                   "${CMAKE_CURRENT_SOURCE_DIR}/suspension.pml" "${CMAKE_CURRENT_BINARY_DIR}/model")
  add_test(NAME threads.GdbStaysQuiet
           COMMAND gdb -nx -batch -x "${PROJECT_SOURCE_DIR}/tools/gdb/stillpoint.gdb" -ex run
                   --args $<TARGET_FILE:threads_soak> 200)
  set_tests_properties(threads.GdbStaysQuiet PROPERTIES
    PASS_REGULAR_EXPRESSION "exited normally"
    FAIL_REGULAR_EXPRESSION "received signal"
    SKIP_REGULAR_EXPRESSION "ptrace: Operation not permitted")
  list(APPEND tests threads.Model threads.GdbStaysQuiet)
endif()

set_tests_properties(${tests} PROPERTIES LABELS threads TIMEOUT 120)
