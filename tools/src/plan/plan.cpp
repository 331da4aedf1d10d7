#include "quantmill/tools/plan.h"

namespace quantmill {

std::uint64_t Output::byte_size() const noexcept {
  std::uint64_t total = 0;
  for (const PlannedFile& file : files) total += file.bytes;
  return total;
}

std::uint64_t Plan::byte_size() const noexcept {
  std::uint64_t total = 0;
  for (const Output& output : outputs) total += output.byte_size();
  return total;
}

}  // namespace quantmill
