#include "quantmill/tensor/error.h"

#include <fmt/core.h>

#include "quantmill/tensor/text.h"

namespace quantmill {

Error::Error(ErrorCode code, std::string_view message)
    : std::runtime_error(printable(message)), code_(code) {}

Error Error::within(std::string_view place) const {
  return {code_, fmt::format("{}: {}", place, what())};
}

}  // namespace quantmill
