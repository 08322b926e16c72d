#include <stillpoint/gc_cursor.h>

__thread stillpoint_gc_cursors* stillpoint_gc_cursors_v1 = nullptr;
