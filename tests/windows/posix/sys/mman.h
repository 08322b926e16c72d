// Anonymous memory only.
#pragma once

#include <cstddef>

enum { PROT_NONE, PROT_READ, PROT_WRITE };
enum { MAP_PRIVATE, MAP_ANONYMOUS };

void* mmap(void* hint, std::size_t bytes, int access, int flags, int file, long offset);
int mprotect(void* pages, std::size_t bytes, int access);
int munmap(void* pages, std::size_t bytes);
