#include <stillpoint/code_map.hpp>
#include <stillpoint/memory.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <random>
#include <vector>

#include "comparison.hpp"
#include "unwind/eh_frame.hpp"

namespace stillpoint::bench {
namespace {

struct Compiled {
  AddressRange range;
  alignas(8) std::array<std::uint8_t, 96> eh_frame;
};

// Functions of 32 to 512 bytes side by side, with three random orders to handle them in.
struct Workload {
  explicit Workload(std::size_t count) : functions(count) {
    rules.pushed(1, cpu::kFramePointer);
    rules.frame_pointer_set(4);
    const auto instructions =
        AddressRange::of(rules.instructions().data(), rules.instructions().size());
    std::mt19937 random(1);
    Address next = address_of(map_pages(512 * count));
    for (Compiled& function : functions) {
      function.range = {next, next + 32 + 16 * (random() % 31)};
      next = function.range.end;
      dwarf::ByteWriter out(function.eh_frame);
      dwarf::write_fde({dwarf::standard_cie(), function.range, instructions}, out);
      dwarf::write_terminator(out);
    }
    for (auto& order : orders) {
      for (Compiled& function : functions) order.push_back({function.range, &function});
      std::ranges::shuffle(order, random);
    }
  }

  // In a child, so that each round pays for its own memory.
  Measurement measure(auto add, auto find, auto remove) const {
    return in_child([=, this] {
      return time_once([&] {
        for (const auto& [range, function] : orders[0]) add(range, function->eh_frame.data());
        for (const auto& [range, function] : orders[1]) {
          require(find(range.begin + 20) == range.begin, "a function was not found");
        }
        for (const auto& [range, function] : orders[2]) remove(range, function->eh_frame.data());
      });
    });
  }

  FrameRules rules;
  std::vector<Compiled> functions;
  std::vector<std::pair<AddressRange, Compiled*>> orders[3];
};

}  // namespace

void compare_registration(const std::string& newer_libgcc) {
  // Before version 13 libgcc takes quadratic time, and would need a minute for the full count.
  const bool has_newer = std::filesystem::exists(newer_libgcc);
  const std::string library = has_newer ? newer_libgcc : "libgcc_s.so.1";
  const Workload workload(has_newer ? 100'000 : 5'000);

  using FrameFunction = void (*)(void*);
  const auto add = reinterpret_cast<FrameFunction>(load_function(library, "__register_frame"));
  const auto remove = reinterpret_cast<FrameFunction>(load_function(library, "__deregister_frame"));
  const auto find =
      reinterpret_cast<void* (*)(Address, Address*)>(load_function(library, "_Unwind_Find_FDE"));
  const Measurement theirs =
      workload.measure([=](AddressRange, std::uint8_t* table) { add(table); },
                       [=](Address address) {
                         Address bases[3] = {};
                         find(address, bases);
                         return bases[2];
                       },
                       [=](AddressRange, std::uint8_t* table) { remove(table); });

  for (const bool from_dwarf : {false, true}) {
    const Measurement ours = workload.measure(
        [&](AddressRange range, std::uint8_t* table) {
          CodeDescription code{.range = range, .name = "Class.method", .rules = &workload.rules};
          if (from_dwarf) code.rules = nullptr, code.eh_frame = {table, sizeof Compiled::eh_frame};
          require(register_code(code) == CodeStatus::kOk, "registration");
        },
        [](Address address) { return find_code(address).value_or(CodeInfo{}).range.begin; },
        [](AddressRange range, std::uint8_t*) {
          require(unregister_code(range.begin), "removal");
        });
    compare("Add, find, remove " + std::to_string(workload.functions.size()) + " functions, " +
                (from_dwarf ? "DWARF" : "built rules"),
            has_newer ? "newer libgcc" : "system libgcc", 5, theirs, ours);
  }
}

}  // namespace stillpoint::bench
