#include "diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "encoding.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view what;
};

constexpr std::string_view kPreGguf =
    "a legacy GGML file from before GGUF; convert the model again";
constexpr std::string_view kPickle = "a Python pickle, such as an old PyTorch checkpoint";

constexpr std::array<Signature, 18> kSignatures{{
    {"PK\3\4", "a zip archive, such as a PyTorch checkpoint"},
    {"\x80\2", kPickle},
    {"\x80\3", kPickle},
    {"\x80\4", kPickle},
    {"\x80\5", kPickle},
    {"lmgg", kPreGguf},
    {"fmgg", kPreGguf},
    {"tjgg", kPreGguf},
    {"algg", kPreGguf},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
    {"\xfd\x37zXZ", "compressed with xz; unpack it first"},
    {"BZh", "compressed with bzip2; unpack it first"},
    {"7z\xbc\xaf", "a 7-Zip archive; unpack it first"},
    {"MZqFpD", "a llamafile; unzip it to get the model"},
    {"\0\5\x16\7"sv, "the attributes that macOS saves beside a file, not the file itself"},
}};

/// What text that begins with `head` is, or empty if it is not text.
std::string describe_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  const auto is_binary = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
  if (std::ranges::any_of(head, is_binary)) return {};
  if (head.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer; fetch the model itself with `git lfs pull`";
  }
  if (head.starts_with('<')) return "a web page (HTML or XML), saved in place of the download";
  return fmt::format("{} that begins \"{}\"", head.starts_with('{') ? "JSON text" : "text",
                     head.substr(0, 60));
}

std::string describe_format(std::string_view head) {
  // A 64-bit length comes first, which may look like any signature, and then a JSON object.
  if (head.size() > 9 && head.substr(4, 5) == "\0\0\0\0{"sv) return "a safetensors file";
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return std::string(signature.what);
  }
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive; unpack it first";
  if (head.find_first_not_of('\0') == head.npos) {
    return "all zeros at the start, like an unfinished download";
  }
  return describe_text(head);
}

struct ForeignType {
  std::uint32_t id;
  std::string_view name;
};

constexpr std::array<ForeignType, 8> kRetiredTypes{{
    {4, "Q4_2"},
    {5, "Q4_3"},
    {31, "Q4_0_4_4"},
    {32, "Q4_0_4_8"},
    {33, "Q4_0_8_8"},
    {36, "IQ4_NL_4_4"},
    {37, "IQ4_NL_4_8"},
    {38, "IQ4_NL_8_8"},
}};

constexpr std::array<ForeignType, 3> kBitnetTypes{{{36, "I2_S"}, {37, "I8_S"}, {38, "TL1"}}};

constexpr std::array<ForeignType, 2> kPrismTypes{{{142, "PQ2_0"}, {143, "PTQ1_0"}}};

constexpr auto kIkTypes = std::to_array<ForeignType>({
    {97, "Q8_0_X4"},    {98, "Q8_1_X4"},     {99, "Q8_2_X4"},    {133, "Q6_0"},
    {134, "IQ1_BN"},    {135, "IQ2_BN"},     {136, "Q8_K64"},    {137, "IQ2_K"},
    {138, "IQ3_K"},     {139, "IQ4_K"},      {140, "IQ5_K"},     {141, "IQ6_K"},
    {142, "IQ2_TN"},    {143, "IQ1_TN"},     {144, "IQ4_KS"},    {145, "IQ2_KS"},
    {146, "IQ4_KSS"},   {147, "Q8_K16"},     {148, "Q8_K32"},    {149, "Q8_KR8"},
    {150, "Q8_K128"},   {151, "Q8_KV"},      {152, "IQ5_KS"},    {153, "IQ2_KT"},
    {154, "IQ3_KT"},    {155, "IQ4_KT"},     {156, "IQ3_KS"},    {157, "IQ2_KL"},
    {158, "IQ1_KT"},    {202, "Q4_0_R8"},    {206, "Q5_0_R4"},   {208, "Q8_0_R8"},
    {210, "Q2_K_R4"},   {211, "Q3_K_R4"},    {212, "Q4_K_R4"},   {213, "Q5_K_R4"},
    {214, "Q6_K_R4"},   {216, "IQ2_XXS_R4"}, {217, "IQ2_XS_R4"}, {218, "IQ3_XXS_R4"},
    {219, "IQ1_S_R4"},  {220, "IQ4_NL_R4"},  {221, "IQ3_S_R4"},  {222, "IQ2_S_R4"},
    {223, "IQ4_XS_R8"}, {229, "IQ1_M_R4"},   {230, "BF16_R16"},  {233, "Q6_0_R4"},
    {335, "IQ2_BN_R4"}, {337, "IQ2_K_R4"},   {338, "IQ3_K_R4"},  {339, "IQ4_K_R4"},
    {340, "IQ5_K_R4"},  {344, "IQ4_KS_R4"},  {352, "IQ5_KS_R4"}, {353, "MXFP4_R8"},
    {397, "Q8_K_R16"},  {398, "Q8_KV_R8"},   {399, "Q8_K_R8"},
});

std::string_view foreign_name(std::span<const ForeignType> types, std::uint32_t id) {
  const auto found = std::ranges::find(types, id, &ForeignType::id);
  return found == types.end() ? std::string_view() : found->name;
}

bool consists_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == text.npos;
}

}  // namespace

Error refusal_of_format(std::span<const std::byte> bytes) {
  const std::string_view head = as_text(bytes).substr(0, 512);
  if (head.empty()) return {ErrorCode::kTruncated, "the file is empty"};
  if (kGgufMagic.starts_with(head)) {
    return {ErrorCode::kTruncated, fmt::format("the file is cut off after {} bytes", head.size())};
  }
  const std::string what = describe_format(head);
  if (what.empty()) {
    return {ErrorCode::kWrongFormat,
            fmt::format(R"(not a GGUF file: it begins with "{}", not "GGUF")", head.substr(0, 4))};
  }
  return {ErrorCode::kWrongFormat, fmt::format("not a GGUF file: it is {}", what)};
}

Error refusal_of_type(std::uint32_t id) {
  const std::string_view retired = foreign_name(kRetiredTypes, id);
  std::string what = "unknown; the file is damaged, or newer than this version of quantmill";
  if (const std::string_view name = foreign_name(kBitnetTypes, id); !name.empty()) {
    what = fmt::format("bitnet.cpp's {} or the retired {}, which are not supported", name, retired);
  } else if (!retired.empty()) {
    what = fmt::format("the retired {}; quantize the original model again", retired);
  } else if (const std::string_view prism = foreign_name(kPrismTypes, id); !prism.empty()) {
    what = fmt::format("{} of PrismML's fork or {} of ik_llama.cpp, which are not supported", prism,
                       foreign_name(kIkTypes, id));
  } else if (const std::string_view own = foreign_name(kIkTypes, id); !own.empty()) {
    what = fmt::format("{}, which only the fork ik_llama.cpp reads", own);
  }
  return {ErrorCode::kUnknownType, fmt::format("type {} is {}", id, what)};
}

std::string_view collision_note(DType type) noexcept {
  switch (type) {
    case DType::MXFP4:
      return " (if the file is from bitnet.cpp, this is its type TL2, which is not supported)";
    case DType::Q2_0:
      return " (type 42 is also the Q2_0 of PrismML's fork, with blocks of 128 values instead of "
             "64, "
             "and bitnet.cpp's TL2; neither is supported)";
    case DType::F8_E4M3:
      return " (if the file is from a fork of llama.cpp, its type 43 may not be F8_E4M3)";
    default:
      return "";
  }
}

bool is_raw_piece_name(std::string_view path) noexcept {
  constexpr std::string_view kExtension = ".gguf";
  const std::string_view name = path.substr(path.rfind('/') + 1);
  // What follows it in model.gguf.part1of2, model.gguf-split-a, model.gguf.001 and model.gguf.aa.
  std::string_view tail;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (equal_ignoring_case(name.substr(at, kExtension.size()), kExtension)) {
      tail = name.substr(at + kExtension.size());
    }
  }
  tail.remove_prefix(std::min(tail.find_first_not_of(".-_"), tail.size()));
  // A bare ".part" is a browser's unfinished download.
  if (tail.starts_with("part")) return tail.size() > 4 && tail != "partial";
  return tail.starts_with("split") || consists_of(tail, "0123456789") ||
         (tail.size() <= 2 && consists_of(tail, "abcdefghijklmnop"));
}

}  // namespace quantmill
