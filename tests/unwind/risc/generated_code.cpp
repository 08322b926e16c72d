// Generated functions for the CPUs of src/cpu/risc.
//
// A frame has two parts. The head holds the saved registers. Below it come the locals, a word to
// move floating-point registers through, the transition record and the linkage area.
#include "unwind/generated_code.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "machine.hpp"

namespace stillpoint::testing {

using namespace machine;

const Platform kThisPlatform = kPlatform;

const std::vector<unsigned>& markable_registers() {
  static const std::vector<unsigned> all(std::begin(kMarkable), std::end(kMarkable));
  return all;
}

class Function::Assembler {
 public:
  explicit Assembler(Function& function)
      : shape_(function.shape_),
        saved_(kMarkable, kMarkable + shape_.saved),
        temporary_(kRecord + (shape_.transition ? sizeof(Transition) : 0)),
        rest_bytes_(align_up(temporary_ + 8 + shape_.local_bytes, 16)),
        capacity_(4096 + shape_.local_bytes / 64),
        begin_(static_cast<Word*>(mmap(nullptr, capacity_, PROT_READ | PROT_WRITE | PROT_EXEC,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        next_(begin_) {
    prologue();
    for (const unsigned number : saved_) mark(number, function.mark(number));
    body();
    function.body_end_ = address_of(next_);
    epilogue();

    if (shape_.catches) function.pads_.handler = address_of(next_) + kPlatform.code_tag;
    constant(kResult, kCaught);
    epilogue();

    if (shape_.cleans_up) function.pads_.clean_up = address_of(next_) + kPlatform.code_tag;
    constant(cpu::kSecondArgument, address_of(&function));
    constant(kScratch, reinterpret_cast<Address>(&log_clean_up));
    emit(kCall);
    emit(kIllegal);
    function.range_ = {address_of(begin_), address_of(next_)};
    __builtin___clear_cache(reinterpret_cast<char*>(begin_), reinterpret_cast<char*>(next_));
  }
  ~Assembler() { munmap(begin_, capacity_); }

  FrameRules rules;

 private:
  static constexpr unsigned kSp = cpu::kStackPointer;
  static constexpr unsigned kFp = cpu::kFramePointer;
  static constexpr unsigned kArgument = cpu::kFirstArgument;
  static constexpr int kRecord = cpu::kLinkageBytes;
  static constexpr int kHeadBytes = 64;
  static constexpr unsigned kDigitBits = 11;
  static constexpr unsigned kLargestStep = (1 << kDigitBits) - 16;

  // Returns the offset at which it ends.
  std::size_t emit(const Code& code) {
    next_ = std::ranges::copy(code, next_).out;
    return address_of(next_) - address_of(begin_);
  }

  // Always of the same length.
  void constant(unsigned to, std::uint64_t value) {
    emit(set(to, static_cast<int>(value >> 4 * kDigitBits)));
    for (unsigned digit = 4; digit-- > 0;) {
      emit(shift_left(to, kDigitBits));
      emit(add_immediate(to, to,
                         static_cast<int>((value >> digit * kDigitBits) % (1 << kDigitBits))));
    }
  }

  void mark(unsigned number, Address value) {
    constant(kScratch, value);
    emit(store(kScratch, kSp, temporary_));
    emit(load(number, kSp, temporary_));
  }

  // Compilers differ in where the link register goes and the frame pointer points.
  void for_each_saved(auto visit) const {
    const bool is_low = shape_.saves_by_moving;
    visit(cpu::kLinkRegister,
          cpu::kLinkageBytes != 0 ? kHeadBytes + 16 : (is_low ? 0 : kHeadBytes - 8));
    int offset = 0;
    if (shape_.frame_pointer) visit(kFp, offset += 8);
    for (const unsigned number : saved_) visit(number, offset += 8);
  }
  int frame_pointer_offset() const { return shape_.saves_by_moving ? 0 : kHeadBytes; }

  void move_stack(unsigned bytes, bool grows) {
    for (unsigned step = 0; bytes != 0; bytes -= step) {
      step = std::min(bytes, kLargestStep);
      const std::size_t at = emit(add_immediate(kSp, kSp, static_cast<int>(grows ? -step : step)));
      grows ? rules.stack_grew(at, step) : rules.stack_shrank(at, step);
    }
  }

  void prologue() {
    move_stack(kHeadBytes, true);
    for_each_saved([&](unsigned number, int offset) {
      rules.saved(emit(store(number, kSp, offset)), number, offset);
    });
    if (shape_.frame_pointer) {
      const int offset = frame_pointer_offset();
      rules.frame_pointer_set(emit(add_immediate(kFp, kSp, offset)), kFp, offset);
    }
    move_stack(rest_bytes_, true);
    if (shape_.transition == TransitionKind::kTrampoline) push_record();
  }

  void epilogue() {
    for (const unsigned number : saved_) {
      emit(store(number, kSp, temporary_));
      emit(load(kScratch, kSp, temporary_));
      emit(add(kResult, kScratch));
    }
    rules.epilogue_begins();
    if (shape_.frame_pointer) {
      emit(add_immediate(kSp, kFp, -frame_pointer_offset()));
      rules.stack_reset(-frame_pointer_offset());
    } else {
      move_stack(rest_bytes_, false);
    }
    for_each_saved([&](unsigned number, int offset) {
      rules.restored(emit(load(number, kSp, offset)), number);
    });
    move_stack(kHeadBytes, false);
    rules.epilogue_ended(emit(kReturn));
  }

  void body() {
    switch (shape_.deed) {
      case Deed::kSpin:
        emit(load(kScratch, kArgument, 0));
        emit(skip_back_if_zero(kScratch));
        [[fallthrough]];
      case Deed::kCallNext:
        return call_next();
      case Deed::kLoadThroughNext:
        emit(load(kScratch, kArgument, 0));
        emit(load(kResult, kScratch, 0));
        return;
      case Deed::kDivideByZero:
        emit(kDivideByZero);
        return;
      case Deed::kIllegalInstruction:
        emit(kIllegal);
        return;
      case Deed::kRecurse:
        constant(kScratch, address_of(begin_) + kPlatform.code_tag);
        emit(kCall);
    }
  }

  void call_next() {
    Word* return_address_at = nullptr;
    if (shape_.transition == TransitionKind::kManagedToNative) return_address_at = push_record();
    emit(load(kScratch, kArgument, 0));
    emit(add_immediate(kArgument, kArgument, sizeof(Link)));
    emit(kCall);
    if (return_address_at != nullptr) {
      Word* const returned = std::exchange(next_, return_address_at);
      constant(kScratch, address_of(returned));
      next_ = returned;
    }
    if (shape_.transition) pop_record();
  }

  static int record_register(unsigned number) {
    return static_cast<int>(kRecord + offsetof(Transition, registers) + sizeof(Address) * number);
  }

  // A trampoline describes its caller, so it may have no frame pointer and save nothing. Otherwise
  // the result is where the return address is still to be filled in.
  Word* push_record() {
    const bool is_own = shape_.transition == TransitionKind::kManagedToNative;
    for (const unsigned number : cpu::kPreserved) {
      if (!cpu::is_upper_half(number)) emit(store(number, kSp, record_register(number)));
    }
    Word* const return_address_at = next_;
    if (is_own) constant(kScratch, 0);
    emit(store(is_own ? kScratch : cpu::kLinkRegister, kSp,
               record_register(cpu::kInstructionPointer)));
    emit(add_immediate(kScratch, kSp, is_own ? 0 : static_cast<int>(rest_bytes_ + kHeadBytes)));
    emit(store(kScratch, kSp, record_register(kSp)));
    emit(set(kScratch, static_cast<int>(is_own ? TransitionKind::kManagedToNative
                                               : TransitionKind::kTrampoline)));
    emit(store(kScratch, kSp, kRecord + offsetof(Transition, kind)));
    constant(kSpare, address_of(Thread::attach()->transition_slot()));
    emit(load(kScratch, kSpare, 0));
    emit(store(kScratch, kSp, kRecord + offsetof(Transition, previous)));
    emit(add_immediate(kScratch, kSp, kRecord));
    emit(store(kScratch, kSp, kRecord + offsetof(Transition, holder)));
    emit(store(kScratch, kSpare, 0));
    return return_address_at;
  }

  void pop_record() {
    for (const unsigned number : cpu::kPreserved) {
      if (!cpu::is_upper_half(number)) emit(load(number, kSp, record_register(number)));
    }
    constant(kSpare, address_of(Thread::attach()->transition_slot()));
    emit(load(kScratch, kSp, kRecord + offsetof(Transition, previous)));
    emit(store(kScratch, kSpare, 0));
  }

  const Shape& shape_;
  const std::vector<unsigned> saved_;
  const int temporary_;
  const unsigned rest_bytes_;
  const std::size_t capacity_;
  Word* const begin_;
  Word* next_;
};

const FrameRules& Function::assemble() {
  assembler_ = std::make_shared<Assembler>(*this);
  return assembler_->rules;
}

}  // namespace stillpoint::testing
