# Reads recordings and snapshots, and works out what retains what.
add_library(stillpoint_analysis STATIC
  decoder.cpp
  dominators.cpp
  finalizer_cycles.cpp
  recording.cpp
  retention.cpp
  snapshot.cpp
)
target_include_directories(stillpoint_analysis PUBLIC
  .. "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include")
target_compile_options(stillpoint_analysis PRIVATE -O2)
