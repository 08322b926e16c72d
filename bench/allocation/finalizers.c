// Millions of handles with finalizers, ordered and unordered. Some are closed by hand, which
// removes the finalizer; the latest stay in use.
#include "benchmark.h"

enum { kInUse = 100000, kCloseOneIn = 8 };

typedef struct {
  long serial;
  long* resource;  // Holds the serial again.
  bool in_use;
} Handle;

static long released;

static void release(void* object, void* unused) {
  (void)unused;
  Handle* handle = object;
  expect(!handle->in_use, "a reachable handle is not finalized");
  expect(handle->resource != NULL, "a handle is released once");
  expect(*handle->resource == handle->serial, "a finalizer sees what its object points to");
  handle->resource = NULL;
  ++released;
}

static Handle* open_handle(long serial) {
  Handle* handle = NEW(Handle);
  *handle = (Handle){serial, checked(GC_malloc_atomic(sizeof(long))), true};
  *handle->resource = serial;
  if (serial % 2) {
    GC_register_finalizer(handle, release, NULL, NULL, NULL);
  } else {
    GC_register_finalizer_no_order(handle, release, NULL, NULL, NULL);
  }
  return handle;
}

static void drop(Handle** slot) {
  Handle* handle = *slot;
  if (!handle) return;
  *slot = NULL;
  handle->in_use = false;
  if (handle->serial % kCloseOneIn != 0) return;
  GC_register_finalizer(handle, NULL, NULL, NULL, NULL);
  release(handle, NULL);
}

int main(int argc, char** argv) {
  const long handles = start_benchmark(argc, argv, 2000000);
  Handle** in_use = NEW_ARRAY(Handle*, kInUse);
  for (long serial = 0; serial < handles; ++serial) {
    drop(&in_use[serial % kInUse]);
    in_use[serial % kInUse] = open_handle(serial);
  }
  for (long i = 0; i < kInUse; ++i) drop(&in_use[i]);
  GC_gcollect();
  GC_invoke_finalizers();
  expect(released <= handles && released >= handles - handles / 100, "the handles are released");
  printf("%ld handles\n", handles);
}
