#include "libgc/checked_object.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

namespace stillpoint::libgc {
namespace {

// Arbitrary, and large enough that no mark made from them looks like a pointer.
constexpr auto kLive = static_cast<Address>(0xc3a5'c85c'97cb'3127);
constexpr auto kFreed = static_cast<Address>(0xb492'b66f'be98'f273);
constexpr auto kTag = static_cast<Address>(0x9ae1'6a3b'2f90'404f);
constexpr unsigned char kGuardByte = 0xfd;
constexpr unsigned char kFreedByte = 0xdf;

constinit std::atomic<bool> checking = false;
constinit std::atomic<bool> damage_seen = false;

// A stop sees a thread's memory as a signal handler would.
void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

std::optional<Address> first_other_than(unsigned char expected, Address begin, std::size_t bytes) {
  const std::span all(pointer_to<const unsigned char>(begin), bytes);
  const auto other =
      std::ranges::find_if(all, [=](unsigned char byte) { return byte != expected; });
  return other != all.end() ? std::optional(address_of(&*other)) : std::nullopt;
}

}  // namespace

Address CheckedObject::seal_for(Address state) const {
  const Header& fields = header();
  return state ^ object_.start ^ address_of(fields.file) ^ std::rotl(fields.line, 13) ^
         std::rotl(fields.size, 23);
}

bool CheckedObject::is_sealed() const {
  return object_.bytes >= kOverheadBytes && header().size <= object_.bytes - kOverheadBytes &&
         (header().seal == seal_for(kLive) || header().seal == seal_for(kFreed));
}

bool CheckedObject::is_checked() const {
  return object_.bytes >= kOverheadBytes && (tag() == (kTag ^ object_.start) || is_sealed());
}

bool CheckedObject::is_freed() const { return is_sealed() && header().seal == seal_for(kFreed); }

std::size_t CheckedObject::size() const {
  return is_sealed() ? header().size : object_.bytes - kOverheadBytes;
}

// A client's mark procedure copes with zeros, and perhaps with nothing else.
unsigned char CheckedObject::freed_pattern() const {
  return object_.kind < gc::kBuiltInKinds ? kFreedByte : 0;
}

void CheckedObject::stamp(const char* file, int line, std::size_t bytes) const {
  erase();
  header() = {file, static_cast<Address>(line), bytes, 0};
  std::memset(pointer_to(body() + bytes), kGuardByte, sizeof(Address));
  keep_order();
  header().seal = seal_for(kLive);
  keep_order();
  tag() = kTag ^ object_.start;
}

void CheckedObject::mark_freed() const {
  std::memset(pointer_to(body()), freed_pattern(), header().size);
  keep_order();
  header().seal = seal_for(kFreed);
}

void CheckedObject::erase() const {
  tag() = 0;
  keep_order();
  header().seal = 0;
  keep_order();
}

std::optional<Address> CheckedObject::first_damage() const {
  if (!is_sealed()) return object_.start;
  const auto written =
      is_freed() ? first_other_than(freed_pattern(), body(), size()) : std::nullopt;
  return written ? written : first_other_than(kGuardByte, body() + size(), sizeof(Address));
}

bool CheckedObject::report_damage(const char* finder) const {
  const std::optional<Address> damage = first_damage();
  if (!damage) return false;
  const char* what = *damage < body()            ? "the header before"
                     : *damage < body() + size() ? "the freed bytes of"
                                                 : "the guard after";
  error_stream.print(finder, ": smashed at ", Hex{*damage}, ", ", what, " the object ",
                     description().data());
  damage_seen = true;
  return true;
}

std::array<char, 400> CheckedObject::description() const {
  std::array<char, 400> text;
  TextWriter writer(text);
  if (is_sealed()) {
    writer << "at " << Hex{body()} << " (" << size() << " bytes, from "
           << (header().file != nullptr ? header().file : "unknown") << ':' << header().line << ')';
  } else {
    writer << "at " << Hex{is_checked() ? body() : object_.start} << " (up to " << object_.bytes
           << " bytes)";
  }
  return text;
}

void start_checking() {
  if (checking.load(std::memory_order_acquire)) return;
  ensure_initialized();
  GC_register_displacement(CheckedObject::kHeaderBytes);
  checking.store(true, std::memory_order_release);
}

void check_objects(const gc::Heap& heap, gc::Scope scope) {
  if (!checking.load(std::memory_order_acquire)) return;
  const gc::Space& space = heap.space();
  heap.spans_in(scope).for_each_set([&](std::size_t head) {
    const auto allocated = [&](std::size_t index) { return space.allocated(head)[index]; };
    space.for_each_slot(head, allocated, [&](const gc::Object& object) {
      const CheckedObject checked(object);
      if (!checked.is_checked()) return;
      checked.report_damage("GC");
      if (space.is_unreached(object)) checked.erase();
    });
  });
}

bool take_damage_seen() { return damage_seen.exchange(false); }

}  // namespace stillpoint::libgc
