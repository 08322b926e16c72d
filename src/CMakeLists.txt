# The layers, in order. Each looks only at those before it.

set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")  # No libstdc++ at run time.

stillpoint_add_objects(stillpoint_objects)
target_compile_definitions(stillpoint_objects PRIVATE STILLPOINT_BUILD)
add_subdirectory(base)
set(STILLPOINT_LANES scalar)  # The folder of cpu/ with the marker's loops. A port may name its own.
add_subdirectory(cpu/${STILLPOINT_CPU})
add_subdirectory(os/${STILLPOINT_OS})
target_sources(stillpoint_objects PRIVATE os/common.cpp)
add_subdirectory(threads)
add_subdirectory(workers)
add_subdirectory(unwind)
add_subdirectory(faults)
add_subdirectory(dump)

stillpoint_add_shared_library(stillpoint stillpoint_objects)
set_target_properties(stillpoint PROPERTIES SOVERSION 0)

stillpoint_add_objects(gc_objects)
target_compile_definitions(gc_objects PUBLIC GC_BUILD GC_THREADS)
target_sources(gc_objects PRIVATE
  cpu/${STILLPOINT_LANES}/word_filter.cpp
  $<$<PLATFORM_ID:Linux>:${CMAKE_CURRENT_SOURCE_DIR}/os/linux/libc_wrappers.cpp>
  os/${STILLPOINT_OS}/log_file.cpp)
if(STILLPOINT_LIBC STREQUAL musl)
  target_sources(gc_objects PRIVATE os/linux/musl/long_jumps.cpp)
endif()
add_subdirectory(heap)
add_subdirectory(collect)
add_subdirectory(inspect)
add_subdirectory(libgc)

stillpoint_add_shared_library(gc gc_objects)
target_link_libraries(gc PRIVATE stillpoint)
set_target_properties(gc PROPERTIES SOVERSION 1)

if(WIN32)
  # Only the DLL can be unloaded.
  stillpoint_add_objects(gc_dll_objects)
  target_compile_definitions(gc_dll_objects PRIVATE GC_BUILD GC_THREADS)
  target_sources(gc_dll_objects PRIVATE libgc/dll_main.cpp os/windows/pages.cpp)
  target_sources(gc PRIVATE $<TARGET_OBJECTS:gc_dll_objects>)
  target_compile_definitions(gc INTERFACE GC_DLL)
endif()

add_subdirectory(gccpp)
