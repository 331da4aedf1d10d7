// The output of --json.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace quantmill::cli {

using Json = nlohmann::ordered_json;

/// Prints plain ASCII on standard output. Bytes that are not UTF-8 become U+FFFD.
inline void print_json(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', true, Json::error_handler_t::replace));
}

}  // namespace quantmill::cli
