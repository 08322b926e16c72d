// Keeps a value in a floating-point or vector register, on the CPUs of src/cpu/risc.
#pragma once

#include <cstdint>

#if defined(__aarch64__)
#define VECTOR_REGISTER "+w"
#elif defined(__powerpc64__)
#define VECTOR_REGISTER "+wa"
#elif defined(__riscv) || defined(__mips__)
#define VECTOR_REGISTER "+f"
#endif

namespace stillpoint {

// As much as one such register holds.
#if defined(__riscv) || defined(__mips__)
using VectorValue = double;
inline constexpr VectorValue kLastLane = 1;
#else
using VectorValue [[gnu::vector_size(16)]] = double;
inline constexpr VectorValue kLastLane = {0, 1};
#endif

}  // namespace stillpoint
