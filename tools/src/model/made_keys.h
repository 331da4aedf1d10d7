// The keys in which a quantized file says how it was made. None depends on a time or a folder, and
// none changes its size with a target's digits.
#pragma once

#include <string_view>

namespace quantmill {

inline constexpr std::string_view kMadeKeys = "quantize.quantmill.";
inline constexpr std::string_view kMadeVersionKey = "quantize.quantmill.version";
inline constexpr std::string_view kMadeEffortKey = "quantize.quantmill.effort";
/// Whether any tensor was rounded with error feedback.
inline constexpr std::string_view kMadeFeedbackKey = "quantize.quantmill.feedback";
/// Present only if each matrix was fitted to the outputs of the quantized layers before it.
// One of these four, unless `like` alone chose the types.
inline constexpr std::string_view kMadePresetKey = "quantize.quantmill.preset";
inline constexpr std::string_view kMadeSizeKey = "quantize.quantmill.target_size";
inline constexpr std::string_view kMadeBitsKey = "quantize.quantmill.target_bpw";
inline constexpr std::string_view kMadeMemoryKey = "quantize.quantmill.target_memory";
// Beside a memory.
inline constexpr std::string_view kMadeContextKey = "quantize.quantmill.ctx";
inline constexpr std::string_view kMadeCacheTypeKey = "quantize.quantmill.cache_type";
/// Present only if zeros widened the feed-forward layers.
inline constexpr std::string_view kMadePaddingKey = "quantize.quantmill.pad_ffn";

}  // namespace quantmill
