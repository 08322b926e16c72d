// What the unwinder needs of the code map beyond its public face.
#pragma once

#include <stillpoint/code_map.hpp>

#include <atomic>
#include <cstdint>

#include "unwind/code_index.hpp"

namespace stillpoint {

struct RegisteredCode {
  CodeInfo info;
  AddressRange rules;  // As .eh_frame. Always readable; meaningful while the code is registered.
  std::uint64_t serial = 0;
};

struct CodeMap {
  std::atomic<const CodeIndex*> index{nullptr};  // Made by the first registration.
  // Counts registrations inside a loaded module. Each may hide rules that are already cached.
  std::atomic<std::uint64_t> module_epoch{0};
};

// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): constinit rules that out.
STILLPOINT_HIDDEN extern constinit CodeMap code_map;

// `code` is scrap when the result is false.
inline bool find_registered_code(Address address, RegisteredCode& code) {
  const CodeIndex* index = code_map.index.load(std::memory_order_acquire);
  return index != nullptr && index->read(address, [&](const CodeEntry& entry) {
    code.rules = {entry.payload(), entry.payload() + entry.rules_size.get()};
    code.info.range = entry.range();
    code.info.name = {pointer_to<const char>(code.rules.end), entry.name_size.get()};
    code.info.user_data = entry.user_data.get();
    code.info.kind = entry.kind.get();
    code.serial = entry.serial.get();
  });
}

}  // namespace stillpoint
