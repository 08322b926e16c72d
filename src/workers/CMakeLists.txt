target_sources(stillpoint_objects PRIVATE
  monitor.cpp
  team.cpp
)
