#include "unwind/eh_frame.hpp"

#include <cstring>

#include "cpu/unwinding.hpp"

namespace stillpoint::dwarf {
namespace {

constexpr std::uint32_t kLongLength = 0xffffffff;
constexpr std::uint8_t kHeaderVersion = 1;

// The bytes of the record at `position`, after its length: none for the terminator.
ByteReader open_record(AddressRange table, Address position) {
  ByteReader reader({position, table.end});
  if (position < table.begin) reader.fail();
  std::uint64_t length = reader.read<std::uint32_t>();
  if (length == kLongLength) length = reader.read<std::uint64_t>();
  ByteReader record(reader.take(length));
  if (!reader.ok()) record.fail();
  return record;
}

// Each letter after the 'z' announces a field of `data`.
bool read_augmentation(ByteReader letters, ByteReader data, Cie& cie) {
  while (const std::uint8_t letter = letters.byte()) {
    if (letter == 'R') {
      cie.pointer_encoding = data.byte();
    } else if (letter == 'L') {
      cie.language_data_encoding = data.byte();
    } else if (letter == 'P') {
      cie.personality_encoding = data.byte();
      cie.personality = data.pointer(cie.personality_encoding);
    } else if (letter == 'S') {
      cie.is_signal_frame = true;
    } else {
      break;  // Its field has no known size, but the data as a whole does.
    }
  }
  return data.ok();
}

bool read_cie(AddressRange table, Address position, Cie& cie) {
  cie = {};
  ByteReader record = open_record(table, position);
  if (record.read<std::uint32_t>() != 0) return false;
  const std::uint8_t version = record.byte();
  if (version != 1 && version != 3) return false;

  ByteReader letters = record;
  while (record.byte() != 0) {
  }
  cie.code_alignment = record.unsigned_leb();
  cie.data_alignment = record.signed_leb();
  const unsigned return_column =
      cpu::register_in(version == 1 ? record.byte() : record.unsigned_leb());
  if (return_column >= cpu::kRegisterCount) return false;
  cie.return_column = static_cast<std::uint8_t>(return_column);

  if (const std::uint8_t first = letters.byte(); first != 0) {
    cie.has_augmentation_data = true;
    if (first != 'z' || !read_augmentation(letters, ByteReader(record.block()), cie)) return false;
  }
  cie.instructions = record.rest();
  if (record.ok()) cie.address = position;
  return record.ok();
}

// Pairs of (function, record), sorted, as 32-bit offsets from the header.
Address search_index(Address header, Address index, std::size_t count, Address pc) {
  constexpr std::size_t kPair = 2 * sizeof(std::int32_t);
  const auto field = [header](Address at) {
    std::int32_t offset = 0;
    std::memcpy(&offset, pointer_to(at), sizeof offset);
    return header + offset;
  };
  // The loop has no branch to mispredict, so it fetches both halves' midpoints ahead instead.
  while (count > 1) {
    const std::size_t half = count / 2;
    const Address middle = index + half * kPair;
    SP_PREFETCH(pointer_to(index + half / 2 * kPair));
    SP_PREFETCH(pointer_to(middle + half / 2 * kPair));
    index = field(middle) <= pc ? middle : index;
    count -= half;
  }
  return field(index + sizeof(std::int32_t));
}

// Writes a length, then `body`, padded to a whole word with DW_CFA_nop.
void write_record(ByteWriter& out, auto body) {
  const std::size_t start = out.size();
  out.write(std::uint32_t{0});
  body();
  while ((out.size() - start) % sizeof(Address) != 0) out.byte(0);
  out.patch(start, static_cast<std::uint32_t>(out.size() - start - sizeof(std::uint32_t)));
}

void write_cie(const Cie& cie, ByteWriter& out) {
  const bool has_personality = cie.personality_encoding != kOmitted;
  const bool has_language_data = cie.language_data_encoding != kOmitted;
  out.write(std::uint32_t{0});
  out.byte(1);
  out.byte('z');
  if (has_personality) out.byte('P');
  if (has_language_data) out.byte('L');
  out.byte('R');
  if (cie.is_signal_frame) out.byte('S');
  out.byte(0);
  out.unsigned_leb(cie.code_alignment);
  out.signed_leb(cie.data_alignment);
  out.byte(cpu::kColumns[cie.return_column]);
  out.byte((has_personality ? 1 + sizeof(Address) : 0) + (has_language_data ? 1 : 0) + 1);
  if (has_personality) {
    out.byte(cie.personality_encoding & kIndirect);
    out.write(cie.personality);
  }
  if (has_language_data) out.byte(cie.language_data_encoding & kIndirect);
  out.byte(kNativeWord);
  out.bytes(cie.instructions);
}

}  // namespace

Cie standard_cie() {
  Cie cie;
  cie.instructions = AddressRange::of(cpu::kEntryInstructions, sizeof cpu::kEntryInstructions);
  cie.data_alignment = -static_cast<std::int64_t>(sizeof(Address));
  cie.return_column = cpu::kReturnColumn;
  return cie;
}

Search next_fde(AddressRange table, Address& position, Fde& fde) {
  while (position != table.end) {
    ByteReader record = open_record(table, position);
    if (record.at_end()) return record.ok() ? Search::kAbsent : Search::kDamaged;
    position = record.rest().end;

    const Address here = record.position();
    const auto distance_to_cie = record.read<std::uint32_t>();
    if (!record.ok()) return Search::kDamaged;
    if (distance_to_cie == 0) continue;  // This is a CIE itself.
    const Address cie = here - distance_to_cie;
    if (!table.contains(cie)) return Search::kDamaged;
    if (cie != fde.cie.address && !read_cie(table, cie, fde.cie)) return Search::kDamaged;

    fde.code.begin = record.pointer(fde.cie.pointer_encoding);
    fde.code.end = fde.code.begin + record.pointer(fde.cie.pointer_encoding & kFormatMask);
    fde.language_data = 0;
    if (fde.cie.has_augmentation_data) {
      ByteReader data(record.block());
      const std::uint8_t encoding = fde.cie.language_data_encoding;
      if (encoding != kOmitted) fde.language_data = data.pointer(encoding);
    }
    fde.instructions = record.rest();
    return record.ok() ? Search::kFound : Search::kDamaged;
  }
  return Search::kAbsent;
}

Search scan_for_fde(AddressRange table, Address position, Address pc, Fde& fde) {
  for (;;) {
    const Search result = next_fde(table, position, fde);
    if (result != Search::kFound || fde.code.contains(pc)) return result;
  }
}

Address first_record(AddressRange header) {
  ByteReader reader(header);
  if (reader.byte() != kHeaderVersion) return 0;
  const std::uint8_t encoding = reader.byte();
  reader.take(2);
  return reader.pointer(encoding, header.begin);
}

Search find_fde(AddressRange header, AddressRange table, Address pc, Fde& fde) {
  ByteReader reader(header);
  if (reader.byte() != kHeaderVersion) return Search::kDamaged;
  const std::uint8_t records_encoding = reader.byte();
  const std::uint8_t count_encoding = reader.byte();
  const std::uint8_t index_encoding = reader.byte();
  const Address records = reader.pointer(records_encoding, header.begin);
  if (count_encoding == kOmitted || index_encoding != (kFromData | kSigned4)) {
    return scan_for_fde(table, records, pc, fde);
  }

  const std::size_t count = reader.pointer(count_encoding, header.begin);
  if (!reader.ok() || count > reader.rest().size() / (2 * sizeof(std::int32_t))) {
    return Search::kDamaged;
  }
  if (count == 0) return Search::kAbsent;
  Address position = search_index(header.begin, reader.position(), count, pc);
  if (next_fde(table, position, fde) != Search::kFound) return Search::kDamaged;
  return fde.code.contains(pc) ? Search::kFound : Search::kAbsent;
}

void write_fde(const Fde& fde, ByteWriter& out) {
  const std::size_t cie = out.size();
  write_record(out, [&] { write_cie(fde.cie, out); });
  write_record(out, [&] {
    const bool has_language_data = fde.cie.language_data_encoding != kOmitted;
    out.write(static_cast<std::uint32_t>(out.size() - cie));
    out.write(fde.code.begin);
    out.write(Address{fde.code.size()});
    out.byte(has_language_data ? sizeof(Address) : 0);
    if (has_language_data) out.write(fde.language_data);
    out.bytes(fde.instructions);
  });
}

}  // namespace stillpoint::dwarf
