include(../risc/Sources.cmake)
set(STILLPOINT_OTHER_TABLES ppc64le/linker_stubs.cpp PARENT_SCOPE)
