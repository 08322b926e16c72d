#include "names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

using analysis::Place;
using analysis::Snapshot;
using inspect::ModuleType;
using inspect::RootType;

constexpr std::size_t kCallsInName = 4;

}  // namespace

const std::string& Names::path_of(const Snapshot::Module& module) const {
  return module.name.empty() && module.type == ModuleType::kFile ? snapshot_.executable
                                                                 : module.name;
}

std::string Names::short_name(Place place) const {
  return place.module == 0 ? "" : file_name(path_of(snapshot_.modules[place.module - 1]));
}

std::string Names::position(Place place) const {
  return fmt::format("{}{}{:#x}", short_name(place), place.module == 0 ? "" : "+", place.offset);
}

std::vector<SourcePlace> Names::code_at(Place place) {
  std::vector<SourcePlace> found;
  if (place.module != 0) {
    const Snapshot::Module& module = snapshot_.modules[place.module - 1];
    found = module.type == ModuleType::kGeneratedCode
                ? std::vector<SourcePlace>{{module.name, "", 0}}
                : symbolizer_.find(path_of(module), hexadecimal(module.build_id), place.offset);
  }
  if (found.empty()) found.emplace_back();
  for (SourcePlace& one : found) {
    if (one.function.empty()) one.function = position(place);
  }
  return found;
}

std::string Names::variable_at(Place place) {
  if (place.module == 0) return "";
  const Snapshot::Module& module = snapshot_.modules[place.module - 1];
  return symbolizer_.find_variable(path_of(module), hexadecimal(module.build_id), place.offset);
}

std::string Names::thread(std::uint32_t number) const {
  if (number == 0) return "a thread";
  const Snapshot::Thread& known = snapshot_.threads[number - 1];
  return fmt::format("thread {} \"{}\"", known.id, known.name);
}

std::string Names::raw_name(const analysis::RootSource& source) {
  const Place place = source.place;
  switch (source.type) {
    case RootType::kStatic: {
      const std::string variable = variable_at(place);
      return variable.empty()
                 ? "static data at " + position(place)
                 : fmt::format("static variable {} in {}", variable, short_name(place));
    }
    case RootType::kAdded:
      return "roots added at " + position(place);
    case RootType::kStack:
      return "stack of " + thread(source.thread) +
             (place == Place{} ? "" : ", in " + code_at(place).back().function);
    case RootType::kRegister:
      return "registers of " + thread(source.thread);
    case RootType::kThreadLocal:
      return "thread-local data or another stack of " + thread(source.thread);
    case RootType::kOtherStack:
      return "parked fiber or thread data at " + position(place);
    case RootType::kHook:
      return place == Place{} ? "marked by a hook" : "range pushed by a hook at " + position(place);
    case RootType::kUncollectable:
      return "uncollectable objects";
    case RootType::kFinalizerData:
      return "data for the finalizer " + code_at(place).back().function;
    case RootType::kDying:
      break;
  }
  return "dead, and waiting for the finalizer " + code_at(place).back().function;
}

std::string Names::of_root(const analysis::RootSource& source) {
  return launch::printable(raw_name(source));
}

std::vector<SourcePlace> Names::calls_of(const Snapshot::Site& site) {
  std::vector<SourcePlace> calls;
  for (const Place call : site.calls) {
    const std::string module = short_name(call);
    if (calls.empty() && (module.starts_with("libgc.so") || module == "gc.dll")) continue;
    const std::vector<SourcePlace> places = code_at(call);
    const std::string& outermost = places.back().function;
    if (calls.empty() && outermost.find("stillpoint::") != std::string::npos)
      continue;  // Linked in.
    calls.insert(calls.end(), places.begin(), places.end());
  }
  if (calls.empty()) calls.push_back({"unknown", "", 0});
  return calls;
}

std::string Names::of_site(const Snapshot::Site& site) {
  std::vector<SourcePlace> calls = calls_of(site);
  // The wrappers of an allocator say little about who wanted the memory.
  calls.erase(calls.begin(),
              std::find_if(calls.begin(), calls.end() - 1, [](const SourcePlace& call) {
                return call.function.find("malloc") == std::string::npos &&
                       call.function.find("realloc") == std::string::npos;
              }));
  calls.resize(std::min(calls.size(), kCallsInName));
  std::string name;
  for (const SourcePlace& call : calls) {
    name.append(name.empty() ? "" : " < ").append(call.function);
    if (call.line != 0) name += fmt::format(" ({}:{})", file_name(call.file), call.line);
  }
  return launch::printable(name);
}

void Names::report_problems() const {
  for (const std::string& problem : symbolizer_.problems()) {
    std::fprintf(stderr, "stillpoint: some names are missing: %s\n",
                 launch::printable(problem).c_str());
  }
}

}  // namespace stillpoint::command
