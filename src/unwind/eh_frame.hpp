// The .eh_frame format: finding, reading and writing the record that describes one function.
//
// Every function here is told the bounds of the table and stays inside them, whatever the bytes.
#pragma once

#include <stillpoint/address.hpp>

#include <cstdint>

#include "unwind/byte_reader.hpp"
#include "unwind/byte_writer.hpp"

namespace stillpoint::dwarf {

// A Common Information Entry: what many functions share.
struct Cie {
  Address address = 0;  // Where it was read, so that the next function need not read it again.
  AddressRange instructions;
  std::uint64_t code_alignment = 1;
  std::int64_t data_alignment = 1;
  Address personality = 0;
  std::uint8_t return_column = 0;  // As a register number.
  std::uint8_t pointer_encoding = kNativeWord;
  std::uint8_t personality_encoding = kOmitted;
  std::uint8_t language_data_encoding = kOmitted;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
};

// What holds at the first instruction of any function that was called.
Cie standard_cie();

// A Frame Description Entry: one function.
struct Fde {
  Cie cie;
  AddressRange code;
  AddressRange instructions;
  Address language_data = 0;
};

enum class Search : std::uint8_t { kFound, kAbsent, kDamaged };

// Reads the next function at or after `position`, and moves `position` past it. Like the two
// searches, it keeps `fde.cie` if that is the one it needs.
Search next_fde(AddressRange table, Address& position, Fde& fde);

// Looks for `pc` by reading every record from `position` on.
Search scan_for_fde(AddressRange table, Address position, Address pc, Fde& fde);

// Where the records of an .eh_frame_hdr begin, or zero.
Address first_record(AddressRange header);

// Looks for `pc` through an .eh_frame_hdr.
Search find_fde(AddressRange header, AddressRange table, Address pc, Fde& fde);

// Writes `fde` and a CIE of its own with absolute pointers, so that the bytes can live anywhere.
void write_fde(const Fde& fde, ByteWriter& out);
inline void write_terminator(ByteWriter& out) { out.write(std::uint32_t{0}); }

}  // namespace stillpoint::dwarf
