target_sources(gc_objects PRIVATE
  block_pool.cpp
  false_pointers.cpp
  heap.cpp
  huge_pages.cpp
  kinds.cpp
  space.cpp
  thread_cache.cpp
  ../os/${STILLPOINT_OS}/own_cursors.cpp
)
