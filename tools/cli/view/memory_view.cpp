#include "view/memory_view.h"

#include <fmt/core.h>

#include "quantmill/tools/text/sizes.h"
#include "view/json.h"

namespace quantmill::cli {

std::string memory_text(const MemoryEstimate& memory) {
  const std::string state = memory.state_bytes > 0 ? fmt::format(", {} of recurrent state",
                                                                 format_size(memory.state_bytes))
                                                   : "";
  return fmt::format(
      "{} for {} tokens: {} of weights, {} of {} cache{}, {} to compute",
      format_size(memory.total_bytes()), memory.context.ctx, format_size(memory.weight_bytes),
      format_size(memory.cache_bytes - memory.state_bytes), type_name(memory.context.cache_type),
      state, format_size(memory.compute_bytes));
}

Json memory_json(const MemoryEstimate& memory) {
  return {
      {"ctx", memory.context.ctx},           {"cache_type", type_name(memory.context.cache_type)},
      {"weight_bytes", memory.weight_bytes}, {"cache_bytes", memory.cache_bytes},
      {"state_bytes", memory.state_bytes},   {"compute_bytes", memory.compute_bytes},
      {"total_bytes", memory.total_bytes()}};
}

}  // namespace quantmill::cli
