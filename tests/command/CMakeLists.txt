find_package(nlohmann_json REQUIRED)
find_library(STILLPOINT_SYSTEM_LIBGC gc REQUIRED)
cmake_path(GET STILLPOINT_SYSTEM_LIBGC PARENT_PATH system_libraries)

# DT_RPATH, unlike DT_RUNPATH, beats LD_LIBRARY_PATH.
add_executable(command_probe probe.c)
target_link_libraries(command_probe PRIVATE "${STILLPOINT_SYSTEM_LIBGC}")
target_link_options(command_probe PRIVATE "LINKER:--disable-new-dtags,-rpath,${system_libraries}")

add_executable(command_static_program static_program.c)
target_link_options(command_static_program PRIVATE -static)

stillpoint_add_test(command SOURCES command_test.cpp
                    LIBRARIES stillpoint_launch nlohmann_json::nlohmann_json)
target_compile_definitions(command_test PRIVATE BUILD_TREE="${PROJECT_BINARY_DIR}")
add_dependencies(command_test stillpoint_command gc command_probe command_static_program)
