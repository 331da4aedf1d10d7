// Sharing tensors with other frameworks through DLPack 1.x and its older, unversioned form.
//
// The types here are those of <dlpack/dlpack.h>, which quantmill itself does not need.
#pragma once

#include <optional>

#include "quantmill/tensor/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace quantmill {

struct DlpackOptions {
  /// Whether the consumer is known to respect the read-only mark. If not, it gets memory of its
  /// own: a private mapping of a mapped tensor, which copies only the pages that it writes, or else
  /// a copy. Its writes then neither crash nor reach a file or another tensor.
  bool honours_read_only = true;
  /// Whether the consumer may write to memory that others see, unless it is read-only memory. This
  /// gives up copy on write: the writes show in every tensor that shares the bytes.
  bool share_writes = false;
  /// True to copy always, false to throw kRefused where a copy is needed.
  std::optional<bool> copy = std::nullopt;
};

/// Hands a tensor of a plain type to a consumer, which must call the deleter once, from any thread.
/// Until then the memory lives. It is marked read-only, unless `tensor` was its last owner (pass it
/// with std::move) or the options say otherwise. Throws kUnknownType for a block type.
DLManagedTensorVersioned* to_dlpack(Tensor tensor, const DlpackOptions& options = {});

/// The same in the older form. It has no read-only mark, so no consumer can honour one.
DLManagedTensor* to_unversioned_dlpack(Tensor tensor, DlpackOptions options = {});

/// Takes over a producer's tensor, even if it throws, and calls the deleter when the last tensor
/// over that memory is gone. Elements that are not in row-major order are copied, unless `copy` is
/// false: that throws kRefused. Throws kUnsupported for another major version or memory that the
/// CPU cannot read, and kUnknownType.
Tensor from_dlpack(DLManagedTensorVersioned* managed, std::optional<bool> copy = std::nullopt);

/// The same for the older form. It cannot say that writing is allowed, so it counts as read-only.
Tensor from_dlpack(DLManagedTensor* managed, std::optional<bool> copy = std::nullopt);

}  // namespace quantmill
