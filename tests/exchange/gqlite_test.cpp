#include "quantmill/exchange/gqlite.h"

#include <cfloat>
#include <cmath>

#include "exchange/examples.h"
#include "support/errors.h"

namespace quantmill {
namespace {

using namespace std::string_view_literals;
using enum ErrorCode;

constexpr auto kGqliteBytes = "\1\0\4\2\2\0\0\0\3\0\0\0\1\0\2\0\3\0\4\0\5\0\xFA\xFF"sv;

auto binary_fails(ErrorCode code, std::string_view text, std::string_view input) {
  return test::throws(code, text, [&] { from_gqlite_binary(test::bytes_of(input)); });
}

auto json_fails(ErrorCode code, std::string_view text, const std::string& members) {
  return test::throws(code, text,
                      [&] { from_gqlite_json(R"({"__gql_type":"tensor",)" + members + "}"); });
}

TEST(Gqlite, TheBinaryFormHasTheseBytes) {
  const Bytes bytes = test::bytes_of(kGqliteBytes);
  EXPECT_TRUE(std::ranges::equal(to_gqlite_binary(test::two_by_three()), bytes.span()));
  EXPECT_EQ(from_gqlite_binary(bytes), test::two_by_three());
  EXPECT_EQ(from_gqlite_binary(bytes).bytes().data(), bytes.data() + 12);
}

TEST(Gqlite, EveryTypeSurvivesBothForms) {
  const std::array tensors{Tensor::from_values({4}, std::array{0.1F, -0.0F, FLT_MAX, FLT_TRUE_MIN}),
                           Tensor::from_values({1}, std::array{-DBL_TRUE_MIN}),
                           Tensor::from_values({}, std::array<std::int8_t, 1>{-128}),
                           Tensor::zeros(DType::U8, {0, 7}), test::two_by_three()};
  for (std::size_t id = 0; id < tensors.size(); ++id) {
    const Bytes binary(to_gqlite_binary(tensors[id]));
    EXPECT_EQ(binary.span()[2], static_cast<std::byte>(id));
    EXPECT_EQ(from_gqlite_binary(binary), tensors[id]);
    EXPECT_EQ(from_gqlite_json(to_gqlite_json(tensors[id])), tensors[id]);
  }
  EXPECT_TRUE(from_gqlite_binary(Bytes(to_gqlite_binary(tensors[1].reshape({})))).is_aligned());
}

TEST(Gqlite, EachBinaryFaultHasItsError) {
  for (std::size_t size = 0; size < kGqliteBytes.size(); ++size) {
    EXPECT_TRUE(
        binary_fails(size < 12 ? kTruncated : kSizeMismatch, "", kGqliteBytes.substr(0, size)));
  }
  EXPECT_TRUE(binary_fails(kSizeMismatch, "not 13", std::string(kGqliteBytes) + 'x'));
  EXPECT_TRUE(binary_fails(kUnsupported, "version 2", "\2\0\0\0"sv));
  EXPECT_TRUE(binary_fails(kMalformed, "flags 0x01", "\1\1\0\0"sv));
  EXPECT_TRUE(binary_fails(kUnknownType, "type 5", "\1\0\5\0"sv));
  EXPECT_TRUE(binary_fails(kLimit, "rank of 9", std::string("\1\0\0\x09"sv) + std::string(36, 1)));
  EXPECT_TRUE(
      binary_fails(kBadShape, "overflows", std::string("\1\0\0\3"sv) + std::string(12, '\xFF')));
}

TEST(Gqlite, WritersRefuseWhatTheFormsCannotHold) {
  const Tensor half = Tensor::zeros(DType::F16, {1});
  EXPECT_TRUE(test::throws(kUnknownType, "F16", [&] { to_gqlite_binary(half); }));
  EXPECT_TRUE(test::throws(kUnknownType, "F16", [&] { to_gqlite_json(half); }));
  EXPECT_TRUE(test::throws(kValueTooLarge, "4294967296", [] {
    to_gqlite_binary(Tensor::zeros(DType::U8, {0, std::uint64_t{1} << 32}));
  }));
  EXPECT_TRUE(test::throws(kNotFinite, "element 1", [] {
    to_gqlite_json(Tensor::from_values({2}, std::array{1.0F, NAN}));
  }));
  EXPECT_TRUE(test::throws(kLimit, "too large",
                           [] { to_gqlite_json(Tensor::uninitialized(DType::U8, {1 << 25})); }));
}

TEST(Gqlite, JsonKeysComeInAnyOrderAndUnknownOnesAreIgnored) {
  EXPECT_EQ(to_gqlite_json(test::two_by_three()),
            R"({"__gql_type":"tensor","data":[1,2,3,4,5,-6],"dtype":"I16","shape":[2,3]})");
  EXPECT_EQ(from_gqlite_json(R"({"shape": [2, 3], "note": {"data": []}, "dtype": "I16",
                                 "data": [1, 2.0, 3, 4, 5, -6], "__gql_type": "tensor"})"),
            test::two_by_three());
}

TEST(Gqlite, EachJsonFaultHasItsError) {
  EXPECT_TRUE(json_fails(kMalformed, "not valid at byte", R"("data":[NaN])"));
  EXPECT_TRUE(json_fails(kMalformed, "twice", R"("data":[],"data":[])"));
  EXPECT_TRUE(json_fails(kMalformed, "shape", R"("dtype":"U8","shape":[-1],"data":[])"));
  EXPECT_TRUE(json_fails(kNotFound, "\"shape\" is missing", R"("dtype":"U8","data":[])"));
  EXPECT_TRUE(json_fails(kUnknownType, "I32", R"("dtype":"I32","shape":[0],"data":[])"));
  EXPECT_TRUE(
      json_fails(kSizeMismatch, "not 1", R"("dtype":"U8","shape":[9999999999],"data":[1])"));
  EXPECT_TRUE(json_fails(kTypeMismatch, "element 0", R"("dtype":"F32","shape":[],"data":[null])"));
  EXPECT_TRUE(json_fails(kTypeMismatch, "I8", R"("dtype":"I8","shape":[],"data":[1.5])"));
  EXPECT_TRUE(json_fails(kValueTooLarge, "256", R"("dtype":"U8","shape":[],"data":[256])"));
  EXPECT_TRUE(json_fails(kValueTooLarge, "F32", R"("dtype":"F32","shape":[],"data":[1e39])"));
  EXPECT_TRUE(json_fails(kLimit, "levels", R"("note":)" + std::string(100'000, '[')));
  EXPECT_TRUE(
      test::throws(kWrongFormat, "tensor", [] { from_gqlite_json(R"({"__gql_type":"node"})"); }));
}

}  // namespace
}  // namespace quantmill
