#include "quantmill/gguf/metadata.h"

#include <fmt/core.h>

namespace quantmill {

const Value* Metadata::find(std::string_view key) const noexcept {
  const auto place = places_.find(key);
  return place == places_.end() ? nullptr : &entries_[place->second].value;
}

const Value& Metadata::at(std::string_view key) const {
  if (const Value* value = find(key)) return *value;
  throw Error(ErrorCode::kNotFound, fmt::format("there is no key \"{}\"", key));
}

void Metadata::set(std::string_view key, Value value) {
  if (const auto place = places_.find(key); place != places_.end()) {
    entries_[place->second].value = std::move(value);
    return;
  }
  entries_.push_back({std::string(key), std::move(value)});
  places_.emplace(entries_.back().key, entries_.size() - 1);
}

bool Metadata::erase(std::string_view key) {
  const auto place = places_.find(key);
  if (place == places_.end()) return false;
  const std::size_t gone = place->second;
  places_.erase(place);
  entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(gone));
  for (auto& [other, index] : places_) index -= index > gone ? 1 : 0;
  return true;
}

}  // namespace quantmill
