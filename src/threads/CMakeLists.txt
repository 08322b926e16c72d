target_sources(stillpoint_objects PRIVATE
  c_api.cpp
  critical_code.cpp
  discovery.cpp
  event_log.cpp
  fiber_table.cpp
  fork.cpp
  launches.cpp
  modules.cpp
  parking.cpp
  record.cpp
  regions.cpp
  registry.cpp
  request.cpp
  roots.cpp
  stop.cpp
  unknown_stacks.cpp
)
