// Functions that MinGW's own headers leave out. Every C++ test includes this first.
#pragma once

#include <stddef.h>

int setenv(const char* name, const char* value, int overwrites);
int unsetenv(const char* name);
void explicit_bzero(void* memory, size_t bytes);
