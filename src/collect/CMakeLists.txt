target_sources(gc_objects PRIVATE
  allocation.cpp
  biased_mutex.cpp
  collector.cpp
  cycle.cpp
  disclaimer.cpp
  finalizers.cpp
  mark_crew.cpp
  marker.cpp
  memory_return.cpp
  policy.cpp
  range_set.cpp
  static_roots.cpp
  tracer.cpp
  verifier.cpp
  wide_sieve.cpp
  write_tracker.cpp
)

set_source_files_properties(wide_sieve.cpp TARGET_DIRECTORY gc_objects PROPERTIES
  COMPILE_OPTIONS "${STILLPOINT_WIDE_LANES_OPTIONS}"
  COMPILE_DEFINITIONS "STILLPOINT_WIDE_LANES_HEADER=\"cpu/${STILLPOINT_LANES}/wide_lanes.hpp\"")
