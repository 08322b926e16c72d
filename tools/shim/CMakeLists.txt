# What `stillpoint run --crash-dump` preloads.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")  # No libstdc++ at run time.

stillpoint_add_objects(stillpoint_shim_objects)
target_sources(stillpoint_shim_objects PRIVATE ${STILLPOINT_OS}/shim.cpp)
target_include_directories(stillpoint_shim_objects PRIVATE ..)

stillpoint_add_shared_library(stillpoint_shim stillpoint_shim_objects)
set_target_properties(stillpoint_shim PROPERTIES OUTPUT_NAME stillpoint-shim)
target_link_libraries(stillpoint_shim PRIVATE stillpoint)
