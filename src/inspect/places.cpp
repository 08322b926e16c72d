#include "inspect/places.hpp"

#include <stillpoint/code_map.hpp>
#include <stillpoint/modules.hpp>

namespace stillpoint::inspect {

constinit Places places;

Place Places::of_data(Address address) {
  const std::optional<ModuleInfo> module = find_module(address);
  if (!module) return {0, address};
  const std::uint32_t number =
      number_of(ModuleType::kFile, module->range.begin, module->path,
                {reinterpret_cast<const char*>(module->build_id.data()), module->build_id.size()});
  return {number, number != 0 ? address - module->bias : address};
}

Place Places::of_code(Address address) {
  const std::optional<CodeInfo> code = find_code(address);
  if (!code) return of_data(address);
  const std::uint32_t number =
      number_of(ModuleType::kGeneratedCode, code->range.begin, code->name, "");
  return {number, number != 0 ? address - code->range.begin : address};
}

// Zero without memory.
std::uint32_t Places::number_of(ModuleType type, Address start, std::string_view name,
                                std::string_view build_id) {
  const Address key = start | 1;
  if (const std::uint32_t* known = latest_at_.find(key)) {
    const Module& module = modules_[*known - 1];
    if (module.type == type && text(module.name) == name && text(module.build_id) == build_id) {
      return *known;
    }
    latest_at_.erase(key);
  }
  if (!texts_.reserve(texts_.size() + name.size() + build_id.size()) ||
      !modules_.push_back({type, keep(name), keep(build_id)})) {
    return 0;
  }
  const auto number = static_cast<std::uint32_t>(modules_.size());
  static_cast<void>(latest_at_.insert(key, number));
  return number;
}

Places::Text Places::keep(std::string_view text) {
  const Text kept{texts_.size(), text.size()};
  std::ranges::copy(text, texts_.end());
  texts_.set_size(kept.start + kept.size);
  return kept;
}

}  // namespace stillpoint::inspect
