# libgc's two C++ libraries. Unlike the collector, they use the C++ runtime.
function(stillpoint_add_cpp_library name)
  add_library(${name}_objects OBJECT ${ARGN})
  set_target_properties(${name}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name}_objects PUBLIC "${PROJECT_SOURCE_DIR}/include")

  add_library(${name} SHARED $<TARGET_OBJECTS:${name}_objects>)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX SOVERSION 1)
  target_link_libraries(${name} PUBLIC gc)
endfunction()

stillpoint_add_cpp_library(gctba throw_bad_alloc.cpp)
stillpoint_add_cpp_library(gccpp throw_bad_alloc.cpp global_new.cpp)
