stillpoint_add_test(heap SOURCES heap_test.cpp LIBRARIES gc_internals)
