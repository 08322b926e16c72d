# The libraries as other projects see them. They have the same names from find_package and from
# FetchContent: Stillpoint::NAME, Stillpoint::NAME_static and, as libgc has them, BDWgc::NAME.

set(STILLPOINT_LIBGC_LIBRARIES gc gccpp gctba)
set(STILLPOINT_LIBRARIES stillpoint ${STILLPOINT_LIBGC_LIBRARIES})

# libgc's headers are installed apart, where no compiler looks unless it is told to.
set(STILLPOINT_INSTALL_LIBGC_INCLUDEDIR "${CMAKE_INSTALL_INCLUDEDIR}/stillpoint/libgc")

foreach(name IN LISTS STILLPOINT_LIBRARIES)
  target_include_directories(${name} INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  if(name IN_LIST STILLPOINT_LIBGC_LIBRARIES)
    target_include_directories(${name} INTERFACE
      "$<INSTALL_INTERFACE:${STILLPOINT_INSTALL_LIBGC_INCLUDEDIR}>")
    add_library(BDWgc::${name} ALIAS ${name})
  endif()

  add_library(${name}_static STATIC $<TARGET_OBJECTS:${name}_objects>)
  get_target_property(includes ${name} INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(${name}_static INTERFACE ${includes})
  set_target_properties(${name}_static PROPERTIES
    OUTPUT_NAME ${name} LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  if(WIN32)
    # The objects are the DLL's, and would have any program that links them export their names.
    add_custom_command(TARGET ${name}_static POST_BUILD
      COMMAND "${CMAKE_OBJCOPY}" --remove-section=.drectve "$<TARGET_FILE:${name}_static>")
  endif()

  add_library(Stillpoint::${name} ALIAS ${name})
  add_library(Stillpoint::${name}_static ALIAS ${name}_static)
endforeach()

if(WIN32)
  target_link_libraries(stillpoint_static PRIVATE ntdll)
endif()
target_link_libraries(gc_static PRIVATE stillpoint_static)
target_link_libraries(gccpp_static PUBLIC gc_static)
target_link_libraries(gctba_static PUBLIC gc_static)

# Asking for a C++ standard is an error in a folder that has not enabled C++.
set(standard "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>")
target_compile_features(stillpoint INTERFACE "${standard}")
target_compile_features(stillpoint_static INTERFACE "${standard}")
