include(../risc/Sources.cmake)
