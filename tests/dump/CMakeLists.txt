stillpoint_add_test(dump SOURCES dump_test.cpp ${STILLPOINT_OS}/dump_test.cpp
                    LIBRARIES stillpoint_generated_code GTest::gmock)
target_include_directories(dump_test PRIVATE ${STILLPOINT_OS})
stillpoint_use_portable_headers(dump_test nlohmann)
target_compile_options(dump_test PRIVATE -O0)  # Its libraries are slow to optimise.
if(WIN32)  # For the build id.
  target_link_options(dump_test PRIVATE "LINKER:--build-id")
endif()

if(STILLPOINT_BUILD_TOOLS)
  add_executable(crasher linux/crasher.c)
  target_compile_definitions(crasher PRIVATE _GNU_SOURCE)
  target_compile_options(crasher PRIVATE -O1 -g)
  target_compile_definitions(dump_test PRIVATE
    CRASHER="$<TARGET_FILE:crasher>" COMMAND="$<TARGET_FILE:stillpoint_command>")
  add_dependencies(dump_test crasher stillpoint_command)
endif()
