// The formulas in a family's table.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

namespace quantmill::family {

/// A number or a text. True is 1. Arithmetic on a text gives NaN, and so does a condition on it.
struct Term {
  Term(double value) : number(value) {}
  explicit Term(std::string_view value) : text(value) {}

  double number = std::numeric_limits<double>::quiet_NaN();
  std::optional<std::string_view> text;
};

/// Gives the value of `name`, or of `name[argument]`.
using Lookup = std::function<Term(std::string_view name, const std::optional<Term>& argument)>;

/// Evaluates formulas that commas separate. They have numbers, 'texts', names, parentheses, and
/// ! * / % + - < > >= == != && || ?: as in C, where / rounds down. Nothing is looked up in an
/// operand that does not count. Formulas are the program's own, so a bad one is a logic_error.
std::vector<Term> evaluate_formulas(std::string_view formulas, const Lookup& lookup);

}  // namespace quantmill::family
