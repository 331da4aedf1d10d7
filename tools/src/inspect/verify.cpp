#include "quantmill/tools/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "inspect/fit/fit.h"
#include "inspect/stretches.h"
#include "model/keys.h"
#include "quantmill/gguf/compatibility.h"
#include "quantmill/quant/codec.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/model/roles.h"

namespace quantmill {
namespace {

/// What the threads have found out about one tensor so far.
struct TensorFindings {
  /// For each matrix that should hold weights, whether it has a value other than zero.
  std::vector<std::atomic<bool>> nonzero;
  std::optional<std::uint64_t> first_not_finite;
};

/// One for a matrix of weights, the number of experts for a stack of them, and otherwise none.
/// Biases, LoRA factors and the like may well be zero.
std::uint64_t weight_matrices(const NamedTensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.elements() == 0 || shape.rows() == 1 || !tensor.name().ends_with("weight") ||
      tensor.name().find("lora") != std::string::npos) {
    return 0;
  }
  const bool stack = shape.rank() == 3 && why_not_quantized(tensor.name(), shape).empty();
  return stack ? shape[0] : 1;
}

/// Whole blocks that were read.
struct BlockRun {
  DType type;
  std::span<const std::byte> bytes;

  std::span<const std::byte> part(std::uint64_t first, std::uint64_t count) const {
    return bytes.subspan(byte_size(type, first), byte_size(type, count));
  }
};

/// The place of the first value in the first block that is not finite, given that there is one.
std::uint64_t find_not_finite(const BlockRun& blocks, std::uint64_t count) {
  const std::uint64_t block = block_values(blocks.type);
  std::uint64_t first = 0;
  while (count > block) {
    const std::uint64_t half = count / block / 2 * block;
    const bool later = all_finite(blocks.type, blocks.part(first, half));
    first += later ? half : 0;
    count = later ? count - half : half;
  }
  return first;
}

/// Zero has many encodings, so this decodes. Real weights end it within its first step.
bool has_nonzero(const BlockRun& blocks, std::uint64_t first, std::uint64_t end) {
  std::array<float, 4096> buffer;
  for (; first < end; first += buffer.size()) {
    const std::span values =
        std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), end - first));
    decode(blocks.type, blocks.part(first, values.size()), values);
    if (std::ranges::any_of(values, [](float value) { return value != 0; })) return true;
  }
  return false;
}

/// Notes which of the tensor's matrices `count` of its values, from `first` on, show not to be
/// zero.
void note_nonzero(const Shape& shape, const BlockRun& blocks, std::uint64_t first,
                  std::uint64_t count, std::span<std::atomic<bool>> nonzero) {
  for (std::uint64_t at = 0; at < count && !nonzero.empty();) {
    const std::uint64_t matrix_values = shape.elements() / nonzero.size();
    const std::uint64_t matrix = (first + at) / matrix_values;
    const std::uint64_t end = std::min(count, (matrix + 1) * matrix_values - first);
    if (!nonzero[matrix] && has_nonzero(blocks, at, end)) nonzero[matrix] = true;
    at = end;
  }
}

/// Fills in `nonzero`, and returns the first place that is not finite.
std::optional<std::uint64_t> examine_stretch(const TensorSource& tensor, const Stretch& stretch,
                                             std::span<std::atomic<bool>> nonzero,
                                             SourceReader& reader) {
  // Reads of 32 KiB cost a quarter more, and mapping the pages in and out costs no less.
  constexpr std::uint64_t kReadBytes = 256 << 10;
  const std::uint64_t step = kReadBytes / block_bytes(tensor.type()) * block_values(tensor.type());
  std::optional<std::uint64_t> not_finite;
  for (std::uint64_t at = 0; at < stretch.count; at += step) {
    const std::uint64_t first = stretch.first + at;
    const std::uint64_t count = std::min(step, stretch.count - at);
    const SourceReader::Scratch bytes(reader, byte_size(tensor.type(), count));
    tensor.read(first, bytes.span(), reader);
    const BlockRun blocks{tensor.type(), bytes.span()};
    note_nonzero(tensor.shape(), blocks, first, count, nonzero);
    if (!not_finite && !all_finite(blocks.type, blocks.bytes)) {
      not_finite = first + find_not_finite(blocks, count);
    }
  }
  return not_finite;
}

void report_findings(const NamedTensor& tensor, const TensorFindings& findings,
                     Verification& result) {
  const std::string name = printable(tensor.name());
  if (const std::optional place = findings.first_not_finite) {
    const std::uint64_t length = tensor.shape().row_length();
    result.errors.push_back(fmt::format(
        "tensor \"{}\" has a {} that is not finite (NaN or infinity), first in row {} at column {}",
        name, is_quantized(tensor.type()) ? "scale" : "value", *place / length, *place % length));
  }
  const std::ptrdiff_t zero = std::count(findings.nonzero.begin(), findings.nonzero.end(), false);
  if (zero == 0) return;
  if (zero == std::ssize(findings.nonzero)) {
    result.errors.push_back(fmt::format("tensor \"{}\" is all zeros", name));
  } else {
    const auto first = std::find(findings.nonzero.begin(), findings.nonzero.end(), false);
    result.warnings.push_back(
        fmt::format("tensor \"{}\" is all zeros in {} of its {} matrices, first in number {}", name,
                    zero, findings.nonzero.size(), first - findings.nonzero.begin()));
  }
}

}  // namespace

Verification verify(const Model& model, int threads, const ReadProgress& progress) {
  const std::span tensors = model.tensors();
  std::vector<TensorFindings> findings(tensors.size());
  std::vector<Stretch> stretches;
  const bool is_imatrix = kind_of(model.metadata()) == "imatrix";
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const DType type = tensors[i].type();
    if (!is_quantized(type) && type_info(type).kind != TypeKind::kFloat) continue;
    // llama-imatrix writes NaN for the statistics that a tensor does not have.
    if (is_imatrix && tensors[i].name().ends_with(".stats")) continue;
    findings[i].nonzero = std::vector<std::atomic<bool>>(weight_matrices(tensors[i]));
    add_stretches(stretches, i, tensors[i].shape().elements());
  }

  std::vector<std::optional<std::uint64_t>> not_finite(stretches.size());
  const std::thread::id caller = std::this_thread::get_id();
  ReaderPool().parallel_for(stretches.size(), threads, [&](std::size_t i, SourceReader& reader) {
    const std::size_t item = stretches[i].item;
    not_finite[i] =
        examine_stretch(*stored(tensors[item]), stretches[i], findings[item].nonzero, reader);
    if (progress && std::this_thread::get_id() == caller)
      progress(static_cast<double>(i) / static_cast<double>(stretches.size()));
  });
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    std::optional<std::uint64_t>& first = findings[stretches[i].item].first_not_finite;
    if (!first) first = not_finite[i];
  }

  Verification result;
  for (std::size_t i = 0; i < tensors.size(); ++i) report_findings(tensors[i], findings[i], result);
  if (model.shards().empty()) return result;
  for (std::string& line : llama_cpp_objections(model)) result.warnings.push_back(std::move(line));
  check_vocabulary_fit(model.metadata(), result);
  check_tensor_fit(model, result);
  return result;
}

}  // namespace quantmill
