target_sources(stillpoint_objects PRIVATE
  dump.cpp
  dump_writer.cpp
  json_output.cpp
)
