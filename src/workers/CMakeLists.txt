target_sources(stillpoint_objects PRIVATE
  c_api.cpp
  monitor.cpp
  team.cpp
)
