// The most that a GGUF file may hold. Reader and writer throw kLimit beyond, before they allocate.
#pragma once

#include <cstdint>

namespace quantmill::limits {

inline constexpr std::uint64_t kKeys = 1 << 16;
inline constexpr std::uint64_t kTensors = 1 << 20;  ///< In all shards together.
inline constexpr std::uint64_t kNameBytes = 4096;   ///< Of a tensor's name.
inline constexpr std::uint64_t kKeyBytes = 65535;   ///< As the specification has it.
inline constexpr std::uint64_t kStringBytes = 256 << 20;
inline constexpr std::uint64_t kArrayItems = 1 << 26;
inline constexpr std::uint64_t kArrayDepth = 16;
inline constexpr std::uint64_t kHeaderBytes = 1 << 30;
inline constexpr std::uint64_t kShards = 65535;  ///< `split.count` has 16 bits.

}  // namespace quantmill::limits
