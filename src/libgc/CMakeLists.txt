target_sources(gc_objects PRIVATE
  allocation.cpp
  collection.cpp
  dumps.cpp
  environment.cpp
  finalization.cpp
  marking.cpp
  pointer_checks.cpp
  runtime.cpp
  settings.cpp
  statistics.cpp
  threads.cpp
  threads_posix.cpp
)
