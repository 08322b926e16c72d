#include "assembler.hpp"

#include <stdexcept>

namespace pebble {
namespace {

using namespace stillpoint;
using platform::kArguments;

// What the C functions that Pebble calls may need, a collection included.
constexpr int kNativeStackBytes = 48 << 10;

}  // namespace

Assembler::Assembler(std::size_t capacity) : CodeGenerator(capacity, Xbyak::DontSetProtectRWE) {
  setDefaultJmpNEAR(true);
  emit_enter();
  emit_call_to_c_trampoline();
}

void Assembler::publish(CodeVisibility visibility) {
  setProtectModeRE();
  for (Piece& piece : pieces_) {
    const CodeStatus status = register_code({.range = piece.range,
                                             .name = piece.function->name,
                                             .kind = piece.kind,
                                             .rules = &piece.rules,
                                             .user_data = piece.function,
                                             .visibility = visibility});
    if (status != CodeStatus::kOk) throw std::runtime_error(describe(status));
  }
  for (const AddressRange range : critical_) {
    if (!add_critical_code(range)) throw std::bad_alloc();
  }
}

Function& Assembler::new_function(const std::string& name) {
  functions_.emplace_back().name = name;
  return functions_.back();
}

FrameRules& Assembler::begin_piece(Function& function, CodeKind kind) {
  Piece& piece = pieces_.emplace_back();
  piece.function = &function;
  piece.kind = kind;
  piece.range.begin = here();
  return piece.rules;
}

void Assembler::emit_return() {
  ret();
  pieces_.back().range.end = here();
}

void Assembler::emit_prologue(Function& function) {
  FrameRules& rules = begin_piece(function, CodeKind::kManaged);
  push(rbp);
  rules.pushed(offset(), cpu::kRbp);
  mov(rbp, rsp);
  rules.frame_pointer_set(offset());

  sub(rsp, 8 * kMaxSlots);  // The epilogue fills in the real size.
  frame_size_at_ = getSize() - sizeof(std::uint32_t);
  // An overflow happens here, where it can be caught, and never in C.
  test(dword[rsp - kNativeStackBytes], eax);
}

void Assembler::emit_epilogue(int slot_count) {
  rewrite(frame_size_at_, align_up(8 * slot_count, 16), sizeof(std::uint32_t));
  FrameRules& rules = pieces_.back().rules;
  leave();
  rules.stack_reset();
  rules.popped(offset(), cpu::kRbp);
  emit_return();
}

void Assembler::emit_poll() {
  Xbyak::Label done;
  mov(rax, ptr[r15 + offsetof(Mutator, poll_word)]);
  cmp(dword[rax], static_cast<std::uint32_t>(ThreadState::kRequested));
  jne(done);
  emit_call_to_c(builtin::poll);
  L(done);
}

// The sequence of <stillpoint/gc_cursor.h>. As a critical region, no stop lands between reading
// the cursor and advancing it. A runtime with object headers would write one inside it too.
void Assembler::emit_allocate_pair() {
  Xbyak::Label refill;
  Xbyak::Label done;
  mov(rcx, ptr[r15 + offsetof(Mutator, pair_cursor)]);
  const stillpoint::Address begin = here();
  mov(rax, ptr[rcx + offsetof(stillpoint_gc_cursor, next)]);
  cmp(rax, ptr[rcx + offsetof(stillpoint_gc_cursor, end)]);
  je(refill);
  mov(rdx, ptr[r15 + offsetof(Mutator, pair_bytes)]);
  add(rdx, rax);
  mov(ptr[rcx + offsetof(stillpoint_gc_cursor, next)], rdx);
  critical_.push_back({begin, here()});
  jmp(done);
  L(refill);
  emit_call_to_c(builtin::allocate_pair);
  L(done);
}

// See Enter for the arguments. It catches every exception, so none ever crosses a frame of C.
void Assembler::emit_enter() {
  Function& function = new_function("enter Pebble");
  FrameRules& rules = begin_piece(function, CodeKind::kTrampoline);
  push(r15);
  rules.pushed(offset(), cpu::kR15);
  push(kArguments[2]);
  rules.stack_grew(offset(), 8);
  sub(rsp, 8);
  rules.stack_grew(offset(), 8);
  mov(r15, kArguments[3]);

  Xbyak::Label done;
  const stillpoint::Address begin = here();
  call(ptr[kArguments[2] + offsetof(Entry, code)]);
  const AddressRange body{begin, here()};
  jmp(done);
  function.clauses.push_back({body, here(), true});
  mov(rax, ptr[rsp + 8]);
  mov(ptr[rax + offsetof(Entry, thrown)], kArguments[0]);

  L(done);
  add(rsp, 16);
  rules.stack_shrank(offset(), 16);
  pop(r15);
  rules.popped(offset(), cpu::kR15);
  emit_return();
}

// Calls rax under a transition record, so that a walk gets back here even from C with no tables.
void Assembler::emit_call_to_c_trampoline() {
  constexpr int kFrameBytes = platform::kCalleeBytes + align_up(sizeof(Transition), 16) + 8;
  const Xbyak::RegExp record = rsp + platform::kCalleeBytes;
  const auto saved = [&](unsigned number) {
    return ptr[record + offsetof(Transition, registers) + 8 * number];
  };
  FrameRules& rules = begin_piece(new_function("call C"), CodeKind::kTrampoline);
  L(call_to_c_);
  sub(rsp, kFrameBytes);
  rules.stack_grew(offset(), kFrameBytes);

  Xbyak::Label returned;
  lea(r10, ptr[rip + returned]);
  mov(saved(cpu::kRip), r10);
  mov(saved(cpu::kRsp), rsp);
  for (const auto& [number, source] : platform::preserved_registers()) {
    source.isXMM() ? movups(saved(number), Xbyak::Xmm(source.getIdx()))
                   : mov(saved(number), source);
  }
  mov(ptr[record + offsetof(Transition, holder)], rsp);
  mov(qword[record + offsetof(Transition, kind)],
      static_cast<int>(TransitionKind::kManagedToNative));
  mov(r10, ptr[r15 + offsetof(Mutator, transition_slot)]);
  mov(r11, ptr[r10]);
  mov(ptr[record + offsetof(Transition, previous)], r11);
  lea(r11, ptr[record]);
  mov(ptr[r10], r11);

  call(rax);
  L(returned);

  // This collector moves nothing, so the registers need not be reloaded from the record.
  mov(r10, ptr[r15 + offsetof(Mutator, transition_slot)]);
  mov(r11, ptr[record + offsetof(Transition, previous)]);
  mov(ptr[r10], r11);
  add(rsp, kFrameBytes);
  rules.stack_shrank(offset(), kFrameBytes);
  emit_return();
}

}  // namespace pebble
