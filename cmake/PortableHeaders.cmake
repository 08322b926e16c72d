include_guard(GLOBAL)

# Cross compilers do not search the machine's own headers, of which these few suit any target.
function(stillpoint_use_portable_headers target folder)
  if(CMAKE_CROSSCOMPILING)
    set(links "${PROJECT_BINARY_DIR}/portable_headers")
    file(MAKE_DIRECTORY "${links}")
    file(CREATE_LINK "/usr/include/${folder}" "${links}/${folder}" SYMBOLIC)
    target_include_directories(${target} SYSTEM PRIVATE "${links}")
  endif()
endfunction()
