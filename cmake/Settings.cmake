# Language level, warnings, output folders and the choice of port.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow>")

if(WIN32)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  add_compile_definitions(_WIN32_WINNT=0x0A00)
  # Or g++ takes the thread's own block, at offset zero of a segment, for a null pointer.
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=min-pagesize=0>")
  # g++ cannot align the stack for the AVX registers that it spills.
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wa,-muse-unaligned-vector-move>")
endif()

# A port is a folder under src/os and one under src/cpu.
string(TOLOWER "${CMAKE_SYSTEM_NAME}" STILLPOINT_OS)
string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" STILLPOINT_CPU)
string(REGEX REPLACE "^amd64$" x86_64 STILLPOINT_CPU "${STILLPOINT_CPU}")
string(REGEX REPLACE "^(i[3-6]86|x86)$" i686 STILLPOINT_CPU "${STILLPOINT_CPU}")
string(REGEX REPLACE "^armv[78].*" armhf STILLPOINT_CPU "${STILLPOINT_CPU}")
string(REGEX REPLACE "^mips64$" mips64el STILLPOINT_CPU "${STILLPOINT_CPU}")
if(STILLPOINT_CPU STREQUAL x86_64 AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  set(STILLPOINT_CPU i686)
endif()
if(NOT IS_DIRECTORY "${PROJECT_SOURCE_DIR}/src/os/${STILLPOINT_OS}"
   OR NOT IS_DIRECTORY "${PROJECT_SOURCE_DIR}/src/cpu/${STILLPOINT_CPU}")
  message(FATAL_ERROR "Stillpoint has no port for ${STILLPOINT_OS} on ${STILLPOINT_CPU}")
endif()

if(STILLPOINT_OS STREQUAL linux)
  include(CheckSymbolExists)
  check_symbol_exists(__GLIBC__ features.h STILLPOINT_HAS_GLIBC)
  set(STILLPOINT_LIBC musl)  # It has no macro of its own.
  if(STILLPOINT_HAS_GLIBC)
    set(STILLPOINT_LIBC glibc)
  endif()
endif()

# Before version 13, GCC calls out for atomic changes to a byte there.
if(STILLPOINT_CPU STREQUAL riscv64)
  link_libraries(-l:libatomic.a)
  add_link_options("LINKER:--exclude-libs,libatomic.a")
endif()

if(STILLPOINT_ZIG)  # Its linker needs no -rpath-link, and its driver refuses one.
  foreach(language C CXX ASM)
    unset(CMAKE_EXECUTABLE_RPATH_LINK_${language}_FLAG)
    unset(CMAKE_SHARED_LIBRARY_RPATH_LINK_${language}_FLAG)
  endforeach()
endif()

set(STILLPOINT_CPU_INCLUDE "${PROJECT_SOURCE_DIR}/src/cpu/${STILLPOINT_CPU}/include")

# Code that is loaded into other people's C programs: it needs no C++ runtime, and client
# exceptions unwind through it.
function(stillpoint_add_objects name)
  add_library(${name} OBJECT)
  if(NOT WIN32)
    set_target_properties(${name} PROPERTIES
      POSITION_INDEPENDENT_CODE ON
      C_VISIBILITY_PRESET hidden
      CXX_VISIBILITY_PRESET hidden
      VISIBILITY_INLINES_HIDDEN ON)
  endif()
  target_include_directories(${name} PUBLIC
    "${PROJECT_SOURCE_DIR}/include" "${STILLPOINT_CPU_INCLUDE}" "${PROJECT_SOURCE_DIR}/src")
  target_compile_options(${name} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>"
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fasynchronous-unwind-tables;-fno-semantic-interposition;-fno-plt>"
    "$<$<COMPILE_LANGUAGE:C,CXX>:-ftls-model=initial-exec>")
  if(STILLPOINT_ZIG)  # A dump knows only the stack pointer of a thread that is parked in a stop.
    target_compile_options(${name} PRIVATE -fomit-frame-pointer)
  endif()
  # Unoptimised, the standard headers keep range checks that call into libstdc++.
  target_compile_options(${name} PRIVATE "$<$<CONFIG:Debug>:-O1>" "$<$<CONFIG:>:-O2;-DNDEBUG>")
endfunction()

# Linking with the C driver turns any use of libstdc++ into a link error. Binding at load time
# keeps the loader out of signal handlers and stopped worlds.
function(stillpoint_add_shared_library name objects)
  add_library(${name} SHARED $<TARGET_OBJECTS:${objects}> ${STILLPOINT_SHARED_ONLY_SOURCES})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<BUILD_INTERFACE:${STILLPOINT_CPU_INCLUDE}>")
  if(WIN32)
    target_link_libraries(${name} PRIVATE ntdll)
    target_link_options(${name} PRIVATE -static-libgcc LINKER:--build-id)
    return()
  endif()
  target_link_options(${name} PRIVATE "LINKER:-z,now,-z,nodelete,-z,noexecstack")
  if(NOT STILLPOINT_ZIG)  # Its driver refuses these.
    target_link_options(${name} PRIVATE "LINKER:-Bsymbolic-functions,--as-needed")
  endif()
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${name} PRIVATE "LINKER:--no-undefined")
  endif()
endfunction()
