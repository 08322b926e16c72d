#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <windows.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

int setenv(const char* name, const char* value, int overwrites) {
  return overwrites != 0 || std::getenv(name) == nullptr ? _putenv_s(name, value) : 0;
}

int unsetenv(const char* name) { return _putenv_s(name, ""); }

void explicit_bzero(void* memory, size_t bytes) { SecureZeroMemory(memory, bytes); }

void* dlopen(const char* path, int) {
  std::string native = path;
  std::ranges::replace(native, '/', '\\');
  return LoadLibraryA(native.c_str());
}

void* dlsym(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

int dlclose(void* library) { return FreeLibrary(static_cast<HMODULE>(library)) != 0 ? 0 : -1; }

const char* dlerror() {
  static char text[32];
  std::snprintf(text, sizeof text, "error %lu", GetLastError());
  return text;
}

namespace {

DWORD protection_for(int access) {
  return (access & PROT_WRITE) != 0 ? PAGE_READWRITE
         : access == PROT_READ      ? PAGE_READONLY
                                    : PAGE_NOACCESS;
}

[[noreturn]] void resume(ucontext_t* context);

[[noreturn]] void run(ucontext_t* context) {
  std::exchange(context->start, nullptr)();
  resume(context->uc_link);
}

// Unlike longjmp, the builtin unwinds nothing.
[[gnu::noinline]] void resume(ucontext_t* context) {
  if (context->start == nullptr) __builtin_longjmp(context->place, 1);
  const auto end =
      reinterpret_cast<std::uintptr_t>(context->uc_stack.ss_sp) + context->uc_stack.ss_size;
  const std::uintptr_t top = (end & ~std::uintptr_t{15}) - 32;
#ifdef _WIN64
  asm volatile("mov %0, %%rsp; call *%1" : : "r"(top), "r"(run), "c"(context) : "memory");
#else
  asm volatile("mov %0, %%esp; mov %2, (%%esp); call *%1"
               :
               : "r"(top), "r"(run), "c"(context)
               : "memory");
#endif
  __builtin_unreachable();
}

}  // namespace

void* mmap(void*, std::size_t bytes, int access, int, int, long) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, protection_for(access));
}

int mprotect(void* pages, std::size_t bytes, int access) {
  DWORD before = 0;
  return VirtualProtect(pages, bytes, protection_for(access), &before) != 0 ? 0 : -1;
}

int munmap(void* pages, std::size_t) { return VirtualFree(pages, 0, MEM_RELEASE) != 0 ? 0 : -1; }

void getcontext(ucontext_t* context) { *context = {}; }
void makecontext(ucontext_t* context, void (*start)(), int) { context->start = start; }

void swapcontext(ucontext_t* from, ucontext_t* to) {
  from->start = nullptr;
  if (__builtin_setjmp(from->place) == 0) resume(to);
}
