# These programs link the system's libgc.so.1, and LD_LIBRARY_PATH swaps in ours. Another target
# has no libgc to compare with, so there they link ours.
find_package(Threads REQUIRED)
if(CMAKE_CROSSCOMPILING)
  set(link "")
else()
  set(link -l)
  find_library(STILLPOINT_SYSTEM_LIBGC gc REQUIRED)
endif()

add_library(libgc_plugin MODULE plugin.c)
target_include_directories(libgc_plugin PRIVATE "${PROJECT_SOURCE_DIR}/include")
set_target_properties(libgc_plugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(libgc_client INTERFACE)
target_include_directories(libgc_client INTERFACE "${PROJECT_SOURCE_DIR}/tests")
target_compile_options(libgc_client INTERFACE -O1 -g1)
target_compile_definitions(libgc_client INTERFACE PLUGIN_PATH="$<TARGET_FILE:libgc_plugin>")
target_link_libraries(libgc_client INTERFACE ${link}gc Threads::Threads)
if(WIN32)
  target_link_libraries(libgc_plugin PRIVATE gc)
  target_link_libraries(libgc_client INTERFACE windows_test_support)
endif()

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
  if(WIN32 AND NOT name MATCHES "^program")
    list(APPEND arg_ENVIRONMENT STILLPOINT_TRACKING=on)  # As Windows has it by default.
  endif()
  add_test(NAME libgc.${name} COMMAND ${arg_COMMAND})
  set_tests_properties(libgc.${name} PROPERTIES
    LABELS libgc TIMEOUT 300 ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

set(conformance heap_test.cpp collection_test.cpp extras_test.cpp ${STILLPOINT_OS}_test.cpp)
libgc_program(conformance own ${conformance})
libgc_program(shadow_model own shadow_model.cpp)
libgc_program(global_new own global_new.cpp)
# zig gives each shared library a C++ runtime of its own, whose exceptions no other can catch.
if(STILLPOINT_LIBC STREQUAL musl)
  set(linked_in _objects)
endif()
target_link_libraries(libgc_conformance PRIVATE ${link}gctba${linked_in})
target_link_libraries(libgc_global_new PRIVATE ${link}gccpp${linked_in})

configure_file(c89.c cxx11.cpp COPYONLY)
libgc_program(c89 own c89.c)
libgc_program(cxx11 own "${CMAKE_CURRENT_BINARY_DIR}/cxx11.cpp")
set_target_properties(libgc_c89 libgc_cxx11 PROPERTIES
  C_STANDARD 90 C_EXTENSIONS OFF CXX_STANDARD 11 COMPILE_OPTIONS -pedantic)

libgc_program(robustness own
              ordinary_test.cpp generations_test.cpp ${STILLPOINT_OS}_robustness_test.cpp)
target_include_directories(libgc_robustness PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(libgc_robustness PRIVATE gc)
add_dependencies(libgc_tests gc gccpp gctba)

set(verified STILLPOINT_VERIFY=1)
set(portable_programs conformance shadow_model c89 cxx11 global_new)
foreach(program IN LISTS portable_programs)
  libgc_test(${program}.stillpoint stillpoint COMMAND libgc_${program})
endforeach()
libgc_program(false_pointers own false_pointers.c)
libgc_test(false_pointers stillpoint COMMAND libgc_false_pointers)
libgc_test(ordinary stillpoint ENVIRONMENT ${verified}
           COMMAND libgc_robustness --gtest_filter=Ordinary*:Soak.*-*Unshare*)
libgc_test(robustness stillpoint COMMAND libgc_robustness --gtest_filter=-Soak.*)

set(seed 1)
set(modes full minor concurrent)
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES qemu AND NOT STILLPOINT_CPU MATCHES "^(i686|x86_64)$")
  set(modes full)  # qemu does not say which pages were written, so the others would be the same.
endif()
foreach(mode IN LISTS modes)
  set(pinned ${verified} STILLPOINT_MODE=${mode})
  # A pinned mode decides for itself when to begin.
  libgc_test(conformance.${mode} stillpoint ENVIRONMENT ${pinned}
             COMMAND libgc_conformance --gtest_filter=-Control.*PutsOff*)
  if(NOT mode STREQUAL full)
    libgc_test(generations.${mode} stillpoint ENVIRONMENT ${pinned}
               COMMAND libgc_robustness --gtest_filter=Generations*:Soak.*)
  endif()
  foreach(pointers interior exact)
    libgc_test(shadow_model.${mode}.${pointers} stillpoint ENVIRONMENT ${pinned} STILLPOINT_STRESS=2048
               COMMAND libgc_shadow_model ${seed} 4)
    math(EXPR seed "${seed} + 1")
  endforeach()
endforeach()

if(CMAKE_CROSSCOMPILING_EMULATOR AND STILLPOINT_CPU STREQUAL aarch64)
  foreach(bytes 16384 65536)
    libgc_test(shadow_model.pages_of_${bytes} stillpoint
               ENVIRONMENT ${verified} QEMU_PAGESIZE=${bytes} COMMAND libgc_shadow_model)
    libgc_test(ordinary.pages_of_${bytes} stillpoint ENVIRONMENT QEMU_PAGESIZE=${bytes}
               COMMAND libgc_robustness --gtest_filter=Ordinary*:Memory.An*-*Unshare*)
  endforeach()
endif()

if(WIN32)
  foreach(library gc gc_static)
    add_executable(libgc_program_on_${library} WIN32 windows_program.c)
    target_link_libraries(libgc_program_on_${library} PRIVATE ${library})
    libgc_test(program_on_${library} stillpoint COMMAND libgc_program_on_${library})
  endforeach()
  add_executable(libgc_unload windows_unload.cpp)
  target_include_directories(libgc_unload PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  libgc_test(unload stillpoint COMMAND libgc_unload)
  add_dependencies(libgc_tests libgc_program_on_gc libgc_program_on_gc_static libgc_unload)
endif()

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The rest needs the system's libgc as the oracle, or its sanitizer.
libgc_program(conformance_system_headers system ${conformance})
libgc_program(open_files own open_files.cpp)
libgc_program(differential own differential.cpp)
target_link_libraries(libgc_conformance_system_headers PRIVATE -lgctba)
libgc_test(conformance_system_headers.stillpoint stillpoint COMMAND libgc_conformance_system_headers)
foreach(program IN LISTS portable_programs ITEMS conformance_system_headers)
  libgc_test(${program}.system system COMMAND libgc_${program})
endforeach()

set(compare "${CMAKE_CURRENT_SOURCE_DIR}/compare")
libgc_test(differential stillpoint ENVIRONMENT ${verified}
           COMMAND "${compare}" same "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" $<TARGET_FILE:libgc_differential>)
libgc_test(open_files stillpoint
           COMMAND "${compare}" at-most-twice "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" $<TARGET_FILE:libgc_open_files>)
libgc_test(interface system
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_interface" "${CMAKE_CXX_COMPILER}"
                   "${PROJECT_SOURCE_DIR}/include" "${STILLPOINT_SYSTEM_LIBGC}" $<TARGET_FILE:gc>
                   $<TARGET_FILE:libgc_conformance_system_headers>)

libgc_program(fake_stack own fake_stack.c)
target_compile_options(libgc_fake_stack PRIVATE -fsanitize=address)
target_link_options(libgc_fake_stack PRIVATE -fsanitize=address)
libgc_test(fake_stack stillpoint ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1:detect_leaks=0
           COMMAND libgc_fake_stack)
