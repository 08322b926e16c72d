target_sources(stillpoint_objects PRIVATE
  internals.cpp
  libc.cpp
  modules.cpp
  thread_locals.cpp
)
