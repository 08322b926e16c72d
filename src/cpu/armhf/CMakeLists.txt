target_sources(stillpoint_objects PRIVATE
  calls.S
  ../region_personality.cpp
  ../risc/${STILLPOINT_OS}_context.cpp
  personality.cpp
)
target_include_directories(stillpoint_objects PRIVATE .)

set(STILLPOINT_OTHER_TABLES
  arm/a32.cpp arm/exidx.cpp arm/rows.cpp arm/thumb.cpp arm/transfers.cpp
  follow/machine.cpp follow/paths.cpp follow/rows.cpp
  PARENT_SCOPE)
set(STILLPOINT_SHARED_ONLY_SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/compact_personalities.S" PARENT_SCOPE)
