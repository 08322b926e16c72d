// Tells the unwinder what generated code does to the stack, with no DWARF to learn.
//
// Call one method after each instruction that moves the stack pointer or saves a register. Its
// first argument is the offset, from the start of the code, at which that instruction ends.
//
//   emit("push rbp");      rules.pushed(size(), cpu::kRbp);
//   emit("mov rbp, rsp");  rules.frame_pointer_set(size());
//   emit("push rbx");      rules.pushed(size(), cpu::kRbx);
//
// The builder remembers its first mistake, and register_code() then refuses the rules.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace stillpoint {

class STILLPOINT_API FrameRules {
 public:
  FrameRules();  // As at the first instruction of a function that was called.
  ~FrameRules();
  FrameRules(const FrameRules&) = delete;
  FrameRules& operator=(const FrameRules&) = delete;

  // Registers go by their DWARF numbers. Only the first save of a callee-saved one is recorded.
  void pushed(std::size_t at, unsigned which);
  void popped(std::size_t at, unsigned which);
  void saved(std::size_t at, unsigned which, std::ptrdiff_t offset_from_sp);
  void restored(std::size_t at, unsigned which);

  void stack_grew(std::size_t at, std::size_t bytes);
  void stack_shrank(std::size_t at, std::size_t bytes);

  // `which` now equals the stack pointer plus `offset`. Until it is popped or restored, the stack
  // pointer may move without a word to the builder.
  void frame_pointer_set(std::size_t at, unsigned which = cpu::kFramePointer,
                         std::ptrdiff_t offset = 0);
  // The stack pointer was set to the frame pointer plus `offset`.
  void stack_reset(std::ptrdiff_t offset = 0);

  // Around an epilogue that more code follows: what held at its start holds again at its end.
  void epilogue_begins();
  void epilogue_ended(std::size_t at);

  // From here on the code has no caller, so that a walk ends: a fiber's first function, say.
  void outermost(std::size_t at);

  // What was wrong, or null.
  const char* error() const { return error_; }
  // The offset in the latest call.
  std::size_t extent() const { return extent_; }
  // The DWARF call frame instructions so far.
  std::span<const std::uint8_t> instructions() const { return {bytes_, size_}; }

 private:
  // Depths are in bytes below the canonical frame address.
  struct State {
    std::ptrdiff_t sp_depth;
    std::ptrdiff_t base_depth;
    unsigned base;
    std::ptrdiff_t saved_depth[cpu::kRegisterCount];  // Zero if not saved.
  };

  bool require(bool condition, const char* mistake);
  bool move_to(std::size_t at, unsigned which = cpu::kFramePointer);
  void move_stack(std::size_t at, std::size_t grown, std::size_t shrunk);
  void define_base(unsigned base, std::ptrdiff_t depth);
  void emit(auto write);

  State now_;
  State before_epilogue_;
  bool in_epilogue_ = false;
  const char* error_ = nullptr;
  std::size_t extent_ = 0;
  std::size_t emitted_extent_ = 0;
  std::uint8_t* bytes_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace stillpoint
