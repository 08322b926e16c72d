stillpoint_add_test(faults SOURCES faults_test.cpp ${STILLPOINT_OS}/faults_test.cpp
                    LIBRARIES stillpoint_generated_code)
