#pragma once

enum { RTLD_NOW };
inline void* const RTLD_DEFAULT = nullptr;  // Finds nothing.

void* dlopen(const char* path, int mode);
void* dlsym(void* library, const char* name);
int dlclose(void* library);
const char* dlerror();
