/* The short spelling of <gc/gc_cpp.h>. */
#include "gc/gc_cpp.h"
