// The one table that each target exports.
#include "kernel_set.h"

#include "feedback/carry.h"
#include "reading/span.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

void stream_floats(const float* from, std::size_t count, float* to, bool fence) noexcept {
  std::size_t i = 0;
  for (; i < count && reinterpret_cast<std::uintptr_t>(to + i) % sizeof(F) != 0; ++i) {
    to[i] = from[i];
  }
  for (; i + kLanes <= count; i += kLanes) stream(to + i, load(from + i));
  for (; i < count; ++i) to[i] = from[i];
  if (fence) stream_fence();
}

}  // namespace

#define QUANTMILL_ENTRY(name, ...) extern const Codec kCodec##name;
QUANTMILL_GGUF_TYPES(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY

#define QUANTMILL_ENTRY(name, ...) has_kernels(DType::name) ? &kCodec##name : nullptr,
extern constinit const KernelSet kKernels = {
    {QUANTMILL_GGUF_TYPES(QUANTMILL_ENTRY)}, stream_floats, round_inputs, pack_carry_group};
#undef QUANTMILL_ENTRY

}  // namespace quantmill::QUANTMILL_TARGET
