function(add_pebble_test)
  string(JOIN "." name examples ${ARGN})
  string(JOIN "$<SEMICOLON>" pebble ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:pebble>)
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/pebble_test" "${pebble}"
                                "${PROJECT_SOURCE_DIR}/examples/pebble/programs" ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS examples TIMEOUT 120 SKIP_RETURN_CODE 77)
endfunction()

foreach(mode IN ITEMS hybrid preemptive cooperative)
  add_pebble_test(profile ${mode})
  add_pebble_test(output trees ${mode})
endforeach()
add_pebble_test(output faults hybrid)
add_pebble_test(output callbacks hybrid)
add_pebble_test(errors)
if(STILLPOINT_OS STREQUAL linux)  # Only there is code shown to gdb.
  add_pebble_test(gdb)
endif()
