// From an offset in a module to functions, files and lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stillpoint::command {

// Any part may be missing.
struct SourcePlace {
  std::string function;
  std::string file;
  int line = 0;
};

class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  // Inlined functions first, then the one that holds them. Empty if the file is of no use.
  std::vector<SourcePlace> find(const std::string& path, const std::string& build_id,
                                std::uint64_t offset);

  // The variable around the offset, or nothing.
  std::string find_variable(const std::string& path, const std::string& build_id,
                            std::uint64_t offset);

  // Why files were of no use.
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  class Module;

  // Null if the file is of no use.
  Module* open(const std::string& path, const std::string& build_id);

  std::map<std::pair<std::string, std::string>, std::unique_ptr<Module>> modules_;
  std::vector<std::string> problems_;
};

std::string demangle(const std::string& symbol);
// A build id, as the symbolizer takes it.
std::string hexadecimal(std::string_view bytes);
// The last part of a path, which may be from Windows.
std::string file_name(const std::string& path);

}  // namespace stillpoint::command
