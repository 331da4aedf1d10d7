// llama-gguf's TensorData message. To use it, configure with -DQUANTMILL_PROTOBUF=ON and link
// quantmill::protobuf.
#pragma once

#include <string>
#include <string_view>

#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// The message lists dimensions with the row length first; the tensor has them outermost first.
struct TensorData {
  /// Safe on untrusted input. Each fault has its code: kMalformed for bad protobuf, kWrongFormat
  /// for a name that is not UTF-8, kUnknownType, kBadShape, kSizeMismatch, and kLimit for the rank
  /// or a message of 2 GiB.
  static TensorData parse(std::string_view message);

  /// Throws kUnknownType for a type without an id, and kWrongFormat and kLimit as above.
  std::string serialize() const;

  std::string name;  ///< Empty for none.
  Tensor tensor;
};

}  // namespace quantmill
