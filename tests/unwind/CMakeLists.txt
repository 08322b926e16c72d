include(GeneratedCode.cmake)

stillpoint_add_test(unwind SOURCES code_map_test.cpp walk_test.cpp
                    LIBRARIES stillpoint_generated_code)
set(windows_tables fuzz_windows_tables.cpp
  "${PROJECT_SOURCE_DIR}/src/unwind/windows/unwind_info_reader.cpp"
  "${PROJECT_SOURCE_DIR}/src/unwind/windows/unwind_info_writer.cpp")
if(WIN32)
  target_sources(unwind_test PRIVATE windows/${STILLPOINT_CPU}_test.cpp)
  if(STILLPOINT_CPU STREQUAL x86_64)
    target_sources(unwind_test PRIVATE ${windows_tables})
  endif()
else()
  target_sources(unwind_test PRIVATE linux/code_map_test.cpp fuzz_tables.cpp)
  target_link_options(unwind_test PRIVATE "LINKER:-z,lazy")
endif()

# Plain functions of bytes, so each is tested on every Linux.
if(NOT WIN32)
  set(followers arm/a32.cpp arm/exidx.cpp arm/thumb.cpp arm/transfers.cpp follow/machine.cpp
                follow/paths.cpp musl/x86_64.cpp)
  list(TRANSFORM followers PREPEND "${PROJECT_SOURCE_DIR}/src/unwind/")
  add_library(followers OBJECT fuzz_code.cpp ${followers})
  target_include_directories(followers PUBLIC "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_compile_options(followers PRIVATE -O1)
  stillpoint_add_test(follow SOURCES follow_test.cpp LIBRARIES followers)
endif()

foreach(size IN ITEMS SMALL:1000 LARGE:3000)
  string(REPLACE ":" ";" size ${size})
  list(POP_FRONT size name bytes)
  add_library(loadable_${bytes} MODULE loadable.c)
  set_target_properties(loadable_${bytes} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  target_compile_definitions(loadable_${bytes} PRIVATE FRAME_BYTES=${bytes})
  target_compile_options(loadable_${bytes} PRIVATE -fno-sanitize=all)
  if(NOT STILLPOINT_ZIG)
    target_link_options(loadable_${bytes} PRIVATE "LINKER:--build-id")
  endif()
  if(WIN32)  # So that each is loaded where the other was.
    target_link_options(loadable_${bytes} PRIVATE "LINKER:--image-base,0x50000000,--disable-dynamicbase")
  endif()
  target_compile_definitions(unwind_test PRIVATE
    ${name}_FRAME_LIBRARY="$<TARGET_FILE:loadable_${bytes}>")
  add_dependencies(unwind_test loadable_${bytes})
endforeach()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer")
  add_executable(fuzz_tables fuzz_tables.cpp)
  add_executable(fuzz_windows_tables ${windows_tables})
  add_executable(fuzz_code $<TARGET_OBJECTS:followers>)
  foreach(fuzzer IN ITEMS fuzz_tables fuzz_windows_tables fuzz_code)
    target_link_libraries(${fuzzer} PRIVATE stillpoint_generated_code)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  endforeach()

  # Each has its own CPU's facts. Their assembly is never run, and is defined away.
  foreach(cpu IN ITEMS riscv64 mips64el)
    set(sources risc/${cpu}.cpp risc/rows.cpp follow/machine.cpp follow/paths.cpp follow/rows.cpp)
    list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/src/unwind/")
    set(folders include src src/cpu/${cpu} src/cpu/${cpu}/include)
    list(TRANSFORM folders PREPEND "${PROJECT_SOURCE_DIR}/")
    add_executable(fuzz_${cpu} fuzz_risc_code.cpp ${sources})
    target_include_directories(fuzz_${cpu} PRIVATE ${folders})
    target_compile_options(fuzz_${cpu} PRIVATE -Dasm= "-Dvolatile(...)=" -w)
    target_link_options(fuzz_${cpu} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()

file(GLOB c_api_code "${STILLPOINT_GENERATOR}/c_api_code.*")
add_executable(unwind_c_api_test c_api_test.c ${c_api_code})
target_include_directories(unwind_c_api_test PRIVATE
  "${STILLPOINT_GENERATOR}" ${STILLPOINT_OS} ${STILLPOINT_CPU} "${PROJECT_SOURCE_DIR}/src/cpu/${STILLPOINT_CPU}")
target_link_libraries(unwind_c_api_test PRIVATE stillpoint)
target_compile_options(unwind_c_api_test PRIVATE
  $<TARGET_PROPERTY:stillpoint_generated_code,INTERFACE_COMPILE_OPTIONS>)
add_test(NAME unwind.CApi COMMAND unwind_c_api_test)
set_tests_properties(unwind.CApi PROPERTIES LABELS unwind TIMEOUT 120)
