# Installation and packages.
#
# Whatever bears one of libgc's names goes into a folder of our own, so that installing, even into
# /usr, changes nothing for a program or a build that has not asked. Every reference from one
# installed file to another is relative, so the tree can be moved. Windows has no run path, and no
# libgc of its own to hide, so there the DLLs go into bin.

include(CMakePackageConfigHelpers)

set(home "${CMAKE_INSTALL_LIBDIR}/stillpoint")
set(generated "${PROJECT_BINARY_DIR}/package")

list(TRANSFORM STILLPOINT_LIBRARIES APPEND _static OUTPUT_VARIABLE static_libraries)
set_target_properties(${STILLPOINT_LIBGC_LIBRARIES} PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS ${STILLPOINT_LIBRARIES} ${static_libraries} EXPORT Stillpoint
        LIBRARY DESTINATION "${home}" ARCHIVE DESTINATION "${home}"
        RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")

install(DIRECTORY include/stillpoint "${STILLPOINT_CPU_INCLUDE}/stillpoint" TYPE INCLUDE)
install(DIRECTORY include/ DESTINATION "${STILLPOINT_INSTALL_LIBGC_INCLUDEDIR}"
        REGEX "/include/stillpoint$" EXCLUDE)
install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/stillpoint"
        PATTERN "*.1" EXCLUDE)
install(FILES tools/gdb/stillpoint.gdb DESTINATION "${CMAKE_INSTALL_DATADIR}/stillpoint")

if(STILLPOINT_BUILD_TOOLS)
  set_target_properties(stillpoint_shim PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS stillpoint_command stillpoint_shim LIBRARY DESTINATION "${home}")
  install(FILES docs/stillpoint.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()

# The release of libgc whose interface the headers declare.
file(STRINGS include/gc/gc_version.h parts REGEX "^#define GC_VERSION_M[A-Z]+ [0-9]+")
list(TRANSFORM parts REPLACE "^[^0-9]*([0-9]+).*" "\\1")
list(JOIN parts . libgc_version)

install(EXPORT Stillpoint NAMESPACE Stillpoint:: FILE StillpointConfig.cmake
        DESTINATION "${home}/cmake")
configure_file(cmake/package/BDWgcConfig.cmake.in "${generated}/cmake/BDWgcConfig.cmake" @ONLY)
write_basic_package_version_file("${generated}/cmake/StillpointConfigVersion.cmake"
                                 COMPATIBILITY SameMinorVersion)
write_basic_package_version_file("${generated}/cmake/BDWgcConfigVersion.cmake"
                                 VERSION ${libgc_version} COMPATIBILITY AnyNewerVersion)

if(WIN32)
  set(run_path "")
  set(system_libraries " -lntdll")
else()
  set(run_path " -Wl,-rpath,\${libdir}")
  set(system_libraries "")
endif()
file(RELATIVE_PATH from_libraries_to_headers
     "${CMAKE_INSTALL_FULL_LIBDIR}/stillpoint" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/package/bdw-gc.pc.in "${generated}/pkgconfig/bdw-gc.pc" @ONLY)
install(DIRECTORY "${generated}/cmake" "${generated}/pkgconfig" DESTINATION "${home}")

# stillpoint.pc hides nothing, so it is also where pkg-config looks by itself.
set(from_here_to_libraries ..)
configure_file(cmake/package/stillpoint.pc.in "${generated}/pkgconfig/stillpoint.pc" @ONLY)
set(from_here_to_libraries ../stillpoint)
configure_file(cmake/package/stillpoint.pc.in "${generated}/stillpoint.pc" @ONLY)
install(FILES "${generated}/stillpoint.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  else()
    set(CPACK_GENERATOR DEB TGZ)
  endif()
  set(CPACK_PACKAGE_NAME stillpoint)
  set(CPACK_PACKAGE_CONTACT "The Stillpoint developers")
  set(CPACK_PACKAGE_DESCRIPTION "Runs programs built for libgc, unchanged, on a faster collector.
The system's libgc stays as it is.")
  set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
  set(CPACK_PACKAGE_FILE_NAME "stillpoint-${PROJECT_VERSION}-${STILLPOINT_OS}-${STILLPOINT_CPU}")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
