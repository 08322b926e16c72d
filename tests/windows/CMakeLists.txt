# What the shared tests use of POSIX and MinGW lacks, and the tools of the Windows tests.
add_library(windows_test_support STATIC platform.cpp posix/posix.cpp)
target_include_directories(windows_test_support PUBLIC posix .. "${PROJECT_SOURCE_DIR}/include")
target_compile_options(windows_test_support PUBLIC
  "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/posix/missing.hpp>")

add_library(windows_hook SHARED hook.c)
add_dependencies(windows_test_support windows_hook)
