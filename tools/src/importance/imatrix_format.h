// The names in an imatrix, which reading and writing share.
#pragma once

#include <cstdint>
#include <string_view>

namespace quantmill {

inline constexpr std::string_view kSumsSuffix = ".in_sum2";
inline constexpr std::string_view kCountsSuffix = ".counts";
inline constexpr std::string_view kDatasetsKey = "imatrix.datasets";
inline constexpr std::string_view kChunkCountKey = "imatrix.chunk_count";
inline constexpr std::string_view kChunkSizeKey = "imatrix.chunk_size";

/// The legacy format counts chunks and does not say how long they were. This is the default.
inline constexpr std::uint32_t kUsualChunkTokens = 512;

}  // namespace quantmill
