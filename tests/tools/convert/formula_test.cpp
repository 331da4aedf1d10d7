#include "convert/mapping/formula.h"

#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>

namespace quantmill::family {
namespace {

Term example_name(std::string_view name, const std::optional<Term>& argument) {
  if (name == "Twice" && argument) return 2 * argument->number;
  if (name == "heads") return 4;
  if (name == "act") return Term(std::string_view("silu"));
  throw std::out_of_range("no such name");
}

double formula_value(std::string_view formula) {
  return evaluate_formulas(formula, example_name).at(0).number;
}

TEST(Formula, OperatorsBindAsInC) {
  EXPECT_EQ(formula_value("2 + 3 * heads - 1 - 1"), 12);
  EXPECT_EQ(formula_value("(2 + 3) * heads / 3 % 4"), 2);
  EXPECT_EQ(formula_value("1 || 0 && 0"), 1);
  EXPECT_EQ(formula_value("!0 == 1 && 1 < 2 != 2 >= 3"), 1);
  EXPECT_EQ(formula_value("0 ? 1 : heads > 3 ? 2 : 3"), 2);
  EXPECT_EQ(formula_value("Twice[heads - 1] * 1e-6"), 6 * 1e-6);
}

TEST(Formula, CommasSeparateAList) {
  const std::vector<Term> terms = evaluate_formulas("heads, 1 ? 'a, b' : 'c'", example_name);
  ASSERT_EQ(terms.size(), 2U);
  EXPECT_EQ(terms[1].text, "a, b");
  EXPECT_TRUE(evaluate_formulas("", example_name).empty());
}

TEST(Formula, ATextIsOnlyCompared) {
  EXPECT_EQ(formula_value("act == 'silu' && act != 'gelu' && act != 0"), 1);
  for (const char* formula : {"act + 1", "!act", "act ? 1 : 2", "act || 1", "1 && act", "1 / 0"}) {
    EXPECT_TRUE(std::isnan(formula_value(formula))) << formula;
  }
}

TEST(Formula, AnOperandThatDoesNotCountIsNotLookedUp) {
  EXPECT_EQ(formula_value("(0 && absent) + (heads || absent[absent]) + (1 ? 2 : absent)"), 3);
  EXPECT_THROW(formula_value("1 && absent"), std::out_of_range);
}

TEST(Formula, AMistakeInATableIsALogicError) {
  for (const char* formula : {"1 +", "(1", "1 2", "1 ? 2", "'a", "2x"}) {
    EXPECT_THROW(formula_value(formula), std::logic_error) << formula;
  }
}

}  // namespace
}  // namespace quantmill::family
