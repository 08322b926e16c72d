// For clients of <gc/gc_cpp.h> that do not include <new>.
#include <gc/gc_cpp.h>

#include <new>

void GC_throw_bad_alloc() { throw std::bad_alloc(); }
