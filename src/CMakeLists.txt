# The layers, in order. Each looks only at those before it.

set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")  # No libstdc++ at run time.

stillpoint_add_objects(stillpoint_objects)
add_subdirectory(base)
add_subdirectory(cpu/${STILLPOINT_CPU})
add_subdirectory(os/${STILLPOINT_OS})
add_subdirectory(threads)
add_subdirectory(workers)

stillpoint_add_shared_library(stillpoint stillpoint_objects)
set_target_properties(stillpoint PROPERTIES SOVERSION 0)
