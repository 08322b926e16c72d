target_sources(stillpoint_objects PRIVATE
  c_api.cpp
  dispatch.cpp
  faults.cpp
)
