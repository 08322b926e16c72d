find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

# These programs spend their time waiting for others, and their libraries are slow to optimise.
add_compile_options(-O1 -g0)

add_subdirectory(analysis)
add_subdirectory(launch)
add_subdirectory(shim)
add_subdirectory(stillpoint)
