target_sources(gc_objects PRIVATE
  inspector.cpp
  places.cpp
  recorder.cpp
  sampler.cpp
  snapshot.cpp
  survey.cpp
  ../os/${STILLPOINT_OS}/inspection.cpp
)
