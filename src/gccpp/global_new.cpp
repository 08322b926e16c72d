// The global operator new, as uncollectable objects: whatever they point to stays alive.
#include <gc/gc_cpp.h>

#include <new>

void* operator new(std::size_t bytes) { return gc::operator new(bytes, NoGC); }
void* operator new[](std::size_t bytes) { return gc::operator new(bytes, NoGC); }

void operator delete(void* memory) noexcept { GC_free(memory); }
void operator delete[](void* memory) noexcept { GC_free(memory); }
void operator delete(void* memory, std::size_t) noexcept { GC_free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { GC_free(memory); }
