find_package(nlohmann_json REQUIRED)

stillpoint_add_test(dump SOURCES dump_test.cpp
                    LIBRARIES stillpoint_generated_code nlohmann_json::nlohmann_json GTest::gmock)
target_compile_options(dump_test PRIVATE -O0)  # Its libraries are slow to optimise.

if(STILLPOINT_BUILD_TOOLS)
  add_executable(crasher crasher.c)
  target_compile_definitions(crasher PRIVATE _GNU_SOURCE)
  target_compile_options(crasher PRIVATE -O1 -g)
  target_compile_definitions(dump_test PRIVATE
    CRASHER="$<TARGET_FILE:crasher>" COMMAND="$<TARGET_FILE:stillpoint_command>")
  add_dependencies(dump_test crasher stillpoint_command)
endif()
