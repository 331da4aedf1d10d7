#include <fmt/core.h>

#include <cmath>

#include "quantmill/tools/import.h"
#include "text/numbers.h"

namespace quantmill {

Adapter parse_adapter(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == text.npos || FileStamp::of(text)) return {text};
  const std::string_view path = text.substr(0, colon);
  const auto scale = to_number<double>(text.substr(colon + 1));
  if (scale && std::isfinite(*scale)) return {path, *scale};
  if (!FileStamp::of(path)) return {text};
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("`lora`: \"{}\" is not a scale such as 0.5", text.substr(colon + 1)));
}

}  // namespace quantmill
