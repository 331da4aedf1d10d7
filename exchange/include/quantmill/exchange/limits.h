// The most that the exchange formats may hold. Readers throw kLimit beyond.
#pragma once

#include <cstdint>

namespace quantmill::limits {

/// Of a safetensors header, as in the reference reader, and of an index or a config.json.
inline constexpr std::uint64_t kSafetensorsJsonBytes = 100'000'000;
inline constexpr std::uint64_t kSafetensorsTensors = 1 << 20;  ///< In all shards together.
inline constexpr std::uint64_t kSafetensorsShards = 1 << 14;

inline constexpr std::uint64_t kGqliteJsonBytes = 1 << 29;
inline constexpr std::uint64_t kTensorDataBytes = (1U << 31) - 1;  ///< Protobuf's own limit.

/// In any JSON text: the numbers, strings, arrays and objects, and how deep they nest.
inline constexpr std::uint64_t kJsonValues = 1 << 25;
inline constexpr std::uint64_t kJsonDepth = 32;

}  // namespace quantmill::limits
