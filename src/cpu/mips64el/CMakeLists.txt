include(../risc/Sources.cmake)

set(STILLPOINT_OTHER_TABLES
  risc/mips64el.cpp risc/rows.cpp follow/machine.cpp follow/paths.cpp follow/rows.cpp
  PARENT_SCOPE)
