include(../risc/Sources.cmake)

set(STILLPOINT_OTHER_TABLES
  risc/riscv64.cpp risc/rows.cpp follow/machine.cpp follow/paths.cpp follow/rows.cpp
  PARENT_SCOPE)
