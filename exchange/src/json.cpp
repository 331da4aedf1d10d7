#include "json.h"

#include <fmt/core.h>

#include <set>

#include "quantmill/exchange/limits.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

using nlohmann::json;

/// Walks a text and throws at the first fault, holding only the keys of the open objects.
class JsonChecker final : public json::json_sax_t {
 public:
  explicit JsonChecker(RepeatedKeys repeats) : repeats_(repeats) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (repeats_ == RepeatedKeys::kRefuse && !open_.back().insert(name).second) {
      throw Error(ErrorCode::kMalformed, fmt::format("the key \"{:.200}\" appears twice", name));
    }
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    throw Error(ErrorCode::kMalformed, fmt::format("the JSON is not valid at byte {}", position));
  }

 private:
  bool count() {
    if (++values_ > limits::kJsonValues) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("the JSON exceeds the limit of {} values", limits::kJsonValues));
    }
    return true;
  }

  bool enter() {
    if (open_.size() == limits::kJsonDepth) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("the JSON nests past the limit of {} levels", limits::kJsonDepth));
    }
    open_.emplace_back();
    return count();
  }

  bool leave() {
    open_.pop_back();
    return true;
  }

  RepeatedKeys repeats_;
  std::uint64_t values_ = 0;
  std::vector<std::set<std::string>> open_;
};

}  // namespace

json parse_json_object(std::string_view text, std::uint64_t max_bytes, RepeatedKeys repeats) {
  if (text.size() > max_bytes) {
    throw Error(ErrorCode::kLimit,
                fmt::format("{} bytes of JSON exceed the limit of {}", text.size(), max_bytes));
  }
  JsonChecker checker(repeats);
  json::sax_parse(text, &checker);
  json value = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!value.is_object()) throw Error(ErrorCode::kMalformed, "the JSON is not an object");
  return value;
}

std::string json_text(const json& value, int indent) {
  try {
    return value.dump(indent);
  } catch (const json::type_error&) {
    throw Error(ErrorCode::kMalformed, "a name or string is not UTF-8, which JSON requires");
  }
}

const std::string& string_member(const json& object, const std::string& key) {
  const auto member = object.find(key);
  if (member == object.end() || !member->is_string()) {
    throw Error(ErrorCode::kMalformed, fmt::format("\"{:.200}\" must be a string", key));
  }
  return member->get_ref<const std::string&>();
}

std::vector<std::uint64_t> counts_member(const json& object, const std::string& key) {
  const auto member = object.find(key);
  if (member == object.end() || !member->is_array() ||
      !std::all_of(member->begin(), member->end(), std::mem_fn(&json::is_number_unsigned))) {
    throw Error(ErrorCode::kMalformed,
                fmt::format("\"{}\" must be an array of whole numbers from 0 up", key));
  }
  return member->get<std::vector<std::uint64_t>>();
}

}  // namespace quantmill
