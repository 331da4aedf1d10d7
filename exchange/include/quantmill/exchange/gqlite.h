// gqlite's binary and JSON forms of a tensor. They hold F32, F64, I8, U8 and I16; any other type
// throws kUnknownType. The readers are safe on untrusted input.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// Throws kValueTooLarge for a dimension above 2^32 - 1.
std::vector<std::byte> to_gqlite_binary(const Tensor& tensor);

/// The tensor shares the input's bytes if they are aligned. Each fault has its code: kTruncated for
/// input too short, kUnsupported for the version, kMalformed for the flags, kUnknownType, kLimit
/// for the rank, kBadShape for a count that overflows, and kSizeMismatch for the data's length.
Tensor from_gqlite_binary(const Bytes& input);

/// Throws kNotFinite for NaN and infinity, which JSON lacks, and kLimit.
std::string to_gqlite_json(const Tensor& tensor);

/// Throws as from_gqlite_binary() does, and kMalformed for bad JSON, kNotFound for a missing key,
/// kWrongFormat for another `__gql_type`, kTypeMismatch for an element that is no number of the
/// type, and kValueTooLarge for one out of its range.
Tensor from_gqlite_json(std::string_view text);

}  // namespace quantmill
