#pragma once

enum { RTLD_NOW };

void* dlopen(const char* path, int mode);
void* dlsym(void* library, const char* name);
int dlclose(void* library);
const char* dlerror();
