#include "corpus/records.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <utility>

#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

using Record = nlohmann::json;

/// The first of these members that is there and not null.
const Record* member_of(const Record& object, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto found = object.find(name); found != object.end() && !found->is_null()) {
      return &*found;
    }
  }
  return nullptr;
}

/// A string, or a list of parts of which those with text count. A call of a tool has none.
std::string content_of(const Record& message) {
  const Record* content = member_of(message, {"content", "value"});
  if (content == nullptr && message.contains("tool_calls")) return {};
  if (content != nullptr && content->is_string()) return content->get<std::string>();
  if (content == nullptr || !content->is_array()) {
    throw Error(ErrorCode::kMalformed, R"(a message needs text as its "content" or "value")");
  }
  std::string text;
  for (const Record& part : *content) {
    const Record* words = part.is_string() ? &part : member_of(part, {"text"});
    if (words != nullptr && words->is_string()) text += words->get<std::string>();
  }
  return text;
}

std::string role_in(const Record& message) {
  const Record* role = member_of(message, {"role", "from"});
  if (role == nullptr || !role->is_string()) {
    throw Error(ErrorCode::kMalformed, R"(a message needs a "role" or "from")");
  }
  const auto& name = role->get_ref<const std::string&>();
  for (const auto& [alias, usual] : {std::pair{"human", "user"},
                                     {"user", "user"},
                                     {"gpt", "assistant"},
                                     {"model", "assistant"},
                                     {"assistant", "assistant"},
                                     {"system", "system"},
                                     {"developer", "system"}}) {
    if (equal_ignoring_case(name, alias)) return usual;
  }
  return name;
}

}  // namespace

bool holds_records(const std::filesystem::path& path, std::string_view start) {
  const std::string extension = path.extension().string();
  const std::string head(start.substr(0, 1024));
  const auto starts_as = [&](const char* pattern) {
    return RE2(pattern, RE2::Latin1).Match(head, 0, head.size(), RE2::ANCHOR_START, nullptr, 0);
  };
  if (starts_as(R"re(\s*(\[\s*\{|\{ *\n)[^\[]*"(messages|conversations?)"\s*:\s*\[)re")) {
    throw Error(ErrorCode::kWrongFormat,
                fmt::format("{}: conversations must be JSON Lines, with one on each line; "
                            "`jq -c '.[]'` makes that of a list",
                            path.string()));
  }
  return equal_ignoring_case(extension, ".jsonl") || equal_ignoring_case(extension, ".ndjson") ||
         starts_as(R"re(\s*\{.*"(messages|conversations?|text)" *:)re");
}

std::string text_of_record(std::string_view line, const ModelTokenizer& tokenizer) {
  const Record record = Record::parse(line, nullptr, /*allow_exceptions=*/false);
  if (record.is_discarded()) throw Error(ErrorCode::kMalformed, "this is not JSON");
  const Record* turns = member_of(record, {"messages", "conversations", "conversation"});
  if (turns == nullptr || !turns->is_array()) {
    const Record* text = member_of(record, {"text"});
    if (text != nullptr && text->is_string()) return text->get<std::string>();
    if (text == nullptr && record.contains("text")) return {};
    throw Error(ErrorCode::kMalformed,
                R"(a line needs a list of "messages" or "conversations", or a "text")");
  }
  std::vector<ChatMessage> messages;
  for (const Record& turn : *turns) messages.push_back({role_in(turn), content_of(turn)});
  if (messages.empty()) return {};
  if (auto text = tokenizer.format(messages, false)) return std::move(*text);
  throw Error(
      ErrorCode::kUnsupported,
      fmt::format(R"({}; write the conversations out, as {{"text": ...}})",
                  tokenizer.has_template() ? "libllama does not know the model's chat template"
                                           : "the model has no chat template"));
}

std::string records_of(std::span<const Tokens> sequences, const ModelTokenizer& tokenizer) {
  std::string lines;
  for (const Tokens& tokens : sequences) {
    lines += Record{{"text", tokenizer.text_of(tokens)}}.dump(-1, ' ', false,
                                                              Record::error_handler_t::replace);
    lines += '\n';
  }
  return lines;
}

}  // namespace quantmill
