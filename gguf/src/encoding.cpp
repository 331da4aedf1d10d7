#include "encoding.h"

#include <fmt/core.h>

#include "quantmill/tensor/error.h"

namespace quantmill {

void refuse_limit(std::string_view what, std::uint64_t amount, std::uint64_t limit) {
  throw Error(ErrorCode::kLimit,
              fmt::format("{} is {}, which exceeds the limit of {}", what, amount, limit));
}

void FieldWriter::raw(std::span<const std::byte> part) {
  bytes.insert(bytes.end(), part.begin(), part.end());
}

}  // namespace quantmill
