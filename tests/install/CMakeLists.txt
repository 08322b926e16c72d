foreach(way prefix tarball deb git)
  add_test(NAME install.${way}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${way} "${PROJECT_BINARY_DIR}")
  set_tests_properties(install.${way} PROPERTIES LABELS install TIMEOUT 400)
endforeach()
# Installing writes a manifest into the build tree.
set_tests_properties(install.prefix install.tarball install.deb PROPERTIES RESOURCE_LOCK build_tree)
