// Importance matrices, as llama-imatrix writes them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "quantmill/quant/feedback.h"
#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// Feedback whose arrays are in memory for as long as it lives.
struct HeldFeedback : Feedback {
  std::shared_ptr<const Bytes> storage = nullptr;
};

/// Holds the arrays of one matrix's Feedback, which may lie in a file.
struct StoredFeedback {
  /// Lets all threads share one packed carry.
  struct Packed {
    std::mutex mutex;
    std::weak_ptr<const Bytes> carry;
  };

  std::size_t width = 0;
  Tensor order;
  Tensor pivots;  ///< The plain ones, then the joint ones.
  Tensor carry;   ///< F32 or F16.
  std::shared_ptr<Packed> packed = std::make_shared<Packed>();
  /// The zeros that follow `carry`, for columns that pad a row: no error moves into those.
  std::size_t padding_values = 0;

  /// Brings the arrays into memory, where a file's pages stay until release(). Throws kIo.
  HeldFeedback populated() const;
  /// The same with only a packed carry, which is smaller and all that encoders need.
  HeldFeedback for_encoders() const;
  void release() const noexcept;
  /// The same with a carry of 16 bits, if those can hold it.
  StoredFeedback compact() const;
};

/// The divergence that calibration saw, or would have seen, with this tensor alone rounded to kType
/// by its importance.
struct MeasuredLoss {
  static constexpr DType kType = DType::Q4_0;

  float in_products = 0;
  float in_lookups = 0;  ///< For an output matrix that is the embedding too.
};

/// By tensor.
using MeasuredLosses = std::map<std::string, MeasuredLoss, std::less<>>;

/// For each matrix of a tensor, if calibration saw enough of it.
using MatrixFeedback = std::vector<std::optional<StoredFeedback>>;

/// One tensor's entry: the mean square of the activations that met each column of each matrix.
/// The values stay in the file until they are asked for.
struct Importance {
  Bytes sums;  ///< F32 values.
  /// What to divide by, for equal runs of `sums`. In a run whose count is 0 every weight is 1.
  std::vector<float> counts;
  /// False if all weights are zero, which means that nothing is known.
  bool known = false;
  /// How many tokens a count of 1 stands for.
  float tokens_per_count = 1;
  /// Whether it was inferred from the model's weights, without running it.
  bool guessed = false;
  /// Null unless `quantmill calibrate` wrote the imatrix.
  std::shared_ptr<const MatrixFeedback> feedback = nullptr;
  std::optional<MeasuredLoss> loss = {};

  std::uint64_t size() const noexcept { return sums.size() / sizeof(float); }
  /// Whether it has a weight for each column of each matrix of a tensor that has elements.
  bool fits(const Shape& shape) const noexcept {
    return size() == shape.row_length() * shape.matrices();
  }
  /// The weights from `first` on. Throws kOutOfRange, and kIo if the file has changed.
  void read(std::uint64_t first, std::span<float> weights) const;
  /// The feedback for this row of a tensor that the entry fits, or null.
  const StoredFeedback* feedback_for(const Shape& shape, std::uint64_t row) const noexcept;
};

/// What tells the model that an imatrix was made with from others of its shape.
struct ModelRecord {
  std::string name;
  /// A run of values from each of a few matrices, by name. Empty if nothing was recorded.
  std::map<std::string, std::vector<float>> samples = {};
};

struct Imatrix {
  /// Reads either format, and any companion with error feedback, and checks every value. It is safe
  /// on untrusted input, and throws an Error that names the file and the cause. `keep` lists texts
  /// of which an entry's name must contain one, if there are any, and `drop` texts that it must not
  /// contain.
  static Imatrix open(const std::filesystem::path& path, std::span<const std::string> keep = {},
                      std::span<const std::string> drop = {});
  /// The same without reading the companion.
  static Imatrix open_alone(const std::filesystem::path& path);
  /// The same from memory, without error feedback.
  static Imatrix from_bytes(const Bytes& bytes, std::span<const std::string> keep = {},
                            std::span<const std::string> drop = {});

  std::map<std::string, std::shared_ptr<const Importance>, std::less<>> entries;  ///< By tensor.
  std::string dataset;         ///< The first text that it was made from, or empty.
  std::uint32_t chunks = 0;    ///< How many chunks of text it saw, or 0.
  std::filesystem::path path;  ///< Empty if it came from memory.
  /// The companion that the imatrix was written with, or empty. It need not exist any more.
  std::filesystem::path companion;
  std::vector<std::string> more_datasets;  ///< Those after the first.
  std::uint32_t chunk_size = 0;            ///< In tokens, or 0 if the file does not say.
  ModelRecord model;
};

/// The companion of an imatrix: "a.feedback.gguf" for "a.gguf", and "a.dat.feedback.gguf" for
/// "a.dat".
std::filesystem::path feedback_path(const std::filesystem::path& imatrix);

}  // namespace quantmill
