target_sources(gc_objects PRIVATE
  allocation.cpp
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
  write_tracker.cpp
)
