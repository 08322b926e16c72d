# Somebody else's project. With -DGIT_URL=... it fetches Stillpoint; otherwise it finds it.
# This folder knows no C++, as in most projects that use libgc.
cmake_minimum_required(VERSION 3.25)
project(Consumer C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Stillpoint GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(Stillpoint)
else()
  find_package(BDWgc 8.2 REQUIRED)
  find_package(Stillpoint 0.1 REQUIRED)
endif()

function(add_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

add_program(shared collector.c BDWgc::gc)
add_executable(app collector.c)
target_link_libraries(app PRIVATE Stillpoint::gc)
add_program(static collector.c Stillpoint::gc_static)
add_program(threads threads.c Stillpoint::stillpoint)
add_subdirectory(cxx)
