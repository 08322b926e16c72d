// The machine code that touches Stillpoint: frames, polls, allocation and the ways in and out of C.
//
// Compiled code keeps its Mutator in r15 and every value in a slot of its frame. It uses no other
// callee-saved register but the frame pointer.
#pragma once

#include <xbyak/xbyak.h>
#include <stillpoint/code_map.hpp>

#include <deque>

#include "function.hpp"
#include "platform.hpp"
#include "runtime.hpp"

namespace pebble {

class Assembler : protected Xbyak::CodeGenerator {
 public:
  // Makes the code executable, and registers it.
  void publish(stillpoint::CodeVisibility visibility);

  Enter enter() const { return reinterpret_cast<Enter>(const_cast<std::uint8_t*>(getCode())); }
  const std::deque<Function>& functions() const { return functions_; }

 protected:
  static constexpr int kMaxSlots = 1024;

  explicit Assembler(std::size_t capacity);

  stillpoint::Address here() const { return stillpoint::address_of(getCurr()); }
  Xbyak::Address slot(int index) const { return qword[rbp - 8 * (index + 1)]; }

  Function& new_function(const std::string& name);
  void emit_prologue(Function& function);
  void emit_epilogue(int slot_count);
  void emit_poll();
  // The result is in rax. Slots survive; registers do not.
  void emit_allocate_pair();

  template <typename Result, typename... Parameters>
  void emit_call_to_c(Result (*function)(Parameters...)) {
    mov(rax, reinterpret_cast<stillpoint::Address>(function));
    call(call_to_c_);
  }

 private:
  // A function or trampoline, until it is registered.
  struct Piece {
    Function* function;
    stillpoint::CodeKind kind;
    stillpoint::AddressRange range;
    stillpoint::FrameRules rules;
  };

  stillpoint::FrameRules& begin_piece(Function& function, stillpoint::CodeKind kind);
  std::size_t offset() const { return here() - pieces_.back().range.begin; }
  void emit_return();

  void emit_enter();
  void emit_call_to_c_trampoline();

  std::deque<Function> functions_;
  std::deque<Piece> pieces_;
  std::vector<stillpoint::AddressRange> critical_;
  Xbyak::Label call_to_c_;
  std::size_t frame_size_at_ = 0;
};

}  // namespace pebble
