#include "convert/mapping/formula.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <string>

#include "text/numbers.h"

namespace quantmill::family {
namespace {

struct Operator {
  std::string_view sign;
  int precedence;
  double (*apply)(double, double);
};

// A sign comes before those that it starts with. The logical ones only see an undecided left side.
constexpr std::array<Operator, 12> kOperators{{
    {"||", 1, [](double, double b) -> double { return b != 0; }},
    {"&&", 2, [](double, double b) -> double { return b != 0; }},
    {"==", 3, [](double a, double b) -> double { return a == b; }},
    {"!=", 3, [](double a, double b) -> double { return a != b; }},
    {">=", 4, [](double a, double b) -> double { return a >= b; }},
    {">", 4, [](double a, double b) -> double { return a > b; }},
    {"<", 4, [](double a, double b) -> double { return a < b; }},
    {"+", 5, [](double a, double b) { return a + b; }},
    {"-", 5, [](double a, double b) { return a - b; }},
    {"*", 6, [](double a, double b) { return a * b; }},
    {"/", 6, [](double a, double b) { return b == 0 ? NAN : std::floor(a / b); }},
    {"%", 6, [](double a, double b) { return std::fmod(a, b); }},
}};

Term combined(const Operator& op, const Term& left, const Term& right) {
  const bool equality = op.sign == "==" || op.sign == "!=";
  if (equality && (left.text || right.text)) return op.apply(left.text == right.text, 1);
  if (std::isnan(left.number) || std::isnan(right.number)) return NAN;
  return op.apply(left.number, right.number);
}

/// Evaluates as it parses. Where `live` is false it only parses.
class FormulaParser {
 public:
  FormulaParser(std::string_view text, const Lookup& lookup)
      : whole_(text), rest_(text), lookup_(lookup) {}

  std::vector<Term> list() {
    std::vector<Term> terms;
    if (rest_.empty()) return terms;
    do {
      terms.push_back(conditional(true));
    } while (take(","));
    expect(rest_.empty());
    return terms;
  }

 private:
  void expect(bool holds) const {
    if (!holds) throw std::logic_error("bad formula: " + std::string(whole_));
  }

  bool next_is(std::string_view sign) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.starts_with(sign);
  }

  bool take(std::string_view sign) {
    const bool found = next_is(sign);
    if (found) rest_.remove_prefix(sign.size());
    return found;
  }

  std::string_view take_first(std::size_t count) {
    const std::string_view part = rest_.substr(0, count);
    rest_.remove_prefix(part.size());
    return part;
  }

  Term conditional(bool live) {
    const Term condition = binary(1, live);
    if (!take("?")) return condition;
    const bool holds = condition.number != 0;
    const Term first = conditional(live && holds);
    expect(take(":"));
    const Term second = conditional(live && !holds);
    if (std::isnan(condition.number)) return NAN;
    return holds ? first : second;
  }

  Term binary(int lowest, bool live) {
    Term left = operand(live);
    while (true) {
      const auto* op = std::ranges::find_if(
          kOperators, [&](const Operator& each) { return next_is(each.sign); });
      if (op == kOperators.end() || op->precedence < lowest) return left;
      take(op->sign);
      const bool decided =
          (op->sign == "&&" && left.number == 0) || (op->sign == "||" && std::abs(left.number) > 0);
      const Term right = binary(op->precedence + 1, live && !decided);
      left = decided ? Term(left.number != 0) : combined(*op, left, right);
    }
  }

  Term enclosed(std::string_view end, bool live) {
    const Term inner = conditional(live);
    expect(take(end));
    return inner;
  }

  Term operand(bool live) {
    if (take("!")) {
      const double value = operand(live).number;
      return std::isnan(value) ? value : static_cast<double>(value == 0);
    }
    if (take("(")) return enclosed(")", live);
    if (take("'")) {
      const Term text(take_first(rest_.find('\'')));
      expect(take("'"));
      return text;
    }
    // Spaces surround every operator, so 1e-6 is one word.
    const std::string_view word = take_first(rest_.find_first_of(" ,()[]"));
    expect(!word.empty());
    if (word.front() >= '0' && word.front() <= '9') {
      const std::optional<double> number = to_number<double>(word);
      expect(number.has_value());
      return number.value_or(0);
    }
    const std::optional<Term> argument =
        take("[") ? std::optional(enclosed("]", live)) : std::nullopt;
    return live ? lookup_(word, argument) : Term(0.0);
  }

  std::string_view whole_;
  std::string_view rest_;
  const Lookup& lookup_;
};

}  // namespace

std::vector<Term> evaluate_formulas(std::string_view formulas, const Lookup& lookup) {
  return FormulaParser(formulas, lookup).list();
}

}  // namespace quantmill::family
