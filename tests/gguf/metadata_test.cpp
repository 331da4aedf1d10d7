#include "quantmill/gguf/metadata.h"

#include <memory>
#include <thread>

#include "support/errors.h"

namespace quantmill::test {

TEST(Value, KeepsItsExactType) {
  EXPECT_EQ(Value(std::uint16_t{7}).type(), ValueType::kU16);
  EXPECT_EQ(Value("text").type(), ValueType::kString);
  EXPECT_EQ(Value(true).type(), ValueType::kBool);
  EXPECT_EQ(Value::array(std::vector<float>{}).type_name(), "f32[]");
  EXPECT_NE(Value(7), Value(7U));
  EXPECT_NE(Value(0.0F), Value(-0.0F));
}

TEST(Value, ConvertsOnlyWhatFits) {
  EXPECT_EQ(Value(std::uint64_t{255}).as<std::uint8_t>(), 255);
  EXPECT_EQ(Value(-3).as<double>(), -3.0);
  EXPECT_EQ(Value(0.5).as<float>(), 0.5F);
  EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, "256", [] { Value(256).as<std::uint8_t>(); }));
  EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, "-1", [] { Value(-1).as<std::uint64_t>(); }));
  EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, "f32", [] { Value(1e300).as<float>(); }));
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "f32, not i32", [] { Value(1.0F).as<int>(); }));
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "not bool", [] { Value(1).as<bool>(); }));
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "not string", [] { Value(1).as<std::string>(); }));
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "not array", [] { Value("a").size(); }));
}

TEST(Value, ArraysGiveTheirItems) {
  const Value numbers = Value::array(std::vector<std::int16_t>{1, -2});
  const Value words = Value::array(std::vector<std::string>{"", std::string("a\0b", 3)});
  const Value both = Value::array(ValueType::kArray, std::vector{numbers, words});
  EXPECT_EQ(both[0].to_vector<std::int64_t>(), (std::vector<std::int64_t>{1, -2}));
  EXPECT_EQ(both[1].string_at(1), std::string_view("a\0b", 3));
  EXPECT_EQ(both[1][0], Value(""));
  EXPECT_TRUE(throws(ErrorCode::kOutOfRange, "2 items", [&] { words.string_at(2); }));
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "i16", [&] { numbers.string_at(0); }));
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "i32, not u8",
                     [] { Value::array(ValueType::kU8, std::vector{Value(1)}); }));
}

TEST(Value, CannotBeBuiltDeeperThanItCanBeRead) {
  Value tower = Value::array(std::vector<bool>{true});
  for (int depth = 1; depth < 16; ++depth) tower = Value::array(ValueType::kArray, {&tower, 1});
  EXPECT_TRUE(throws(ErrorCode::kLimit, "depth", [&] {
    Value::array(ValueType::kArray, {&tower, 1});
  }));
}

TEST(Value, ManyThreadsMayBeTheFirstToIndexAnArray) {
  std::vector<std::string> words(20000);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = std::to_string(i);
  const Value array = Value::array(words);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&, copy = array] { EXPECT_EQ(copy.to_vector<std::string>(), words); });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Value, PrintsOneShortSafeLine) {
  EXPECT_EQ(Value(1e-5F).to_string(), "1e-05");
  EXPECT_EQ(Value(std::int8_t{-5}).to_string(), "-5");
  EXPECT_EQ(Value("\x1b[2J\"\n").to_string(), R"("\x1b[2J\"\n")");
  EXPECT_EQ(Value("aé").to_string(8, 2), R"("a"... (3 bytes))");
  EXPECT_EQ(Value::array(std::vector{1, 2, 3}).to_string(2), "[1, 2, ...] (3 items)");
}

TEST(Metadata, EditsKeepTheOrderAndLeaveTheOriginal) {
  Metadata original;
  for (const char* key : {"c", "a", "b"}) original.set(key, 1);
  Metadata copy = original;
  copy.set("a", "two");
  EXPECT_TRUE(copy.erase("c"));
  EXPECT_FALSE(copy.erase("c"));
  copy.set("c", 3.0);
  const std::vector<Metadata::Entry> expected{{"a", "two"}, {"b", 1}, {"c", 3.0}};
  EXPECT_TRUE(std::ranges::equal(copy, expected));
  EXPECT_EQ(copy.get<int>("b"), 1);
  EXPECT_EQ(original.get<int>("a"), 1);
  EXPECT_EQ(copy.get<int>("d"), std::nullopt);
  EXPECT_TRUE(throws(ErrorCode::kTypeMismatch, "a: ", [&] { copy.get<int>("a"); }));
  EXPECT_TRUE(throws(ErrorCode::kNotFound, "\"d\"", [&] { copy.at("d"); }));
}

TEST(Metadata, AnEditMovesNoOtherEntry) {
  Metadata metadata;
  for (const char* key : {"a", "b", "c", "d"}) metadata.set(key, key);
  const Value* third = metadata.find("c");
  metadata.erase("a");
  metadata.set_last(metadata.begin()->key, 2);
  EXPECT_EQ(metadata.find("c"), third);
  const std::vector<Metadata::Entry> expected{{"c", "c"}, {"d", "d"}, {"b", 2}};
  EXPECT_TRUE(std::ranges::equal(metadata, expected));
}

TEST(Metadata, CopiesAndMovesOutliveTheirSource) {
  auto source = std::make_unique<Metadata>();
  for (const char* key : {"a", "b"}) source->set(key, 1);
  Metadata assigned;
  assigned.set("gone", 1);
  assigned = *source;
  Metadata moved = std::move(*source);
  source.reset();
  for (Metadata* each : {&assigned, &moved}) {
    EXPECT_FALSE(each->contains("gone"));
    EXPECT_TRUE(each->erase("a"));
    EXPECT_EQ(each->get<int>("b"), 1);
    EXPECT_EQ(each->size(), 1);
  }
}

}  // namespace quantmill::test
