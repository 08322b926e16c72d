target_sources(stillpoint_objects PRIVATE
  launcher.cpp
  memory.cpp
  report.cpp
)
