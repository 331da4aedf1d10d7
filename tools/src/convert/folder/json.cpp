// Two libraries read JSON. A folder's files go through RapidJSON, because Python writes NaN and
// Infinity, which nlohmann-json refuses, and because a tokenizer has millions of strings, which are
// read here in place. All other JSON is small and strict, or is built and written, and for that
// nlohmann-json needs far less code.
#include "convert/folder/json.h"

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "quantmill/exchange/limits.h"
#include "quantmill/tensor/text.h"
#include "text/numbers.h"

namespace quantmill {

/// The text, with its strings unescaped in place, and a node for each key and value in the order
/// of the file. Numbers stay text until they are asked for, so each is rounded once, correctly.
struct Json::Document : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Json::Document> {
  struct Node {
    Kind kind;
    std::uint32_t place;  ///< Where its text starts; for a container, the node after its last.
    std::uint32_t size;   ///< Its bytes, items or members; for a bool, its value.
  };

  std::string file;
  std::string text;
  std::vector<Node> nodes;
  std::vector<std::uint32_t> open;  ///< The containers that the parser is in.

  std::string_view text_of(std::uint32_t node) const {
    return {text.data() + nodes[node].place, nodes[node].size};
  }

  std::uint32_t after(std::uint32_t node) const {
    return nodes[node].kind >= Kind::kArray ? nodes[node].place : node + 1;
  }

  /// As in ".model.merges[3]".
  std::string path_of(std::uint32_t target) const {
    std::string path;
    for (std::uint32_t node = 0; node != target;) {
      const std::uint32_t key_nodes = nodes[node].kind == Kind::kObject ? 1 : 0;
      std::size_t index = 0;
      for (node += 1 + key_nodes; after(node) <= target; ++index) node = after(node) + key_nodes;
      path +=
          key_nodes != 0 ? fmt::format(".{:.100}", text_of(node - 1)) : fmt::format("[{}]", index);
    }
    return path;
  }

  void print(std::uint32_t node, std::size_t max_bytes, std::string& out) const {
    const Kind kind = nodes[node].kind;
    if (kind == Kind::kNull) out += "null";
    if (kind == Kind::kBool) out += nodes[node].size != 0 ? "true" : "false";
    if (kind == Kind::kNumber) out += text_of(node).substr(0, max_bytes + 1);
    if (kind == Kind::kString) out += fmt::format("\"{}\"", text_of(node).substr(0, max_bytes));
    if (kind < Kind::kArray) return;
    const bool object = kind == Kind::kObject;
    out += object ? '{' : '[';
    for (std::uint32_t child = node + 1, i = 0; child != after(node) && out.size() <= max_bytes;
         child = after(child), ++i) {
      if (i > 0) out += object && i % 2 == 1 ? ": " : ", ";
      print(child, max_bytes, out);
    }
    out += object ? '}' : ']';
  }

  // The parser's events, by its names for them.
  bool Null() { return add(Kind::kNull, 0, 0); }
  bool Bool(bool value) { return add(Kind::kBool, 0, value ? 1 : 0); }
  bool RawNumber(const char* start, std::uint32_t size, bool /*copy*/) {
    return add(Kind::kNumber, start - text.data(), size);
  }
  bool String(const char* start, std::uint32_t size, bool /*copy*/) {
    // The parser lets the second half of a surrogate pair stand alone.
    const std::string_view string(start, size);
    if (string.find('\xED') != string.npos && !is_utf8(string)) {
      throw Error(ErrorCode::kMalformed,
                  fmt::format("the string at byte {} is not UTF-8", start - text.data()))
          .within(file);
    }
    return add(Kind::kString, start - text.data(), size);
  }
  bool StartObject() { return enter(Kind::kObject); }
  bool StartArray() { return enter(Kind::kArray); }
  bool EndObject(std::uint32_t members) { return leave(members); }
  bool EndArray(std::uint32_t items) { return leave(items); }

  bool add(Kind kind, std::ptrdiff_t place, std::uint32_t size) {
    nodes.push_back({kind, static_cast<std::uint32_t>(place), size});
    return nodes.size() <= limits::kJsonValues;
  }

  bool enter(Kind kind) {
    open.push_back(static_cast<std::uint32_t>(nodes.size()));
    return add(kind, 0, 0) && open.size() <= limits::kJsonDepth;
  }

  bool leave(std::uint32_t size) {
    nodes[open.back()].place = static_cast<std::uint32_t>(nodes.size());
    nodes[open.back()].size = size;
    open.pop_back();
    return true;
  }
};

Json Json::parse(std::string text, std::string_view file) {
  const auto failure = [&](ErrorCode code, std::string_view cause) {
    return Error(code, cause).within(file);
  };
  if (text.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw failure(ErrorCode::kLimit, "JSON may have 4 GiB at most");
  }
  if (text.find('\0') != text.npos || !is_utf8(text)) {
    throw failure(ErrorCode::kMalformed, "this is not UTF-8 text; save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) std::fill_n(text.begin(), kByteOrderMark.size(), ' ');

  auto document = std::make_shared<Document>();
  document->file = file;
  document->text = std::move(text);
  document->nodes.reserve(document->text.size() / 12);  // Enough for an indented file.
  rapidjson::InsituStringStream stream(document->text.data());
  const rapidjson::ParseResult result =
      rapidjson::Reader()
          .Parse<rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                 rapidjson::kParseNumbersAsStringsFlag>(stream, *document);
  if (result.Code() == rapidjson::kParseErrorTermination) {
    throw failure(ErrorCode::kLimit, fmt::format("JSON may have {} values in {} levels at most",
                                                 limits::kJsonValues, limits::kJsonDepth));
  }
  if (result.IsError()) {
    throw failure(ErrorCode::kMalformed,
                  fmt::format("the JSON is not valid at byte {}: {}", result.Offset(),
                              rapidjson::GetParseError_En(result.Code())));
  }

  return {std::move(document), 0};
}

Json::Kind Json::kind() const noexcept {
  return document_ && missing_.empty() ? document_->nodes[node_].kind : Kind::kNull;
}

bool Json::expect(Kind wanted, std::string_view description) const {
  if (*this && kind() != wanted) throw mismatch(description);
  return static_cast<bool>(*this);
}

Error Json::mismatch(std::string_view description) const {
  return error(ErrorCode::kMalformed,
               *this ? fmt::format("must be {}, not {}", description, to_string(60))
                     : fmt::format("is missing; it must be {}", description));
}

Json Json::operator[](std::string_view key) const {
  std::uint32_t found = 0;
  for_each_member([&](std::string_view name, const Json& value) {
    if (name == key) found = value.node_;
  });
  if (found != 0) return {document_, found};
  return {document_, node_, fmt::format("{}.{}", missing_, key)};
}

template <class T>
T Json::as() const {
  if constexpr (std::is_same_v<T, bool>) {
    if (!is_bool()) throw mismatch("true or false");
    return document_->nodes[node_].size != 0;
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (is_number()) {
      if (const auto whole = to_number<T>(document_->text_of(node_))) return *whole;
      const double real = to_number<double>(document_->text_of(node_)).value_or(0.5);
      if (real == std::floor(real) && std::abs(real) < 0x1p53 &&
          std::in_range<T>(static_cast<std::int64_t>(real))) {
        return static_cast<T>(real);
      }
    }
    throw mismatch(fmt::format("a whole number from {} to {}", Limits::min(), Limits::max()));
  } else if constexpr (std::is_floating_point_v<T>) {
    const auto real = is_number() ? to_number<double>(document_->text_of(node_)) : std::nullopt;
    if (!real || (std::isfinite(*real) && std::abs(*real) > std::numeric_limits<T>::max())) {
      throw mismatch(is_number() ? "a number that a float can hold" : "a number");
    }
    return static_cast<T>(*real);
  } else {
    if (!is_string()) throw mismatch("a string");
    return T(document_->text_of(node_));
  }
}

template bool Json::as() const;
template std::int32_t Json::as() const;
template std::uint32_t Json::as() const;
template std::int64_t Json::as() const;
template std::uint64_t Json::as() const;
template float Json::as() const;
template double Json::as() const;
template std::string Json::as() const;
template std::string_view Json::as() const;

std::size_t Json::size() const {
  return is_object() || expect(Kind::kArray, "a list") ? document_->nodes[node_].size : 0;
}

void Json::for_each_item(const std::function<void(const Json&)>& visit) const {
  if (!expect(Kind::kArray, "a list")) return;
  const std::uint32_t end = document_->after(node_);
  for (Json item(document_, node_ + 1); item.node_ != end;) {
    visit(item);
    item.node_ = document_->after(item.node_);
  }
}

void Json::for_each_member(const std::function<void(std::string_view, const Json&)>& visit) const {
  if (!expect(Kind::kObject, "an object")) return;
  const std::uint32_t end = document_->after(node_);
  for (Json value(document_, node_ + 2); value.node_ < end;) {
    visit(document_->text_of(value.node_ - 1), value);
    value.node_ = document_->after(value.node_) + 1;
  }
}

std::vector<Json> Json::items() const {
  std::vector<Json> result;
  for_each_item([&](const Json& item) { result.push_back(item); });
  return result;
}

std::vector<Json::Member> Json::members() const {
  std::vector<Member> result;
  for_each_member([&](std::string_view key, const Json& value) { result.push_back({key, value}); });
  return result;
}

std::string Json::to_string(std::size_t max_bytes) const {
  if (!*this) return "null";
  std::string out;
  document_->print(node_, max_bytes, out);
  return out.size() > max_bytes ? out.substr(0, max_bytes) + "..." : out;
}

Error Json::error(ErrorCode code, std::string_view complaint) const {
  std::string path = (document_ ? document_->path_of(node_) : "") + missing_;
  if (path.starts_with('.')) path.erase(0, 1);
  const Error result(code, path.empty() ? fmt::format("the JSON {}", complaint)
                                        : fmt::format("\"{}\" {}", path, complaint));
  return document_ ? result.within(document_->file) : result;
}

}  // namespace quantmill
