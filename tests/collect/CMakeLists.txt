stillpoint_add_test(collect SOURCES marking_test.cpp policy_test.cpp tables_test.cpp
                    LIBRARIES gc_internals)
