include(../risc/Sources.cmake)
set(STILLPOINT_OTHER_TABLES aarch64/linker_stubs.cpp PARENT_SCOPE)
