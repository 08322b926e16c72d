#include "compiler.hpp"

#include <algorithm>
#include <cstring>

namespace pebble {
namespace {

using namespace Xbyak::util;
using platform::kArguments;

constexpr std::size_t kAny = SIZE_MAX;
constexpr std::size_t kMostBytesPerForm = 192;

std::size_t count_forms(const std::vector<Form>& forms) {
  std::size_t count = forms.size();
  for (const Form& form : forms) count += count_forms(form.items);
  return count;
}

const std::string& name_in(const Form& form) {
  if (form.kind != Form::kName) throw SourceError(form.line, "a name belongs here");
  return form.text;
}

// Whether the list `form` begins with `head`. If so, it must have a fitting number of operands.
bool is(const Form& form, std::string_view head, std::size_t least, std::size_t most) {
  if (form.items[0].text != head) return false;
  if (form.items.size() - 1 < least || form.items.size() - 1 > most) {
    throw SourceError(form.line, "wrong number of operands for " + form.items[0].text);
  }
  return true;
}

void resume_unwinding(Thrown* thrown) { stillpoint::continue_unwinding(thrown->header); }

}  // namespace

Compiler::Compiler(const std::vector<Form>& program)
    : Assembler(4096 + kMostBytesPerForm * count_forms(program)) {
  for (const Form& form : program) declare(form);
  find_function({.kind = Form::kName, .line = 1, .text = "main", .items = {}}, 0);
  for (const Form& form : program) define(form);
}

void Compiler::declare(const Form& form) {
  if (form.items.size() < 2 || form.items[0].text != "def" || form.items[1].items.empty()) {
    throw SourceError(form.line, "expected (def (NAME PARAMETER...) BODY...)");
  }
  const std::string& name = name_in(form.items[1].items[0]);
  Function*& function = definitions_[name].function;
  if (function != nullptr) throw SourceError(form.line, name + " is defined twice");
  function = &new_function(name);
  function->parameter_count = form.items[1].items.size() - 1;
  if (function->parameter_count > std::size(kArguments)) {
    throw SourceError(form.line, name + " has more than six parameters");
  }
}

void Compiler::define(const Form& form) {
  const Forms signature = form.items[1].items;
  Definition& definition = definitions_.at(signature[0].text);
  function_ = definition.function;
  slots_.clear();
  slot_count_ = 0;

  L(definition.entry);
  set_line(form);
  emit_prologue(*function_);
  for (std::size_t i = 1; i < signature.size(); ++i) {
    mov(slot(new_slot(form, name_in(signature[i]))), kArguments[i - 1]);
  }
  emit_poll();
  compile_sequence(Forms(form.items).subspan(2));
  emit_epilogue(slot_count_);
}

const Compiler::Definition& Compiler::find_function(const Form& name,
                                                    std::size_t argument_count) const {
  const auto found = definitions_.find(name_in(name));
  if (found == definitions_.end())
    throw SourceError(name.line, "there is no function " + name.text);
  if (found->second.function->parameter_count != argument_count) {
    throw SourceError(name.line, "wrong number of arguments for " + name.text);
  }
  return found->second;
}

int Compiler::new_slot(const Form& form, const std::string& name) {
  if (slots_.size() == kMaxSlots) throw SourceError(form.line, "over 1024 values are in use here");
  slots_.push_back(name);
  slot_count_ = std::max(slot_count_, static_cast<int>(slots_.size()));
  return static_cast<int>(slots_.size()) - 1;
}

int Compiler::find_variable(const Form& name) const {
  const auto found = std::find(slots_.rbegin(), slots_.rend(), name_in(name));
  if (found == slots_.rend()) throw SourceError(name.line, "there is no variable " + name.text);
  return static_cast<int>(slots_.rend() - found) - 1;
}

void Compiler::compile(const Form& form) {
  if (form.kind == Form::kInteger) return mov(rax, from_integer(form.integer));
  if (form.kind == Form::kString) return mov(rax, from_string(form.text));
  if (form.text == "nil" || (form.kind == Form::kList && form.items.empty())) return mov(eax, kNil);
  if (form.kind == Form::kName) return mov(rax, slot(find_variable(form)));

  name_in(form.items[0]);
  const Forms operands = Forms(form.items).subspan(1);
  if (is(form, "let", 2, 2)) {  // The variable lasts to the end of the enclosing form.
    compile(operands[1]);
    return mov(slot(new_slot(form, name_in(operands[0]))), rax);
  }
  const std::size_t slots_before = slots_.size();
  if (!compile_control(form, operands) && !compile_builtin(form, operands)) {
    compile_call(form, operands);
  }
  slots_.resize(slots_before);
}

// The variables that the forms make end with them.
void Compiler::compile_sequence(Forms forms) {
  const std::size_t slots_before = slots_.size();
  if (forms.empty()) mov(eax, kNil);
  for (const Form& form : forms) compile(form);
  slots_.resize(slots_before);
}

// Returns the first of a run of slots.
int Compiler::compile_into_slots(const Form& form, Forms operands) {
  const int first = static_cast<int>(slots_.size());
  for (const Form& operand : operands) {
    compile_sequence({&operand, 1});
    mov(slot(new_slot(form)), rax);
  }
  set_line(form);
  return first;
}

bool Compiler::compile_control(const Form& form, Forms operands) {
  Xbyak::Label other;
  Xbyak::Label done;
  if (is(form, "do", 0, kAny)) {
    compile_sequence(operands);
  } else if (is(form, "set", 2, 2)) {
    compile(operands[1]);
    mov(slot(find_variable(operands[0])), rax);
  } else if (is(form, "if", 2, 3)) {
    compile(operands[0]);
    test(rax, rax);
    jz(other);
    compile_sequence(operands.subspan(1, 1));
    jmp(done);
    L(other);
    compile_sequence(operands.subspan(2));
  } else if (is(form, "while", 1, kAny)) {
    L(other);
    compile(operands[0]);
    test(rax, rax);
    jz(done);
    compile_sequence(operands.subspan(1));
    emit_poll();
    jmp(other);
  } else if (is(form, "try", 2, kAny)) {
    compile_try(form, operands);
  } else if (is(form, "finally", 1, kAny)) {
    compile_finally(form, operands);
  } else {
    return false;
  }
  L(done);
  return true;
}

// (try BODY NAME HANDLER...). Entering it costs nothing: it is only a row in a table.
void Compiler::compile_try(const Form& form, Forms operands) {
  Xbyak::Label done;
  const stillpoint::Address begin = here();
  compile_sequence(operands.first(1));
  jmp(done);
  function_->clauses.push_back({{begin, here()}, here(), true});
  mov(rax, ptr[kArguments[0] + offsetof(Thrown, value)]);
  mov(slot(new_slot(form, name_in(operands[1]))), rax);
  compile_sequence(operands.subspan(2));
  L(done);
}

// (finally BODY CLEAN-UP...). The ordinary way out falls into the pad with no exception.
void Compiler::compile_finally(const Form& form, Forms operands) {
  Xbyak::Label done;
  const stillpoint::Address begin = here();
  const int result = compile_into_slots(form, operands.first(1));
  const int thrown = new_slot(form);
  xor_(kArguments[0], kArguments[0]);
  function_->clauses.push_back({{begin, here()}, here(), false});
  mov(slot(thrown), kArguments[0]);
  compile_sequence(operands.subspan(1));
  mov(kArguments[0], slot(thrown));
  test(kArguments[0], kArguments[0]);
  jz(done);
  emit_call_to_c(resume_unwinding);
  L(done);
  mov(rax, slot(result));
}

bool Compiler::compile_builtin(const Form& form, Forms operands) {
  const std::string& head = form.items[0].text;
  if (head.size() == 1 && std::strchr("+-*/%<=", head[0]) != nullptr && is(form, head, 2, 2)) {
    compile_arithmetic(head[0], compile_into_slots(form, operands));
  } else if (is(form, "pair", 2, 2)) {
    const int first = compile_into_slots(form, operands);
    emit_allocate_pair();
    for (const int field : {0, 1}) {
      mov(rcx, slot(first + field));
      mov(ptr[rax + field * sizeof(Value)], rcx);
    }
  } else if (is(form, "first", 1, 1) || is(form, "rest", 1, 1)) {
    compile(operands[0]);
    set_line(form);
    emit_trap_unless_clear(al, kTagMask);
    mov(rax, ptr[rax + (head == "rest" ? sizeof(Value) : 0)]);  // No test for nil: it faults.
  } else if (is(form, "throw", 1, 1) || is(form, "join", 1, 1)) {
    mov(kArguments[0], slot(compile_into_slots(form, operands)));
    head == "throw" ? emit_call_to_c(throw_value) : emit_call_to_c(builtin::join);
  } else if (is(form, "spawn", 2, 2) || is(form, "sort", 2, 2)) {
    mov(kArguments[1], slot(compile_into_slots(form, operands.subspan(1))));
    lea(kArguments[0], ptr[rip + find_function(operands[0], head == "spawn" ? 1 : 2).entry]);
    emit_call_to_c(head == "spawn" ? builtin::spawn : builtin::sort);
  } else if (is(form, "print", 0, kAny)) {
    lea(kArguments[0], slot(compile_into_slots(form, operands)));
    mov(kArguments[1], operands.size());
    emit_call_to_c(builtin::print);
  } else if (is(form, "trace", 0, 0) || is(form, "collect", 0, 0)) {
    set_line(form);
    emit_call_to_c(head == "trace" ? builtin::trace : builtin::collect);
  } else {
    return false;
  }
  return true;
}

// A failed type check is an illegal instruction.
void Compiler::emit_trap_unless_clear(const Xbyak::Reg8& value, Value bits) {
  Xbyak::Label fine;
  test(value, bits);
  jz(fine, T_SHORT);
  ud2();
  L(fine);
}

void Compiler::compile_arithmetic(char operation, int first) {
  mov(rax, slot(first));
  mov(rcx, slot(first + 1));
  if (operation != '=') {
    mov(edx, eax);
    and_(edx, ecx);
    not_(edx);
    emit_trap_unless_clear(dl, kIntegerBit);
  }
  if (operation == '=' || operation == '<') {
    cmp(rax, rcx);
    mov(eax, kNil);
    mov(ecx, from_integer(1));
    return operation == '=' ? cmove(eax, ecx) : cmovl(eax, ecx);
  }
  sar(rax, 1);
  sar(rcx, 1);
  if (operation == '+') add(rax, rcx);
  if (operation == '-') sub(rax, rcx);
  if (operation == '*') imul(rax, rcx);
  if (operation == '/' || operation == '%') {
    cqo();
    idiv(rcx);  // No test for zero: it faults.
    if (operation == '%') mov(rax, rdx);
  }
  lea(rax, ptr[rax + rax + kIntegerBit]);
}

void Compiler::compile_call(const Form& form, Forms arguments) {
  const Definition& callee = find_function(form.items[0], arguments.size());
  const int first = compile_into_slots(form, arguments);
  for (int i = 0; i < std::ssize(arguments); ++i) mov(kArguments[i], slot(first + i));
  call(callee.entry);
}

}  // namespace pebble
