// Generated functions of many shapes, for tests and benchmarks. Each CPU has its own source file.
#pragma once

#include <stillpoint/code_map.hpp>
#include <stillpoint/exceptions.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace stillpoint::testing {

// What differs between targets.
struct Platform {
  bool division_traps = true;  // Where it does not, Deed::kDivideByZero is an illegal instruction.
  bool libgcc_crosses_signals = true;
  Address code_tag = 0;  // What a pointer to generated code adds to its address.
};
extern const Platform kThisPlatform;

// A call chain is an array of these. Each function calls the one in its argument, with the rest.
struct Link;
using ChainFunction = std::uint64_t (*)(const Link*);
struct Link {
  ChainFunction function;
};
inline std::uint64_t run_chain(const Link* link) { return link->function(link + 1); }

// What a function does instead of calling the next.
enum class Deed : std::uint8_t {
  kCallNext,
  kSpin,  // Until the next link is not null, and then calls it.
  kLoadThroughNext,
  kDivideByZero,
  kIllegalInstruction,
  kRecurse,
};

struct Shape {
  unsigned saved = 0;  // How many of markable_registers() it saves and marks, at most.
  unsigned local_bytes = 0;
  bool frame_pointer = false;
  bool has_rules = true;
  bool saves_by_moving = false;
  // It keeps a transition record for the call, on the thread that made the function.
  std::optional<TransitionKind> transition = {};
  Deed deed = Deed::kCallNext;
  bool catches = false;
  bool cleans_up = false;
  CodeKind kind = CodeKind::kManaged;
  CodeVisibility visibility = {};
};

// At most five callee-saved registers, none of them the frame pointer.
const std::vector<unsigned>& markable_registers();

// Returns what the next function returned, or kCaught, plus the registers that it marked.
class Function {
 public:
  static constexpr std::uint64_t kCaught = 1'000'000'000;

  explicit Function(const Shape& shape, const std::string& name = "generated");
  ~Function();

  Link link() const {
    return {reinterpret_cast<ChainFunction>(range_.begin + kThisPlatform.code_tag)};
  }
  AddressRange range() const { return range_; }
  const Shape& shape() const { return shape_; }

  // Different for each function and register.
  std::uint64_t mark(unsigned dwarf_number) const { return 100 * id_ + dwarf_number; }
  std::uint64_t sum_of_marks() const;

  // For Exception::examine.
  static LandingPads examine(const Frame& frame, Exception& exception, DispatchPass pass);
  // Each clean-up adds its function.
  static thread_local std::vector<const Function*> cleaned_up;

 private:
  class Assembler;

  // Each CPU's. It sets the range, the end of the body and the pads.
  const FrameRules& assemble();
  static void log_clean_up(Exception& exception, const Function* function);

  Shape shape_;
  std::uint64_t id_;
  std::shared_ptr<Assembler> assembler_;
  AddressRange range_;
  Address body_end_ = 0;
  LandingPads pads_;
};

// Calls `link` with a SIGTRAP after every instruction.
std::uint64_t run_chain_stepping(const Link* link);

}  // namespace stillpoint::testing
