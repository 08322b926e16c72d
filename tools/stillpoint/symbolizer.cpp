#include "symbolizer.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <stdexcept>

namespace stillpoint::command {
namespace {

template <typename T>
using Malloced = std::unique_ptr<T, decltype([](void* memory) { std::free(memory); })>;

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

// Without its version. Crystal's functions begin with a star, and use that separator otherwise.
std::string plain_name(const std::string& symbol) {
  return symbol.starts_with('*') ? symbol.substr(1) : demangle(symbol.substr(0, symbol.find('@')));
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* linked =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return linked != nullptr ? demangle(linked) : text_of(dwarf_diename(&function));
}

SourcePlace call_site_of(Dwarf_Die& inlined) {
  const auto number = [&](unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(&inlined, name, &attribute), &value);
    return value;
  };
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(dwarf_diecu(&inlined, &unit, nullptr, nullptr), &files, nullptr);
  return {"", text_of(dwarf_filesrc(files, number(DW_AT_call_file), nullptr, nullptr)),
          static_cast<int>(number(DW_AT_call_line))};
}

}  // namespace

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const Malloced<char> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return name ? name.get() : symbol;
}

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) digits += fmt::format("{:02x}", byte);
  return digits;
}

// On Linux, a backslash is a letter like any other.
std::string file_name(const std::string& path) {
  return path.substr(path.find_last_of(path.starts_with('/') ? "/" : "/\\") + 1);
}

class Symbolizer::Module {
 public:
  // Throws if the file is not the one that was loaded.
  Module(const std::string& path, const std::string& build_id) {
    static constexpr Dwfl_Callbacks kCallbacks = {dwfl_build_id_find_elf,
                                                  dwfl_standard_find_debuginfo,
                                                  dwfl_offline_section_address, nullptr};
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) throw std::runtime_error("is not here");
    session_.reset(dwfl_begin(&kCallbacks));
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    if (module_ == nullptr) throw std::runtime_error("cannot be read: " + text_of(dwfl_errmsg(-1)));
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (!build_id.empty() && build_id != own_build_id()) {
      throw std::runtime_error("has been rebuilt since the dump or snapshot");
    }
  }

  const std::vector<SourcePlace>& find(std::uint64_t address) {
    const auto [entry, is_new] = known_.try_emplace(address);
    if (is_new) entry->second = look_up(address);
    return entry->second;
  }

  // libdw searches all the symbols for each address, and a large array has many.
  std::string find_variable(std::uint64_t address) {
    if (!std::exchange(knows_variables_, true)) learn_variables();
    const auto found = variables_.upper_bound(address);
    if (found == variables_.end() || address < found->second.start) return "";
    return plain_name(found->second.name);
  }

 private:
  struct Variable {
    std::uint64_t start;
    const char* name;
  };

  struct Unit {
    std::uint64_t start;
    Dwarf_Die* die;
  };

  void learn_variables() {
    for (int i = dwfl_module_getsymtab(module_); i-- > 0;) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name =
          dwfl_module_getsym_info(module_, i, &symbol, &start, nullptr, nullptr, nullptr);
      if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size != 0) {
        variables_.try_emplace(start + symbol.st_size, Variable{start, name});
      }
    }
  }

  std::string own_build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const std::size_t size = std::max(dwfl_module_build_id(module_, &bytes, &address), 0);
    return hexadecimal({reinterpret_cast<const char*>(bytes), size});
  }

  // libdw finds a unit only through .debug_aranges, which Clang and Crystal leave out.
  void learn_units() {
    for (Dwarf_Die* unit = nullptr;
         (unit = dwfl_module_nextcu(module_, unit, &bias_)) != nullptr;) {
      Dwarf_Addr base = 0, start = 0, end = 0;
      for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
        if (start != 0 && start < end) units_.try_emplace(end, Unit{start, unit});
      }
    }
  }

  Dwarf_Die* unit_at(std::uint64_t address) {
    if (Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias_)) return unit;
    if (!std::exchange(knows_units_, true)) learn_units();
    const auto found = units_.upper_bound(address - bias_);
    return found != units_.end() && found->second.start <= address - bias_ ? found->second.die
                                                                           : nullptr;
  }

  std::vector<SourcePlace> look_up(std::uint64_t address) {
    std::vector<SourcePlace> places(1);
    Dwarf_Die* unit = unit_at(address);
    if (Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias_) : nullptr) {
      places[0].file = text_of(dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &places[0].line);
    }

    // The scopes of an address follow an inlined function to its definition. Those of its
    // innermost scope follow the calls.
    Dwarf_Die* scopes = nullptr;
    if (unit != nullptr && dwarf_getscopes(unit, address - bias_, &scopes) > 0) {
      const Malloced<Dwarf_Die> innermost(std::exchange(scopes, nullptr));
      const int count = dwarf_getscopes_die(innermost.get(), &scopes);
      const Malloced<Dwarf_Die> owner(scopes);
      for (Dwarf_Die& scope : std::span(scopes, std::max(count, 0))) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
        places.back().function = name_of(scope);
        places.push_back(call_site_of(scope));
      }
    }

    GElf_Off inside = 0;
    GElf_Sym symbol;
    places.back().function = plain_name(text_of(
        dwfl_module_addrinfo(module_, address, &inside, &symbol, nullptr, nullptr, nullptr)));
    return places;
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::map<std::uint64_t, std::vector<SourcePlace>> known_;
  Dwarf_Addr bias_ = 0;
  bool knows_units_ = false;
  std::map<std::uint64_t, Unit> units_;  // By their ends.
  bool knows_variables_ = false;
  std::map<std::uint64_t, Variable> variables_;  // By their ends.
};

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

Symbolizer::Module* Symbolizer::open(const std::string& path, const std::string& build_id) {
  const auto [entry, is_new] = modules_.try_emplace({path, build_id});
  // The kernel's own module has a name and no file.
  if (is_new && path.find('/') != std::string::npos) {
    try {
      entry->second = std::make_unique<Module>(path, build_id);
    } catch (const std::runtime_error& problem) {
      problems_.push_back(path + " " + problem.what());
    }
  }
  return entry->second.get();
}

std::vector<SourcePlace> Symbolizer::find(const std::string& path, const std::string& build_id,
                                          std::uint64_t offset) {
  Module* module = open(path, build_id);
  return module != nullptr ? module->find(offset) : std::vector<SourcePlace>{};
}

std::string Symbolizer::find_variable(const std::string& path, const std::string& build_id,
                                      std::uint64_t offset) {
  Module* module = open(path, build_id);
  return module != nullptr ? module->find_variable(offset) : "";
}

}  // namespace stillpoint::command
