// A plan: where every byte of a write comes from and goes to, settled before anything is written.
//
// quantize.h, shards.h and edit.h make plans for GGUF files, and run.h carries them out. Nothing
// here assumes a file format, so a plan for another one may be filled in directly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/quant/codec.h"
#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/model/memory_use.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

struct PlannedTensor {
  /// `tensor` under its own name and in its kept type, still without a place.
  explicit PlannedTensor(SourceTensor tensor)
      : source(std::move(tensor)), name(source.name), type(source.kept_type) {}
  explicit PlannedTensor(const NamedTensor& tensor) : PlannedTensor(SourceTensor(tensor)) {}

  SourceTensor source;
  std::string name;
  DType type;
  std::string reason;  ///< Why it has this type.
  /// One row of weights for each matrix, or null.
  std::shared_ptr<const Importance> importance;
  std::size_t file = 0;      ///< Its place in Output::files.
  std::uint64_t offset = 0;  ///< From the start of that file.
  /// With QuantizeOptions::measure, from a sample of its rows: the error of its product with a
  /// typical input, relative to that product; and its part, from 0 to 1, of the model's expected
  /// loss. Empty where the values cannot be converted.
  std::optional<double> weighted_error;
  std::optional<double> loss_share;

  const Shape& shape() const noexcept { return source.shape(); }
  std::uint64_t byte_size() const { return quantmill::byte_size(type, shape()); }
  bool is_copy() const noexcept { return type == source.values->type(); }
};

/// Every byte outside the header and the tensors is zero.
struct PlannedFile {
  std::filesystem::path path;
  /// Makes the start of the file. It is a call so that many outputs need not each hold a
  /// vocabulary in memory.
  std::function<std::vector<std::byte>()> header;
  std::uint64_t bytes = 0;
  std::string kind = {};  ///< For GGUF, its general.type: "model", "adapter", "imatrix" and so on.
};

/// What an output may take the place of, besides an empty file and one that has the very bytes that
/// it would write. Never an input, a read-only file or anything but a regular file, unless said.
enum class Replace : std::uint8_t {
  kNothing,
  kSameKind,  ///< GGUF files of the kinds that are planned for their names.
  /// A GGUF model of the planned kind. But one that has no quantized tensor gives way only to
  /// floats from a float source, and not to a part or a less precise form of itself.
  kModel,
  kWritableFile,
  kOwnInput,  ///< That, or an input. Where that is a link, the link is replaced and not followed.
  kAnyFile,   ///< A read-only one too.
  kAnyFileOrInput,
};

/// Files of one folder that appear together or not at all: one model, whole or in shards.
struct Output {
  /// The file's path, or the prefix of a set. The lock and the partial files are named after it.
  std::filesystem::path name;
  /// The first is the one that readers open. It is present only while all the others are.
  std::vector<PlannedFile> files;
  std::vector<PlannedTensor> tensors;
  Replace replace = Replace::kNothing;
  std::string preset;  ///< Empty unless a preset chose the types.
  std::string target;  ///< Empty unless a budget did. As in "4.25 bits per weight".
  /// What it takes to run, if it was made for a memory.
  std::optional<MemoryEstimate> memory;
  Metadata metadata;  ///< For GGUF, the model's keys.

  std::uint64_t byte_size() const noexcept;
  /// Where the files are written until they are whole.
  std::filesystem::path partial_folder() const;
};

/// A source that several outputs share is read once.
struct Plan {
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  Effort effort = Effort::kNormal;
  /// Whether NaN and infinity are errors even in copies and in F32, which could hold them.
  bool require_finite = false;
  std::vector<std::string> warnings;

  std::uint64_t byte_size() const noexcept;
};

/// Throws kIo if a folder is missing or read-only, and kRefused if an output may not replace what
/// has its name. The planning functions and run() call it.
void check_outputs(const Plan& plan);

/// The same once the partial files are whole. A file that passed for what the plan writes by its
/// header and a sample is now compared in full.
void check_written_outputs(const Plan& plan);

/// A line that says which disk is too small for the outputs, if one is. run() refuses with it.
std::optional<std::string> lack_of_space(const Plan& plan);

}  // namespace quantmill
