#include <stillpoint/gc_cursor.h>

#include "os/thread_local.hpp"

namespace {
SP_THREAD_LOCAL stillpoint::ThreadLocal<stillpoint_gc_cursors*> own_cursors;
}

constinit const stillpoint_thread_variable stillpoint_gc_cursors_place_v1 = own_cursors.place();
