# Builds for x86-64 with musl on a glibc system. Programs run there if musl's loader is installed.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_CROSSCOMPILING_EMULATOR env)

find_program(STILLPOINT_ZIG zig REQUIRED)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STILLPOINT_ZIG)

# By default zig links musl statically, and sanitizes what it does not optimise.
set(options -target x86_64-linux-musl -fno-sanitize=undefined)
set(CMAKE_C_COMPILER "${STILLPOINT_ZIG}" cc ${options})
set(CMAKE_ASM_COMPILER "${STILLPOINT_ZIG}" cc ${options})
set(CMAKE_CXX_COMPILER "${STILLPOINT_ZIG}" c++ ${options})
set(CMAKE_EXE_LINKER_FLAGS_INIT -dynamic)
