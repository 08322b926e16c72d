/* The allocation sequence, and the per-thread state that it works on.
 *
 * A thread may be stopped between any two of its instructions. The collector reads a cursor but
 * never writes it, and treats every slot in it as taken. So the sequence needs no lock, atomic or
 * critical region, only this order: the object's address is in a register before the cursor lets
 * go of it, and a list moves on before its link is cleared. */
#ifndef STILLPOINT_GC_CURSOR_H
#define STILLPOINT_GC_CURSOR_H

#include <stddef.h>
#include <stdint.h>
#include <stillpoint/export.h>

#ifdef _WIN32
#include <gc/gc_config_macros.h>
#include <stillpoint/thread_storage.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Covers both structures and the sequence. The name of the thread-local variable carries it too,
 * so a program compiled for another layout fails to load instead of misbehaving. */
#define STILLPOINT_GC_LAYOUT_VERSION 1
#define STILLPOINT_GC_TINY_BYTES 256
#define STILLPOINT_GC_CURSORS_PER_KIND 64

/* The slots of one size and kind that a thread may hand out. They are already cleared, if the
 * kind is, apart from the links. */
struct stillpoint_gc_cursor {
  uintptr_t next; /* A run of slots, used first. It is empty when next equals end. */
  uintptr_t end;
  uintptr_t list; /* Further slots, linked through their first word; zero ends it. */
  uint32_t list_length;
  uint32_t list_limit;
#if UINTPTR_MAX == 0xffffffff
  uint32_t reserved[3]; /* A cursor has 32 bytes everywhere. */
#endif
};

struct stillpoint_gc_cursors {
  /* A request takes (bytes + rounding) / 16 granules: one byte more with interior pointers. */
  uintptr_t rounding;
  uintptr_t reserved[3];
  /* By kind (0 is pointer-free, 1 is normal), then by granules up to 16. */
  struct stillpoint_gc_cursor of[32][STILLPOINT_GC_CURSORS_PER_KIND];
};

/* Null until the thread first allocates. */
#ifdef _WIN32
GC_API const struct stillpoint_thread_variable stillpoint_gc_cursors_place_v1;
#define stillpoint_gc_cursors_v1 \
  (*(struct stillpoint_gc_cursors**)stillpoint_own_copy(stillpoint_gc_cursors_place_v1))
#else
STILLPOINT_API extern __thread struct stillpoint_gc_cursors* stillpoint_gc_cursors_v1
    __attribute__((tls_model("initial-exec")));
#endif

/* NOLINTBEGIN(modernize-use-nullptr): this is C. */

/* The next slot, or null if the cursor is empty. */
static __inline void* stillpoint_gc_take(struct stillpoint_gc_cursor* cursor, size_t slot_bytes) {
#ifdef __GNUC__
  uintptr_t slot = cursor->next;
  if (SP_EXPECT(slot != cursor->end, 1)) {
    __atomic_store_n(&cursor->next, slot + slot_bytes, __ATOMIC_RELAXED);
    __asm__ __volatile__("" : "+r"(slot) : "m"(cursor->next));
    if (slot == 0) SP_UNREACHABLE();
    return (void*)slot;
  }
  slot = cursor->list;
  if (slot == 0) return NULL;
  __atomic_store_n(&cursor->list, *(uintptr_t*)slot, __ATOMIC_RELAXED);
  __atomic_store_n(&cursor->list_length, cursor->list_length - 1, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  *(uintptr_t*)slot = 0;
  return (void*)slot;
#else
  /* Only volatile accesses are sure to keep their order, and the address waits on the stack. */
  volatile struct stillpoint_gc_cursor* shared = cursor;
  volatile uintptr_t slot = shared->next;
  if (slot != shared->end) {
    shared->next = slot + slot_bytes;
    return (void*)slot;
  }
  slot = shared->list;
  if (slot == 0) return NULL;
  shared->list = *(uintptr_t*)slot;
  shared->list_length = shared->list_length - 1;
  *(volatile uintptr_t*)slot = 0;
  return (void*)slot;
#endif
}

/* Null if the request is too large for this path or the thread has no slot at hand. */
static __inline void* stillpoint_gc_try_tiny(size_t bytes, unsigned kind) {
  struct stillpoint_gc_cursors* cursors = stillpoint_gc_cursors_v1;
  struct stillpoint_gc_cursor* cursor;
  size_t slot_bytes;
  if (SP_EXPECT(cursors == NULL || bytes >= STILLPOINT_GC_TINY_BYTES, 0)) return NULL;
  slot_bytes = (bytes + cursors->rounding) & ~(size_t)15;
  cursor =
      (struct stillpoint_gc_cursor*)((char*)cursors->of[kind] + slot_bytes * (sizeof *cursor / 16));
  SP_OPAQUE(cursor); /* Or the address is computed again for each field. */
  return stillpoint_gc_take(cursor, slot_bytes);
}

/* NOLINTEND(modernize-use-nullptr) */

#ifdef __cplusplus
}
#endif

#endif
