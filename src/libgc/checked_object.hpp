// The layout of an object from GC_debug_malloc, and the checks on it.
//
//   | file, line, size, seal | the program's bytes | guard bytes, a word or more | ... | tag |
//
// The seal is a checksum of the header and its address. The tag, in the slot's last word, depends
// on the address alone. Either tells a checked object from a plain one, so damage at one end is
// still recognised from the other, and no table of checked objects is needed.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "heap/heap.hpp"

namespace stillpoint::libgc {

class CheckedObject {
 public:
  static constexpr std::size_t kHeaderBytes = 4 * sizeof(Address);
  static constexpr std::size_t kOverheadBytes = kHeaderBytes + 2 * sizeof(Address);

  // Takes any object.
  explicit CheckedObject(const gc::Object& object) : object_(object) {}

  Address body() const { return object_.start + kHeaderBytes; }
  bool is_checked() const;
  bool is_freed() const;
  // What the program asked for, or all that could be its own if the header is damaged.
  std::size_t size() const;

  // A stop may come between any two stores of these three, and must not see damage.
  void stamp(const char* file, int line, std::size_t bytes) const;
  // Fills the body with a pattern that later checks expect. The collector frees the slot.
  void mark_freed() const;
  // Makes it a plain object, so that the slot's next owner is not mistaken for a checked one.
  void erase() const;

  // Prints a line and returns true if something has been overwritten.
  bool report_damage(const char* finder) const;
  // Its address, size and, when known, where it was allocated.
  std::array<char, 400> description() const;

 private:
  struct Header {
    const char* file;
    Address line;
    std::size_t size;
    Address seal;
  };
  static_assert(sizeof(Header) == kHeaderBytes);

  Header& header() const { return *pointer_to<Header>(object_.start); }
  Address& tag() const { return pointer_to<Address>(object_.range().end)[-1]; }
  Address seal_for(Address state) const;
  bool is_sealed() const;
  unsigned char freed_pattern() const;
  std::optional<Address> first_damage() const;

  gc::Object object_;
};

// From now on, collections look for damage.
void start_checking();
// In the stop, once the marking is over.
void check_objects(const gc::Heap& heap, gc::Scope scope);
// Whether any was reported since the last call.
bool take_damage_seen();

}  // namespace stillpoint::libgc
