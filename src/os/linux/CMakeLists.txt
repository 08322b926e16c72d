target_sources(stillpoint_objects PRIVATE
  memory.cpp
  report.cpp
)
