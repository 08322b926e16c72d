#include "unwind/generated_code.hpp"

#include <xbyak/xbyak.h>

#include "cpu/unwinding.hpp"

namespace stillpoint::testing {
namespace {

#ifdef XBYAK64
using Register = Xbyak::Reg64;
constexpr int kMachineNumbers[] = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr unsigned kMarkable[] = {cpu::kRbx, cpu::kR12, cpu::kR13, cpu::kR14, cpu::kR15};
#else
using Register = Xbyak::Reg32;
constexpr int kMachineNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
constexpr unsigned kMarkable[] = {cpu::kEbx, cpu::kEsi, cpu::kEdi};
#endif

constexpr unsigned kWord = sizeof(Address);
constexpr bool kPassesOnStack = kWord == 4;

Register machine_register(unsigned dwarf_number) { return Register(kMachineNumbers[dwarf_number]); }

}  // namespace

const Platform kThisPlatform;

const std::vector<unsigned>& markable_registers() {
  static const std::vector<unsigned> all(std::begin(kMarkable), std::end(kMarkable));
  return all;
}

class Function::Assembler : public Xbyak::CodeGenerator {
 public:
  explicit Assembler(Function& function)
      : shape_(function.shape_),
        saved_(markable_registers().begin(), markable_registers().begin() + shape_.saved) {
    const unsigned pushed = kWord + kWord * (shape_.frame_pointer + (moves() ? 0 : shape_.saved));
    frame_bytes_ =
        align_up(pushed + kSaveArea + kWord * shape_.saved + shape_.local_bytes, 16) - pushed;
    if (!shape_.transition && !moves()) frame_bytes_ -= align_down(sizeof(Transition), 16);
    // The tables of Windows cannot describe a save that is far below the frame pointer.
    const bool saves_high = cpu::kLinkageBytes != 0 && shape_.visibility.exceptions;
    save_area_ = saves_high ? frame_bytes_ - kWord * shape_.saved : kSaveArea;
    pushed_below_fp_ = pushed - 2 * kWord;

    prologue();
    for (const unsigned number : saved_) mov(machine_register(number), function.mark(number));
    body();
    function.body_end_ = address_of(getCurr());
    epilogue();

    if (shape_.catches) function.pads_.handler = address_of(getCurr());
    mov(eax, kCaught);
    epilogue();

    if (shape_.cleans_up) function.pads_.clean_up = address_of(getCurr());
    mov(machine_register(cpu::kSecondArgument), address_of(&function));
    pass_argument(0, machine_register(cpu::kFirstArgument));
    pass_argument(1, machine_register(cpu::kSecondArgument));
    mov(a_, reinterpret_cast<Address>(&log_clean_up));
    call(a_);
    ud2();
  }

  FrameRules rules;

 private:
  using Address = stillpoint::Address;
  static constexpr unsigned kRecord =
      kPassesOnStack ? 16 : cpu::kLinkageBytes;  // From the stack pointer.
  static constexpr unsigned kSaveArea = kRecord + sizeof(Transition);

  bool moves() const { return shape_.saves_by_moving; }

  void pass_argument(unsigned index, const Register& value) {
    if (kPassesOnStack) mov(ptr[sp_ + kWord * index], value);
  }

  void prologue() {
    if (kPassesOnStack) mov(link_, ptr[sp_ + kWord]);
    if (shape_.frame_pointer) {
      push(fp_);
      rules.pushed(getSize(), cpu::kFramePointer);
      mov(fp_, sp_);
      rules.frame_pointer_set(getSize());
    }
    for (unsigned i = 0; !moves() && i < saved_.size(); ++i) {
      push(machine_register(saved_[i]));
      rules.pushed(getSize(), saved_[i]);
    }
    sub(sp_, frame_bytes_);
    rules.stack_grew(getSize(), frame_bytes_);
    for (unsigned i = 0; moves() && i < saved_.size(); ++i) {
      mov(ptr[sp_ + save_area_ + kWord * i], machine_register(saved_[i]));
      rules.saved(getSize(), saved_[i], save_area_ + kWord * i);
    }
    push_record(TransitionKind::kTrampoline);
  }

  void epilogue() {
    for (const unsigned number : saved_) add(a_, machine_register(number));
    xor_(edx, edx);  // The upper half of a result in two registers.
    rules.epilogue_begins();
    for (unsigned i = 0; moves() && i < saved_.size(); ++i) {
      mov(machine_register(saved_[i]), ptr[sp_ + save_area_ + kWord * i]);
      rules.restored(getSize(), saved_[i]);
    }
    if (shape_.frame_pointer) {
      lea(sp_, ptr[fp_ - pushed_below_fp_]);
      rules.stack_reset(-static_cast<std::ptrdiff_t>(pushed_below_fp_));
    } else {
      add(sp_, frame_bytes_);
      rules.stack_shrank(getSize(), frame_bytes_);
    }
    for (std::size_t i = moves() ? 0 : saved_.size(); i-- > 0;) {
      pop(machine_register(saved_[i]));
      rules.popped(getSize(), saved_[i]);
    }
    if (shape_.frame_pointer) {
      pop(fp_);
      rules.popped(getSize(), cpu::kFramePointer);
    }
    ret();
    rules.epilogue_ended(getSize());
  }

  void body() {
    Xbyak::Label again;
    switch (shape_.deed) {
      case Deed::kSpin:
        L(again);
        cmp(word_[link_], 0);
        je(again);
        [[fallthrough]];
      case Deed::kCallNext:
        push_record(TransitionKind::kManagedToNative);
        add(link_, sizeof(Link));
        pass_argument(0, link_);
        call(ptr[link_ - sizeof(Link)]);
        L(returned_);
        if (shape_.transition) pop_record();
        return;
      case Deed::kLoadThroughNext:
        mov(a_, ptr[link_]);
        return mov(a_, ptr[a_]);
      case Deed::kDivideByZero:
        xor_(ecx, ecx);
        return div(c_);
      case Deed::kIllegalInstruction:
        return ud2();
      case Deed::kRecurse:
        return call(getCode());
    }
  }

  Xbyak::Address record_register(unsigned number) const {
    return ptr[sp_ + kRecord + offsetof(Transition, registers) + kWord * number];
  }

  void copy_callee_saved(bool to_record) {
    for (const unsigned number : cpu::kPreserved) {
      const Xbyak::Address cell = record_register(number);
      if (number < cpu::kInstructionPointer) {
        to_record ? mov(cell, machine_register(number)) : mov(machine_register(number), cell);
      } else if (!cpu::is_upper_half(number)) {
        const Xbyak::Xmm vector(cpu::kColumns[number] - cpu::kInstructionPointer - 1);
        to_record ? movups(cell, vector) : movups(vector, cell);
      }
    }
  }

  // A trampoline describes its caller, so it may have no frame pointer and save nothing.
  void push_record(TransitionKind kind) {
    if (shape_.transition != kind) return;
    const bool is_own = kind == TransitionKind::kManagedToNative;
    copy_callee_saved(true);
    is_own ? mov(a_, returned_) : mov(a_, ptr[sp_ + frame_bytes_]);
    mov(record_register(cpu::kInstructionPointer), a_);
    lea(a_, ptr[sp_ + (is_own ? 0 : frame_bytes_ + kWord)]);
    mov(record_register(cpu::kStackPointer), a_);
    mov(ptr[sp_ + kRecord + offsetof(Transition, holder)], sp_);
    mov(word_[sp_ + kRecord + offsetof(Transition, kind)], static_cast<Address>(kind));
    mov(d_, address_of(Thread::attach()->transition_slot()));
    mov(a_, ptr[d_]);
    mov(ptr[sp_ + kRecord + offsetof(Transition, previous)], a_);
    lea(a_, ptr[sp_ + kRecord]);
    mov(ptr[d_], a_);
  }

  void pop_record() {
    copy_callee_saved(false);
    mov(d_, address_of(Thread::attach()->transition_slot()));
    mov(c_, ptr[sp_ + kRecord + offsetof(Transition, previous)]);
    mov(ptr[d_], c_);
  }

  const Shape& shape_;
  std::vector<unsigned> saved_;
  const Register a_{Register::EAX};
  const Register c_{Register::ECX};
  const Register d_{Register::EDX};
  const Register sp_{Register::ESP};
  const Register fp_{Register::EBP};
  const Register link_ = kPassesOnStack ? c_ : machine_register(cpu::kFirstArgument);
  const Xbyak::AddressFrame word_{8 * kWord};
  unsigned frame_bytes_;
  unsigned save_area_;
  unsigned pushed_below_fp_;
  Xbyak::Label returned_;
};

const FrameRules& Function::assemble() {
  assembler_ = std::make_shared<Assembler>(*this);
  range_ = AddressRange::of(assembler_->getCode(), assembler_->getSize());
  return assembler_->rules;
}

}  // namespace stillpoint::testing

// In stepping.S.
extern "C" std::uint64_t stillpoint_test_call_stepping(const stillpoint::testing::Link*);

std::uint64_t stillpoint::testing::run_chain_stepping(const Link* link) {
  return stillpoint_test_call_stepping(link);
}
