target_sources(stillpoint_objects PRIVATE
  c_api.cpp
  dump.cpp
  dump_writer.cpp
  json_output.cpp
)
