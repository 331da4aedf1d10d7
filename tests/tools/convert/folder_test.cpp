#include "convert/folder/folder.h"

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <limits>

#include "support/errors.h"
#include "support/files.h"

namespace quantmill::test {
namespace {

Json parsed_config(std::string text) { return Json::parse(std::move(text), "config.json"); }

TEST(FolderJson, ReadsWhatPythonWrites) {
  const Json json = parsed_config(
      "\xEF\xBB\xBF{\"a\": [NaN, Infinity, -Infinity, 1e-05, 0.1000000000000000055511],\r\n"
      R"("b": 1, "b": 4096.0, "c": 18446744073709551615, "d": "\u00e9\ud83d\ude00\n", "e": false})");
  const auto numbers = json["a"].to_vector<double>();
  ASSERT_EQ(numbers.size(), 5U);
  EXPECT_TRUE(std::isnan(numbers[0]));
  EXPECT_EQ(numbers[1], std::numeric_limits<double>::infinity());
  EXPECT_EQ(numbers[2], -std::numeric_limits<double>::infinity());
  EXPECT_EQ(numbers[3], 1e-5);
  EXPECT_EQ(numbers[4], 0.1);
  EXPECT_EQ(json["b"].as<std::uint32_t>(), 4096U);
  EXPECT_EQ(json["c"].as<std::uint64_t>(), std::numeric_limits<std::uint64_t>::max());
  EXPECT_TRUE(json["d"].is("é😀\n"));
  EXPECT_FALSE(json["e"].value_or(true));
}

TEST(FolderJson, NullIsAbsentAndSoIsAllBelow) {
  const Json json = parsed_config(R"({"a": null, "b": {"c": 2}, "d": {}})");
  EXPECT_FALSE(json["a"]["x"]["y"]);
  EXPECT_EQ(json["a"].get<float>(), std::nullopt);
  EXPECT_TRUE(json["a"].items().empty());
  EXPECT_TRUE(json["d"].members().empty());
  EXPECT_EQ(json["a"].or_else(json["b"])["c"].as<std::int32_t>(), 2);
  EXPECT_FALSE(Json()["a"]);
  EXPECT_EQ(json.to_string(), R"({"a": null, "b": {"c": 2}, "d": {}})");
}

TEST(FolderJson, ErrorsNameTheFileAndTheField) {
  const Json json = parsed_config(R"({"x": [[]], "a": {"b": [0, {"c": "8"}, -1, 1.5, 1e60]}})");
  const auto items = json["a"]["b"].items();
  const auto fails = [](std::string_view text, const auto& call) {
    return throws(ErrorCode::kMalformed, text, call);
  };
  EXPECT_TRUE(fails(R"(config.json: "a.b[1].c" must be a number, not "8")",
                    [&] { items[1]["c"].as<float>(); }));
  EXPECT_TRUE(
      fails(R"("a.b[2]" must be a whole number from 0)", [&] { items[2].as<std::uint32_t>(); }));
  EXPECT_TRUE(fails("not 1.5", [&] { items[3].as<std::int64_t>(); }));
  EXPECT_TRUE(fails("a float can hold", [&] { items[4].as<float>(); }));
  EXPECT_TRUE(fails(R"("a.d.e" is missing)", [&] { json["a"]["d"]["e"].as<bool>(); }));
  EXPECT_TRUE(fails(R"("x" must be an object)", [&] { json["x"]["y"]; }));
}

TEST(FolderJson, RefusesWhatIsNotJson) {
  const std::string whole = R"({"a": [1.5e3, true, "b\n"], "c": -Infinity})";
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(throws(ErrorCode::kMalformed, "config.json: the JSON is not valid at byte",
                       [&] { parsed_config(whole.substr(0, size)); }));
  }
  EXPECT_TRUE(throws(ErrorCode::kMalformed, "UTF-8", [] { parsed_config("\"\xE9\""); }));
  EXPECT_TRUE(throws(ErrorCode::kMalformed, "UTF-8",
                     [] { parsed_config(R"("\udc00")").as<std::string>(); }));
  EXPECT_TRUE(
      throws(ErrorCode::kLimit, "32 levels", [] { parsed_config(std::string(1 << 20, '[')); }));
}

TEST(Folder, FollowsLinksAndRemembersWhatItRead) {
  if (!test::kHasLinks) GTEST_SKIP() << "no links";
  const ScratchFolder scratch;
  scratch.write("blob", {}, "\xEF\xBB\xBF{\"a\":\r\n1}");
  std::filesystem::create_directory(scratch.path("model"));
  std::filesystem::create_symlink("../blob", scratch.path("model/a.json"));
  std::filesystem::create_symlink("../gone", scratch.path("model/b.json"));
  Folder folder(scratch.path("model"));
  EXPECT_EQ(folder.json("a.json")["a"].as<std::int32_t>(), 1);
  EXPECT_EQ(folder.text("a.json"), "{\"a\":\n1}");
  EXPECT_EQ(folder.bytes("a.json"), "\xEF\xBB\xBF{\"a\":\r\n1}");
  EXPECT_FALSE(folder.json("c.json") || folder.text("c.json") || folder.bytes("c.json"));
  EXPECT_TRUE(throws(ErrorCode::kIo, "b.json", [&] { folder.json("b.json"); }));
  EXPECT_EQ(folder.inputs(), std::vector<std::filesystem::path>{scratch.path("model/a.json")});
  EXPECT_EQ(folder.list(), (std::vector<std::string>{"a.json", "b.json"}));
}

TEST(Folder, RefusesAFilePastTheLimit) {
  const ScratchFolder scratch;
  std::filesystem::resize_file(scratch.write("large.json", {}), Folder::kLargestFile + 1);
  Folder folder(scratch.path(""));
  EXPECT_TRUE(throws(ErrorCode::kLimit, "large.json: this file may have 128 MiB at most",
                     [&] { folder.json("large.json"); }));
}

}  // namespace
}  // namespace quantmill::test
