cmake_minimum_required(VERSION 3.25)
project(Stillpoint VERSION 0.1.0 LANGUAGES C CXX ASM
        DESCRIPTION "The native layer under a language runtime, and a libgc replacement on it")

option(STILLPOINT_BUILD_TOOLS "Build the stillpoint command" ${PROJECT_IS_TOP_LEVEL})
option(STILLPOINT_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(STILLPOINT_BUILD_TESTS "Build the tests" OFF)
option(STILLPOINT_BUILD_EXAMPLES "Build the examples" OFF)
option(STILLPOINT_BUILD_BENCHMARKS "Build the benchmarks" OFF)

include(GNUInstallDirs)
include(cmake/Settings.cmake)

add_subdirectory(src)
include(cmake/Libraries.cmake)

if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(layers ALL COMMENT "Checking the order of the layers"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -P "${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake")
endif()

if(STILLPOINT_BUILD_TOOLS)
  add_subdirectory(tools)
endif()

if(STILLPOINT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(STILLPOINT_INSTALL)
  include(cmake/Install.cmake)
endif()

if(STILLPOINT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(STILLPOINT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
