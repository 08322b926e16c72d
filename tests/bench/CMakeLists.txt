add_test(NAME bench.harness
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" $<TARGET_FILE:bench_harness>
                 "${STILLPOINT_SYSTEM_LIBGC}")
set_tests_properties(bench.harness PROPERTIES LABELS bench TIMEOUT 300)
