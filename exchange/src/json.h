// JSON from untrusted sources.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace quantmill {

enum class RepeatedKeys : std::uint8_t { kRefuse, kKeepLast };

/// Throws kLimit before it builds anything, and kMalformed unless the text is one object.
nlohmann::json parse_json_object(std::string_view text, std::uint64_t max_bytes,
                                 RepeatedKeys repeats = RepeatedKeys::kRefuse);

/// Throws kMalformed for a string that is not UTF-8.
std::string json_text(const nlohmann::json& value, int indent = -1);

/// These read a member of an object, and throw kMalformed if it is absent or of another kind.
const std::string& string_member(const nlohmann::json& object, const std::string& key);
std::vector<std::uint64_t> counts_member(const nlohmann::json& object, const std::string& key);

}  // namespace quantmill
