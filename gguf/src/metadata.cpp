#include "quantmill/gguf/metadata.h"

#include <fmt/core.h>

#include <utility>

namespace quantmill {

Metadata::Metadata(const Metadata& other) {
  for (const auto& [key, value] : other) set(key, value);
}

Metadata& Metadata::operator=(const Metadata& other) {
  if (this != &other) *this = Metadata(other);
  return *this;
}

const Value* Metadata::find(std::string_view key) const noexcept {
  const auto place = places_.find(key);
  return place == places_.end() ? nullptr : &place->second->value;
}

const Value& Metadata::at(std::string_view key) const {
  if (const Value* value = find(key)) return *value;
  throw Error(ErrorCode::kNotFound, fmt::format("there is no key \"{}\"", key));
}

void Metadata::set(std::string_view key, Value value) {
  const auto place = places_.lower_bound(key);
  if (place != places_.end() && place->first == key) {
    place->second->value = std::move(value);
    return;
  }
  // The entry joins the others only once nothing can fail.
  std::list<Entry> added;
  added.push_back({std::string(key), std::move(value)});
  places_.emplace_hint(place, added.front().key, added.begin());
  entries_.splice(entries_.end(), added);
}

void Metadata::set_last(std::string_view key, Value value) {
  set(key, std::move(value));
  entries_.splice(entries_.end(), entries_, places_.at(key));
}

bool Metadata::erase(std::string_view key) {
  const auto place = places_.find(key);
  if (place == places_.end()) return false;
  const auto entry = place->second;
  places_.erase(place);
  entries_.erase(entry);
  return true;
}

}  // namespace quantmill
