# Pebble's compiler emits x86-64.
if(STILLPOINT_CPU STREQUAL x86_64)
  add_subdirectory(pebble)
endif()
