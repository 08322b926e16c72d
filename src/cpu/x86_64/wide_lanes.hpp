// Eight lanes, with AVX-512. cpu/lanes.hpp describes the members.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace stillpoint::cpu {

struct WideLanes {
  using Vector [[gnu::vector_size(64)]] = std::uint64_t;
  static constexpr std::size_t kWidth = 8;

  static Vector load(const std::uint64_t* from, std::size_t count) {
    const auto present = static_cast<__mmask8>(_bzhi_u32(0xff, count < kWidth ? count : kWidth));
    return Vector(_mm512_maskz_loadu_epi64(present, from));
  }
  // The masked forms only keep GCC 12 from warning of the unmasked ones' undefined input.
  static Vector gather(const std::uint64_t* table, Vector index) {
    return Vector(_mm512_mask_i64gather_epi64(__m512i{}, 0xff, __m512i(index), table, 8));
  }
  static Vector multiply(Vector a, Vector b) {
    return Vector(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
  }
  static std::size_t pack(std::uint64_t* to, Vector values, Vector keep) {
    const __mmask8 kept = _mm512_test_epi64_mask(__m512i(keep), _mm512_set1_epi64(1));
    _mm512_storeu_si512(to, _mm512_maskz_compress_epi64(kept, __m512i(values)));
    return _mm_popcnt_u32(kept);
  }
};

}  // namespace stillpoint::cpu
