#include <stillpoint/memory.hpp>
#include <stillpoint/sync.hpp>

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <csignal>

#include "os/fault_delivery.hpp"
#include "os/linux/system_call.hpp"

namespace stillpoint::os {
namespace {

// A fault function runs here after an overflow, and may collect garbage. Untouched pages are free.
constexpr std::size_t kStackBytes = 256 << 10;

constinit Mutex key_lock;
constinit pthread_key_t stack_key = 0;
constinit std::atomic<bool> has_key{false};

std::size_t guard_bytes() { return align_up(kSignalStackGuardBytes, page_size()); }

// The members are in another order on MIPS.
long set_signal_stack(void* begin, std::size_t bytes) {
  stack_t stack = {};
  stack.ss_sp = begin;
  stack.ss_size = bytes;
  stack.ss_flags = begin == nullptr ? SS_DISABLE : 0;
  return system_call(SYS_sigaltstack, &stack, nullptr);
}

void release(void* stack) {
  stack_t current = {};
  system_call(SYS_sigaltstack, nullptr, &current);
  if (current.ss_sp == stack && set_signal_stack(nullptr, 0) != 0) return;  // Still in use.
  unmap_pages(static_cast<char*>(stack) - guard_bytes(), guard_bytes() + kStackBytes);
}

// The calling thread's, made on first use.
void* own_stack() {
  if (!has_key) {
    const ScopedLock lock(key_lock);
    if (!has_key) has_key = pthread_key_create(&stack_key, release) == 0;
  }
  if (!has_key) return nullptr;
  if (void* existing = pthread_getspecific(stack_key)) return existing;

  void* pages = mmap(nullptr, guard_bytes() + kStackBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  void* stack = static_cast<char*>(pages) + guard_bytes();
  if (system_call(SYS_mprotect, stack, kStackBytes, PROT_READ | PROT_WRITE) == 0 &&
      pthread_setspecific(stack_key, stack) == 0) {
    return stack;
  }
  release(stack);
  return nullptr;
}

}  // namespace

bool ensure_signal_stack() {
  stack_t current = {};
  system_call(SYS_sigaltstack, nullptr, &current);
  // One that disarms itself will not do, because the fault function runs on it after the handler.
  if ((current.ss_flags & ~SS_ONSTACK) == 0 && current.ss_size >= kStackBytes) return true;
  void* ours = own_stack();
  return ours != nullptr && set_signal_stack(ours, kStackBytes) == 0;
}

}  // namespace stillpoint::os
