find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_executable(inspect_subject subject.c)
target_compile_options(inspect_subject PRIVATE -O1 -g)
target_link_libraries(inspect_subject PRIVATE gc Threads::Threads)

stillpoint_add_test(inspect SOURCES inspect_test.cpp
                    LIBRARIES stillpoint_launch nlohmann_json::nlohmann_json)
target_compile_definitions(inspect_test PRIVATE
  BUILD_TREE="${PROJECT_BINARY_DIR}" PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(inspect_test stillpoint_command inspect_subject)
