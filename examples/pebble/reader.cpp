#include "reader.hpp"

#include <algorithm>
#include <charconv>

#include "value.hpp"

namespace pebble {
namespace {

constexpr int kMaxNesting = 200;

class Reader {
 public:
  explicit Reader(std::string_view source) : rest_(source) {}

  // Up to the end of the text if `depth` is zero, or else up to a closing parenthesis.
  std::vector<Form> read_forms(int depth) {
    const int first_line = line_;
    if (depth > kMaxNesting) throw SourceError(line_, "lists are nested over 200 deep");
    std::vector<Form> forms;
    while (skip_blanks(), !rest_.empty() && rest_[0] != ')') forms.push_back(read_form(depth));
    if (depth == 0 && !rest_.empty()) throw SourceError(line_, "this ) closes nothing");
    if (depth != 0 && take(1).empty()) throw SourceError(first_line, "this ( is never closed");
    return forms;
  }

 private:
  Form read_form(int depth) {
    Form form;
    form.line = line_;
    if (rest_[0] == '(') {
      take(1);
      form.items = read_forms(depth + 1);
    } else if (rest_[0] == '"') {
      take(1);
      form.kind = Form::kString;
      form.text = take(rest_.find('"'));
      if (take(1).empty()) throw SourceError(form.line, "this string is never closed");
    } else {
      form.text = take(rest_.find_first_of(" \t\r\n();\""));
      const char* end = form.text.data() + form.text.size();
      const auto [stop, error] = std::from_chars(form.text.data(), end, form.integer);
      form.kind = stop == end ? Form::kInteger : Form::kName;
      if (form.kind == Form::kInteger &&
          (error != std::errc() || to_integer(from_integer(form.integer)) != form.integer)) {
        throw SourceError(form.line, form.text + " does not fit in 63 bits");
      }
    }
    return form;
  }

  void skip_blanks() {
    while (take(rest_.find_first_not_of(" \t\r\n")), rest_.starts_with(';')) take(rest_.find('\n'));
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  std::string_view rest_;
  int line_ = 1;
};

}  // namespace

std::vector<Form> read(std::string_view source) { return Reader(source).read_forms(0); }

}  // namespace pebble
