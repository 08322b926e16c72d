// Blocks, and the sizes that small objects are rounded up to.
//
// The heap is made of 16 KiB blocks. A span is a run of blocks that holds either the slots of
// one size class or one large object. Classes step by one granule up to 256 bytes and by an
// eighth after that; each takes the shortest span that it fills to seven eighths.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stillpoint::gc {

inline constexpr std::size_t kGranuleBytes = 16;
inline constexpr std::size_t kBlockBytes = std::size_t{16} << 10;
inline constexpr std::size_t kMaxSlotsPerSpan = kBlockBytes / kGranuleBytes;

// Up to this size, the number of a class is its size in granules. Class 0 is never used.
inline constexpr std::size_t kMaxTinyBytes = 256;
inline constexpr std::size_t kMaxSmallBytes = std::size_t{40} << 10;

// Requests saturate just above this, where a 32-bit address space might still have room for them.
inline constexpr std::size_t kMaxObjectBytes = PTRDIFF_MAX;

constexpr std::size_t granules_for(std::size_t bytes) {
  return (bytes + kGranuleBytes - 1) / kGranuleBytes;
}
constexpr std::size_t blocks_for(std::size_t bytes) {
  return bytes / kBlockBytes + (bytes % kBlockBytes != 0 ? 1 : 0);
}

struct SizeClass {
  std::uint32_t bytes = 0;
  std::uint32_t reciprocal = 0;  // offset * reciprocal >> 32 is offset / bytes, within a span.
  std::uint16_t blocks = 0;
  std::uint16_t slots = 0;
};

namespace detail {

constexpr SizeClass class_after(std::size_t previous) {
  const bool tiny = previous < kMaxTinyBytes;
  std::size_t bytes = previous + (tiny ? 1 : previous / 8 / kGranuleBytes) * kGranuleBytes;
  if (bytes > kMaxSmallBytes - kMaxSmallBytes / 8) bytes = kMaxSmallBytes;
  std::size_t span = kBlockBytes;
  while (span % bytes > span / 8) span += kBlockBytes;
  const std::size_t slots = span / bytes;
  // Room that no further slot fits into may as well be shared out.
  if (!tiny) bytes = span / slots / kGranuleBytes * kGranuleBytes;
  return {static_cast<std::uint32_t>(bytes),
          static_cast<std::uint32_t>((std::uint64_t{1} << 32) / bytes + 1),
          static_cast<std::uint16_t>(span / kBlockBytes), static_cast<std::uint16_t>(slots)};
}

constexpr std::size_t count_classes() {
  std::size_t count = 1;
  for (std::size_t bytes = 0; bytes < kMaxSmallBytes; bytes = class_after(bytes).bytes) ++count;
  return count;
}

}  // namespace detail

inline constexpr std::size_t kClassCount = detail::count_classes();

inline constexpr auto kSizeClasses = [] {
  std::array<SizeClass, kClassCount> classes{};
  for (std::size_t i = 1; i < kClassCount; ++i) {
    classes[i] = detail::class_after(classes[i - 1].bytes);
  }
  return classes;
}();
static_assert(kSizeClasses.back().bytes == kMaxSmallBytes);

inline constexpr auto kClassOfGranules = [] {
  std::array<std::uint8_t, kMaxSmallBytes / kGranuleBytes + 1> table{};
  std::uint8_t index = 1;
  for (std::size_t granules = 0; granules < table.size(); ++granules) {
    if (granules * kGranuleBytes > kSizeClasses[index].bytes) ++index;
    table[granules] = index;
  }
  return table;
}();

// For `bytes` up to kMaxSmallBytes.
constexpr std::size_t class_for(std::size_t bytes) { return kClassOfGranules[granules_for(bytes)]; }

}  // namespace stillpoint::gc
