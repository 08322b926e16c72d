find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# These programs spend their time waiting for others, and their libraries are slow to optimise.
add_compile_options(-O1 -g0)

add_subdirectory(launch)
add_subdirectory(shim)
add_subdirectory(stillpoint)
