stillpoint_add_test(base SOURCES base_test.cpp LIBRARIES stillpoint)
