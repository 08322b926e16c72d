#include "analysis/decoder.hpp"

#include "inspect/format.hpp"

namespace stillpoint::analysis {
namespace {

std::string name_of(std::string_view magic) {
  return magic == inspect::kSnapshotMagic ? "heap snapshot" : "recording";
}

}  // namespace

void Decoder::expect_header(std::string_view magic, std::uint64_t newest_version) {
  const std::string_view rest = bytes_.substr(position_);
  if (bytes_.empty()) throw BadFile("is empty");
  if (magic.starts_with(rest)) run_out();
  if (!rest.starts_with(magic)) {
    if (position_ != 0) refuse("a header");
    for (const std::string_view other : {inspect::kSnapshotMagic, inspect::kRecordingMagic}) {
      if (rest.starts_with(other))
        throw BadFile("is a " + name_of(other) + ", not a " + name_of(magic));
    }
    throw BadFile("is not a Stillpoint " + name_of(magic));
  }
  position_ += magic.size();
  const std::uint64_t version = number();
  if (version == 0) refuse("the version");
  if (version > newest_version) {
    throw BadFile("is from a newer Stillpoint: its format is version " + std::to_string(version) +
                  ", and this release reads up to version " + std::to_string(newest_version));
  }
}

std::string_view Decoder::take(std::uint64_t count) {
  if (count > remaining()) run_out();
  position_ += count;
  return bytes_.substr(position_ - count, count);
}

void Decoder::refuse(const char* what) const {
  throw BadFile(std::string("is damaged: ") + what + " before byte " + std::to_string(position_) +
                " is not valid");
}

void Decoder::run_out() const {
  throw BadFile("is truncated: it breaks off after " + std::to_string(bytes_.size()) + " bytes");
}

}  // namespace stillpoint::analysis
