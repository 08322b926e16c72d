# These programs link the system's libgc.so.1, and LD_LIBRARY_PATH swaps in ours.
find_package(Threads REQUIRED)
find_library(STILLPOINT_SYSTEM_LIBGC gc REQUIRED)

add_library(libgc_plugin MODULE plugin.c)
set_target_properties(libgc_plugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(libgc_client INTERFACE)
target_include_directories(libgc_client INTERFACE "${PROJECT_SOURCE_DIR}/tests")
target_compile_options(libgc_client INTERFACE -O1 -g1)
target_compile_definitions(libgc_client INTERFACE PLUGIN_PATH="$<TARGET_FILE:libgc_plugin>")
target_link_libraries(libgc_client INTERFACE "${STILLPOINT_SYSTEM_LIBGC}" Threads::Threads)

add_library(libgc_test_main OBJECT main.cpp)
target_link_libraries(libgc_test_main PUBLIC libgc_client GTest::gmock)

add_custom_target(libgc_tests)

# libgc_program(NAME HEADERS sources...), where HEADERS is `own` or `system`.
function(libgc_program name headers)
  add_executable(libgc_${name} ${ARGN})
  target_link_libraries(libgc_${name} PRIVATE libgc_client)
  if(ARGN MATCHES "_test\\.cpp")
    target_link_libraries(libgc_${name} PRIVATE libgc_test_main)
  endif()
  if(headers STREQUAL own)
    target_include_directories(libgc_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  endif()
  add_dependencies(libgc_${name} libgc_plugin)
  add_dependencies(libgc_tests libgc_${name})
endfunction()

# libgc_test(NAME COLLECTOR [ENVIRONMENT settings...] COMMAND command...)
function(libgc_test name collector)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ENVIRONMENT;COMMAND")
  list(APPEND arg_ENVIRONMENT EXPECTED_LIBGC=${collector})
  if(collector STREQUAL stillpoint)
    list(APPEND arg_ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  endif()
  add_test(NAME libgc.${name} COMMAND ${arg_COMMAND})
  set_tests_properties(libgc.${name} PROPERTIES
    LABELS libgc TIMEOUT 300 ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

set(conformance heap_test.cpp collection_test.cpp extras_test.cpp)
libgc_program(conformance_own_headers own ${conformance})
libgc_program(conformance system ${conformance})
libgc_program(shadow_model own shadow_model.cpp)
libgc_program(open_files own open_files.cpp)
libgc_program(differential own differential.cpp)
libgc_program(global_new own global_new.cpp)
target_link_libraries(libgc_conformance PRIVATE -lgctba)
target_link_libraries(libgc_conformance_own_headers PRIVATE -lgctba)
target_link_libraries(libgc_global_new PRIVATE -lgccpp)

configure_file(c89.c cxx11.cpp COPYONLY)
libgc_program(c89 own c89.c)
libgc_program(cxx11 own "${CMAKE_CURRENT_BINARY_DIR}/cxx11.cpp")
set_target_properties(libgc_c89 libgc_cxx11 PROPERTIES
  C_STANDARD 90 C_EXTENSIONS OFF CXX_STANDARD 11 COMPILE_OPTIONS -pedantic)

libgc_test(conformance.system system COMMAND libgc_conformance)
libgc_test(conformance.system.own_headers system COMMAND libgc_conformance_own_headers)
libgc_test(shadow_model.system system COMMAND libgc_shadow_model 1 3)
libgc_test(c89.system system COMMAND libgc_c89)
libgc_test(cxx11.system system COMMAND libgc_cxx11)
libgc_test(global_new.system system COMMAND libgc_global_new)
