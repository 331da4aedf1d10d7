#include <gtest/gtest.h>

#include <array>
#include <random>
#include <regex>
#include <string>

#include "support/errors.h"
#include "text/patterns/conditions.h"
#include "text/rule_matches.h"

namespace quantmill {
namespace {

bool pattern_is_found(const std::string& pattern, std::string_view name) {
  const TypeRule rule{pattern};
  return !RuleSet({&rule, 1}).found_in(name).empty();
}

std::string random_pattern(std::mt19937& random, int depth, bool may_look) {
  constexpr std::array kAtoms{"a", "B", "0", "1", ",", ";", ".", "\\.", "[^a]", "[b-d,]", "\\d"};
  constexpr std::array kRepeats{"", "", "", "*", "+", "?", "{2}", "{0,2}"};
  std::string text;
  for (auto left = 1 + random() % 3; left > 0; --left) {
    const auto kind = random() % 8;
    if (kind < 2 && may_look) {
      text += (kind == 0 ? "(?=" : "(?!") + random_pattern(random, 0, false) + ")";
      continue;
    }
    if (kind == 2 && depth > 0) {
      text += "(" + random_pattern(random, depth - 1, may_look) + "|";
      text += random_pattern(random, depth - 1, may_look) + "a)";
      text += random() % 2 == 0 ? "{2}" : "";
      continue;
    }
    text += kAtoms.at(random() % kAtoms.size());
    text += kRepeats.at(random() % kRepeats.size());
  }
  return text;
}

TEST(Patterns, AgreeWithTheStandardLibrary) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int matches = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string pattern = random_pattern(random, 2, true);
    if (trial % 2 == 0) pattern.insert(0, "^");
    if (trial % 5 == 1) pattern = random_pattern(random, 0, true).append(".*").append(pattern);
    if (trial % 3 == 0) pattern += '$';
    const TypeRule rule{pattern};
    const RuleSet ours({&rule, 1});
    const std::regex theirs(pattern, std::regex::icase);
    for (int i = 0; i < 20; ++i) {
      std::string name(random() % 6, ' ');
      for (char& letter : name) letter = std::string_view("aAb01,;.").at(random() % 8);
      const bool expected = std::regex_search(name, theirs);
      ASSERT_EQ(!ours.found_in(name).empty(), expected) << pattern << " in " << name;
      matches += expected ? 1 : 0;
    }
  }
  EXPECT_GT(matches, 600);
  EXPECT_LT(matches, 5400);
}

TEST(Patterns, LookAheadsSayAllBut) {
  for (const char* pattern : {"^(?!.*attn)", "^((?!attn).)*$", R"(^blk\.\d+\.(?!attn\b|attn_))"}) {
    EXPECT_TRUE(pattern_is_found(pattern, "blk.10.ffn_up.weight")) << pattern;
    EXPECT_FALSE(pattern_is_found(pattern, "blk.10.ATTN_q.weight")) << pattern;
  }
  EXPECT_TRUE(pattern_is_found("^ж(?=.б$)", "ЖяБ"));
  EXPECT_TRUE(pattern_is_found("^((?=a)|b){5}a$", "bba"));
  EXPECT_TRUE(pattern_is_found("[(?!]x", "!x"));
}

TEST(Patterns, BadOnesAreRefusedByName) {
  for (const char* pattern :
       {"a(", "(a)\\1", "(?=a", "(?=a))", "*(?=a)", "(?<=a)b", "(?=[)", "a.**b", "a).*(b"}) {
    EXPECT_TRUE(test::throws(ErrorCode::kInvalidArgument, "not a regular expression", [&] {
      pattern_is_found(pattern, "a");
    })) << pattern;
  }
  EXPECT_TRUE(test::throws(ErrorCode::kInvalidArgument, "repeats too much",
                           [] { pattern_is_found("(((?=a)){900}){900}", "a"); }));
}

TEST(Patterns, EachOfManyRulesFindsItsOwnName) {
  std::vector<TypeRule> rules;
  rules.reserve(3001);
  for (int i = 0; i < 3000; ++i) rules.push_back({"blk." + std::to_string(i) + ".ffn_up.weight"});
  rules.push_back({"^(?!.*[0-8])"});
  const RuleSet set(rules);
  for (std::size_t i = 0; i < 3000; ++i) ASSERT_EQ(set.found_in(rules[i].pattern).at(0), i);
  EXPECT_EQ(set.found_in("blk.99.ffn_up.weight"), (std::vector<std::size_t>{99, 3000}));
}

TEST(Patterns, AreTriedOnlyOnNamesThatHaveTheirText) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(conditions_of("^a(?=b|c)(?!d)."), (Texts{"^a(?:)(?:).", "^a(?:)(?:b|c)"}));
  EXPECT_EQ(conditions_of("^a.*?b.+(c.*d)"), (Texts{"(c.*d)", "^a", "b"}));
  EXPECT_EQ(conditions_of("(?=.*ab)"), (Texts{"", "ab"}));
  // A match need not have every part of these.
  for (const char* pattern : {"a(?=b)|c", "c|a(?=b)", "(c|a(?=b))", "c(?=b)?", "c(?=b){0,1}",
                              "c|a.*b", "(a.*b)?c", R"(a\.*b|c)", "[.*c]", "(?-i).*c"}) {
    EXPECT_EQ(conditions_of(pattern).size(), 1) << pattern;
    EXPECT_TRUE(pattern_is_found(pattern, "c")) << pattern;
  }
  EXPECT_FALSE(pattern_is_found("a.*long", "long a"));
  EXPECT_FALSE(pattern_is_found("^.*long", "\nlong"));
}

TEST(Patterns, ManyRulesTogetherAnswerAsEachDoesAlone) {
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::vector<std::string> texts(30, "    ");
  for (std::string& name : texts) {
    for (char& letter : name) letter = std::string_view("ab01,;.").at(random() % 7);
  }
  const std::vector<std::string_view> names(texts.begin(), texts.end());
  std::vector<TypeRule> rules;
  rules.reserve(60);
  while (rules.size() < 60) {
    // Some share a condition, and some are the same.
    const std::string look = random() % 2 == 0 ? "^(?=" : "^a(?!";
    rules.push_back({random() % 3 == 0 ? "^" + random_pattern(random, 1, true) + "$"
                                       : look + random_pattern(random, 0, false) + "[a0][b1])"});
    if (rules.size() % 10 == 1) rules.push_back(TypeRule(rules.back()));
  }
  std::vector<const TypeRule*> winners(names.size());
  std::vector<const TypeRule*> unused;
  for (const TypeRule& rule : rules) {
    const std::regex alone(rule.pattern, std::regex::icase);
    bool is_used = false;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (!std::regex_search(texts[i], alone)) continue;
      is_used = true;
      if (winners[i] == nullptr) winners[i] = &rule;
    }
    if (!is_used) unused.push_back(&rule);
  }
  const RuleMatches matches = match_rules(rules, names);
  EXPECT_EQ(matches.winners, winners);
  EXPECT_EQ(matches.unused, unused);
  EXPECT_GT(unused.size(), 5);
  EXPECT_LT(unused.size(), 55);
}

}  // namespace
}  // namespace quantmill
