// From trees to machine code, in one pass. Each form leaves its value in rax.
#pragma once

#include <map>
#include <span>

#include "assembler.hpp"
#include "reader.hpp"

namespace pebble {

class Compiler : public Assembler {
 public:
  // The code refers to the strings in `program`. Throws SourceError.
  explicit Compiler(const std::vector<Form>& program);

  const void* main() const { return definitions_.at("main").entry.getAddress(); }

 private:
  using Forms = std::span<const Form>;

  struct Definition {
    Function* function = nullptr;
    Xbyak::Label entry;
  };

  void declare(const Form& form);
  void define(const Form& form);
  const Definition& find_function(const Form& name, std::size_t argument_count) const;

  int new_slot(const Form& form, const std::string& name = "");
  int find_variable(const Form& name) const;
  void set_line(const Form& form) { function_->lines[here()] = form.line; }

  void compile(const Form& form);
  void compile_sequence(Forms forms);
  int compile_into_slots(const Form& form, Forms operands);
  bool compile_control(const Form& form, Forms operands);
  void compile_try(const Form& form, Forms operands);
  void compile_finally(const Form& form, Forms operands);
  bool compile_builtin(const Form& form, Forms operands);
  void compile_arithmetic(char operation, int first);
  void compile_call(const Form& form, Forms arguments);
  void emit_trap_unless_clear(const Xbyak::Reg8& value, Value bits);

  std::map<std::string, Definition> definitions_;
  Function* function_ = nullptr;
  std::vector<std::string> slots_;  // Those in use, by the names of their variables.
  int slot_count_ = 0;
};

}  // namespace pebble
