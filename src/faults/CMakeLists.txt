target_sources(stillpoint_objects PRIVATE
  dispatch.cpp
  faults.cpp
)
