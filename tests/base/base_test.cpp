#include <gtest/gtest.h>

#include <cstdint>

#include "base/check.hpp"
#include "base/mapped_vector.hpp"
#include "base/text_writer.hpp"

namespace stillpoint {
namespace {

TEST(TextWriter, FormatsNumbersAndText) {
  char buffer[64];
  TextWriter writer(buffer);
  writer << "n=" << -12 << ' ' << UINT64_MAX << ' ' << Hex{0xbeef};
  EXPECT_STREQ(buffer, "n=-12 18446744073709551615 0xbeef");
  EXPECT_FALSE(writer.truncated());
}

TEST(TextWriter, DropsWhatDoesNotFit) {
  char buffer[4];
  TextWriter writer(buffer);
  writer << "abcdef";
  EXPECT_STREQ(buffer, "abc");
  EXPECT_TRUE(writer.truncated());
}

TEST(Check, PrintsItsEvidence) {
  EXPECT_DEATH(SP_CHECK(page_size() == 1, "slot ", 7), "stillpoint: slot 7");
}

TEST(MappedVector, KeepsElementsWhileGrowingAndShrinking) {
  MappedVector<int> numbers;
  for (int i = 0; i < 100'000; ++i) ASSERT_TRUE(numbers.push_back(i));
  EXPECT_EQ(numbers[99'999], 99'999);
  numbers.set_size(10);
  numbers.shrink_to(0);
  EXPECT_EQ(numbers.capacity(), page_size() / sizeof(int));
  EXPECT_EQ(numbers.back(), 9);
  EXPECT_FALSE(numbers.reserve(SIZE_MAX / 2));
  numbers.release();
}

}  // namespace
}  // namespace stillpoint
