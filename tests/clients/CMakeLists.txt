# One test for each line of the two tables of real programs.
foreach(table "${PROJECT_SOURCE_DIR}/bench/clients/workloads.tsv"
              "${CMAKE_CURRENT_SOURCE_DIR}/workloads.tsv")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  file(READ "${table}" text)
  string(REGEX MATCHALL "\n[^\t\n]+" names "${text}")
  list(TRANSFORM names STRIP)
  foreach(name IN LISTS names)
    add_test(NAME clients.${name}
             COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" $<TARGET_FILE:stillpoint_command>
                     "${table}" ${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    set_tests_properties(clients.${name} PROPERTIES LABELS clients TIMEOUT 300)
  endforeach()
endforeach()
