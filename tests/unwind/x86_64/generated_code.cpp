#include "unwind/generated_code.hpp"

#include <xbyak/xbyak.h>

namespace stillpoint::testing {
namespace {

Xbyak::Reg64 machine_register(unsigned dwarf_number) {
  using Xbyak::Operand;
  if (dwarf_number == cpu::kRbp) return Xbyak::Reg64(Operand::RBP);
  return Xbyak::Reg64(dwarf_number == cpu::kRbx ? Operand::RBX : static_cast<int>(dwarf_number));
}

}  // namespace

const Platform kThisPlatform;

const std::vector<unsigned>& markable_registers() {
  static const std::vector<unsigned> all = {cpu::kRbx, cpu::kR12, cpu::kR13, cpu::kR14, cpu::kR15};
  return all;
}

class Function::Assembler : public Xbyak::CodeGenerator {
 public:
  explicit Assembler(Function& function)
      : shape_(function.shape_),
        saved_(markable_registers().begin(), markable_registers().begin() + shape_.saved) {
    const unsigned pushed = 8 + 8 * (shape_.frame_pointer + (moves() ? 0 : shape_.saved));
    frame_bytes_ =
        align_up(pushed + kSaveArea + 8 * shape_.saved + shape_.local_bytes, 16) - pushed;
    if (!shape_.transition && !moves()) frame_bytes_ -= align_down(kSaveArea, 16);
    pushed_below_fp_ = pushed - 16;

    prologue();
    for (const unsigned number : saved_) mov(machine_register(number), function.mark(number));
    body();
    function.body_end_ = address_of(getCurr());
    epilogue();

    if (shape_.catches) function.pads_.handler = address_of(getCurr());
    mov(eax, kCaught);
    epilogue();

    if (shape_.cleans_up) function.pads_.clean_up = address_of(getCurr());
    mov(rsi, address_of(&function));
    mov(rax, reinterpret_cast<Address>(&log_clean_up));
    call(rax);
    ud2();
  }

  FrameRules rules;

 private:
  using Address = stillpoint::Address;
  static constexpr unsigned kSaveArea = sizeof(Transition);  // The record is at the stack pointer.

  bool moves() const { return shape_.saves_by_moving; }

  void prologue() {
    if (shape_.frame_pointer) {
      push(rbp);
      rules.pushed(getSize(), cpu::kRbp);
      mov(rbp, rsp);
      rules.frame_pointer_set(getSize());
    }
    for (unsigned i = 0; !moves() && i < saved_.size(); ++i) {
      push(machine_register(saved_[i]));
      rules.pushed(getSize(), saved_[i]);
    }
    sub(rsp, frame_bytes_);
    rules.stack_grew(getSize(), frame_bytes_);
    for (unsigned i = 0; moves() && i < saved_.size(); ++i) {
      mov(ptr[rsp + kSaveArea + 8 * i], machine_register(saved_[i]));
      rules.saved(getSize(), saved_[i], kSaveArea + 8 * i);
    }
    push_record(TransitionKind::kTrampoline);
  }

  void epilogue() {
    for (const unsigned number : saved_) add(rax, machine_register(number));
    rules.epilogue_begins();
    for (unsigned i = 0; moves() && i < saved_.size(); ++i) {
      mov(machine_register(saved_[i]), ptr[rsp + kSaveArea + 8 * i]);
      rules.restored(getSize(), saved_[i]);
    }
    if (shape_.frame_pointer) {
      lea(rsp, ptr[rbp - pushed_below_fp_]);
      rules.stack_reset(-static_cast<std::ptrdiff_t>(pushed_below_fp_));
    } else {
      add(rsp, frame_bytes_);
      rules.stack_shrank(getSize(), frame_bytes_);
    }
    for (std::size_t i = moves() ? 0 : saved_.size(); i-- > 0;) {
      pop(machine_register(saved_[i]));
      rules.popped(getSize(), saved_[i]);
    }
    if (shape_.frame_pointer) {
      pop(rbp);
      rules.popped(getSize(), cpu::kRbp);
    }
    ret();
    rules.epilogue_ended(getSize());
  }

  void body() {
    Xbyak::Label again;
    switch (shape_.deed) {
      case Deed::kSpin:
        L(again);
        cmp(qword[rdi], 0);
        je(again);
        [[fallthrough]];
      case Deed::kCallNext:
        push_record(TransitionKind::kManagedToNative);
        add(rdi, sizeof(Link));
        call(ptr[rdi - sizeof(Link)]);
        L(returned_);
        if (shape_.transition) pop_record();
        return;
      case Deed::kLoadThroughNext:
        mov(rax, ptr[rdi]);
        return mov(rax, ptr[rax]);
      case Deed::kDivideByZero:
        xor_(ecx, ecx);
        return div(rcx);
      case Deed::kIllegalInstruction:
        return ud2();
      case Deed::kRecurse:
        return call(getCode());
    }
  }

  Xbyak::Address record_register(unsigned number) const {
    return ptr[rsp + offsetof(Transition, registers) + 8 * number];
  }

  void for_each_callee_saved(auto visit) {
    visit(cpu::kRbp);
    for (const unsigned number : markable_registers()) visit(number);
  }

  // A trampoline describes its caller, so it may have no frame pointer and save nothing.
  void push_record(TransitionKind kind) {
    if (shape_.transition != kind) return;
    const bool is_own = kind == TransitionKind::kManagedToNative;
    for_each_callee_saved([&](unsigned n) { mov(record_register(n), machine_register(n)); });
    is_own ? lea(rax, ptr[rip + returned_]) : mov(rax, ptr[rsp + frame_bytes_]);
    mov(record_register(cpu::kRip), rax);
    lea(rax, ptr[rsp + (is_own ? 0 : frame_bytes_ + 8)]);
    mov(record_register(cpu::kRsp), rax);
    mov(ptr[rsp + offsetof(Transition, holder)], rsp);
    mov(qword[rsp + offsetof(Transition, kind)], static_cast<Address>(kind));
    mov(rcx, address_of(Thread::attach()->transition_slot()));
    mov(rax, ptr[rcx]);
    mov(ptr[rsp + offsetof(Transition, previous)], rax);
    mov(ptr[rcx], rsp);
  }

  void pop_record() {
    for_each_callee_saved([&](unsigned n) { mov(machine_register(n), record_register(n)); });
    mov(rcx, address_of(Thread::attach()->transition_slot()));
    mov(rdx, ptr[rsp + offsetof(Transition, previous)]);
    mov(ptr[rcx], rdx);
  }

  const Shape& shape_;
  std::vector<unsigned> saved_;
  unsigned frame_bytes_;
  unsigned pushed_below_fp_;
  Xbyak::Label returned_;
};

const FrameRules& Function::assemble() {
  assembler_ = std::make_shared<Assembler>(*this);
  range_ = AddressRange::of(assembler_->getCode(), assembler_->getSize());
  return assembler_->rules;
}

}  // namespace stillpoint::testing

// The trap flag is set for the length of a call.
asm(R"(
        .pushsection .text
        .globl stillpoint_test_call_stepping
        .type stillpoint_test_call_stepping, @function
stillpoint_test_call_stepping:
        .cfi_startproc
        pushfq
        .cfi_adjust_cfa_offset 8
        pushfq
        .cfi_adjust_cfa_offset 8
        orq $0x100, (%rsp)
        add $8, %rdi
        popfq
        .cfi_adjust_cfa_offset -8
        call *-8(%rdi)
        popfq
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc
        .popsection
)");

extern "C" std::uint64_t stillpoint_test_call_stepping(const stillpoint::testing::Link*);

std::uint64_t stillpoint::testing::run_chain_stepping(const Link* link) {
  return stillpoint_test_call_stepping(link);
}
