#include "quantmill/tensor/dtype.h"

#include "quantmill/tensor/text.h"

namespace quantmill {

std::optional<DType> type_from_gguf_id(std::int64_t id) noexcept {
  for (const TypeInfo& info : kGgufTypes) {
    if (static_cast<std::int64_t>(info.type) == id) return info.type;
  }
  return std::nullopt;
}

std::optional<DType> type_from_name(std::string_view name) noexcept {
  for (const TypeInfo& info : kAllTypes) {
    if (equal_ignoring_case(info.name, name)) return info.type;
  }
  return std::nullopt;
}

}  // namespace quantmill
