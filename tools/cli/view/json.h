// The output of --json and of --progress json.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "quantmill/tensor/error.h"

namespace quantmill::cli {

using Json = nlohmann::ordered_json;

/// Plain ASCII with a line end. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

/// As Json::update(), but it copies no list of tensors. An ordered object copies all of its values
/// whenever it grows, so room is made first.
inline void move_members(Json& object, Json members) {
  object.get_ref<Json::object_t&>().reserve(object.size() + members.size());
  for (const auto& member : members.items()) object[member.key()] = std::move(member.value());
}

/// One line for standard error.
inline std::string event_line(std::string_view kind, const Json& members) {
  Json event = {{"event", kind}};
  event.update(members);
  return json_text(event, -1);
}

/// Gives the command's result. It is printed as the program ends, in one object with the version
/// and any error.
void print_json(Json object);

/// `code` and `message`.
Json error_json(const Error& error);

}  // namespace quantmill::cli
