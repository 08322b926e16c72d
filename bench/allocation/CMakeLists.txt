set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench/allocation")

foreach(program trees lists graph cache buffers queue threads free_local free_remote finalizers
                weak_links pause startup)
  add_executable(allocation_${program} ${program}.c)
  set_target_properties(allocation_${program} PROPERTIES OUTPUT_NAME ${program})
  stillpoint_link_system_libgc(allocation_${program})
endforeach()

foreach(program trees lists graph cache buffers queue free_local free_remote finalizers weak_links)
  string(REPLACE _ - name ${program})
  stillpoint_add_benchmark(allocation ${name} timed allocation_${program} {percent})
endforeach()
stillpoint_add_benchmark(allocation threads-2 timed allocation_threads {percent} 2)
stillpoint_add_benchmark(allocation threads-8 timed allocation_threads {percent} 8)
stillpoint_add_benchmark(startup one-object brief allocation_startup)
stillpoint_add_benchmark(pause live-250MB figures allocation_pause {percent} 250)
stillpoint_add_benchmark(pause live-2500MB figures allocation_pause {percent} 2500)
