foreach(way prefix tarball deb git)
  add_test(NAME install.${way}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${way} "${PROJECT_BINARY_DIR}")
  # Installing writes a manifest into the build tree.
  set_tests_properties(install.${way} PROPERTIES LABELS install TIMEOUT 400 RESOURCE_LOCK build_tree)
endforeach()
