#include "cpu/word_filter.hpp"

#include <immintrin.h>

#ifdef __GLIBC__
#define _Bool bool  // glibc 2.36 uses it there, and strict C++ has none.
#include <sys/platform/x86.h>
#undef _Bool
#else
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace stillpoint::cpu {
namespace {

// Eight words come from at most two cache lines. Loading those whole and shifting the words out
// never touches a line that the range does not, and costs no branch for objects up to 64 bytes.
__attribute__((target("avx512f,bmi2,popcnt"), no_sanitize("address", "thread"))) std::uint64_t*
filter_words_by_eight(std::span<const AddressRange> ranges, Address base, std::size_t extent,
                      std::uint64_t* offsets) {
  const __m512i bases = _mm512_set1_epi64(static_cast<long long>(base));
  const __m512i extents = _mm512_set1_epi64(static_cast<long long>(extent));
  const __m512i lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
  for (const AddressRange range : ranges) {
    const __m512i shift =
        _mm512_add_epi64(lanes, _mm512_set1_epi64(static_cast<long long>(range.begin / 8 % 8)));
    Address at = range.begin;
    do {
      const Address bytes = std::min<Address>(range.end - at, 64);
      const __m512i low = *pointer_to<const __m512i>(align_down(at, 64));
      const __m512i high = *pointer_to<const __m512i>(align_down(at + bytes - 1, 64));
      const __m512i words = _mm512_sub_epi64(_mm512_permutex2var_epi64(low, shift, high), bases);
      const __mmask8 new_words =
          _mm512_mask_cmpneq_epu64_mask(static_cast<__mmask8>(_bzhi_u32(0xff, bytes / 8)), words,
                                        _mm512_maskz_alignr_epi64(0xff, words, extents, 7));
      const __mmask8 inside = _mm512_mask_cmplt_epu64_mask(new_words, words, extents);
      _mm512_storeu_si512(offsets, _mm512_maskz_compress_epi64(inside, words));
      offsets += _mm_popcnt_u32(inside);
      at += 64;
    } while (at < range.end);
  }
  return offsets;
}

// For each set of four lanes, the shuffle that moves them to the front.
alignas(32) constexpr auto kPackings = [] {
  std::array<std::array<std::int32_t, 8>, 16> packings{};
  for (int lanes = 0; lanes < 16; ++lanes) {
    for (int lane = 0, to = 0; lane < 4; ++lane) {
      if ((lanes >> lane & 1) == 0) continue;
      packings[lanes][to++] = 2 * lane;
      packings[lanes][to++] = 2 * lane + 1;
    }
  }
  return packings;
}();

__attribute__((target("avx2,popcnt"), no_sanitize("address", "thread"))) std::uint64_t*
filter_words_by_four(std::span<const AddressRange> ranges, Address base, std::size_t extent,
                     std::uint64_t* offsets) {
  // AVX2 compares only signed numbers; flipping the top bit of both sides makes it unsigned.
  const __m256i top_bits = _mm256_set1_epi64x(INT64_MIN);
  const __m256i bases = _mm256_set1_epi64x(static_cast<long long>(base));
  const __m256i extents = _mm256_set1_epi64x(static_cast<long long>(extent) ^ INT64_MIN);
  const __m256i lane_offsets = _mm256_setr_epi64x(0, 8, 16, 24);
  for (const AddressRange range : ranges) {
    Address at = range.begin;
    do {
      const __m256i present = _mm256_cmpgt_epi64(
          _mm256_set1_epi64x(static_cast<long long>(range.end - at)), lane_offsets);
      const __m256i words =
          _mm256_sub_epi64(_mm256_maskload_epi64(pointer_to<const long long>(at), present), bases);
      const int inside = _mm256_movemask_pd(
          _mm256_castsi256_pd(_mm256_cmpgt_epi64(extents, _mm256_xor_si256(words, top_bits))));
      const __m256i packing =
          _mm256_load_si256(reinterpret_cast<const __m256i*>(kPackings[inside].data()));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(offsets),
                          _mm256_permutevar8x32_epi32(words, packing));
      offsets += _mm_popcnt_u32(inside);
      at += 32;
    } while (at < range.end);
  }
  return offsets;
}

constexpr WordFilter kFilters[] = {filter_words_by_eight, filter_words_by_four,
                                   filter_words_one_by_one};

#ifndef __GLIBC__
// The feature bits of leaf 7, less those whose registers the system does not keep.
std::uint64_t ask_cpu() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  __cpuid(1, a, b, c, d);
  if ((c & bit_OSXSAVE) == 0 || __get_cpuid_count(7, 0, &a, &b, &c, &d) == 0) return 0;
  asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & 0x06) != 0x06) return 0;
  return std::uint64_t{(a & 0xe0) == 0xe0 ? c : 0} << 32 | b;
}

bool has_feature(std::uint64_t mask) {
  static constinit std::atomic<std::uint64_t> features{0};
  if (features.load(std::memory_order_relaxed) == 0) {
    features.store(ask_cpu() | 1, std::memory_order_relaxed);
  }
  return (features.load(std::memory_order_relaxed) & mask) != 0;
}

bool has_avx2() { return has_feature(bit_AVX2); }
bool has_bmi2() { return has_feature(bit_BMI2); }
bool has_vbmi2() { return has_feature(std::uint64_t{bit_AVX512VBMI2} << 32); }
#else
// The C library has already asked the CPU; under a hypervisor, each question is a slow trap.
bool has_avx2() { return CPU_FEATURE_ACTIVE(AVX2); }
bool has_bmi2() { return CPU_FEATURE_ACTIVE(BMI2); }
bool has_vbmi2() { return CPU_FEATURE_ACTIVE(AVX512_VBMI2); }
#endif

}  // namespace

// VBMI2 stands for the generations whose clock does not drop at 512-bit instructions.
bool has_wide_lanes() { return has_vbmi2() && has_bmi2(); }

std::span<const WordFilter> word_filters() {
  return std::span(kFilters).subspan(has_wide_lanes() ? 0 : has_avx2() ? 1 : 2);
}

}  // namespace stillpoint::cpu
