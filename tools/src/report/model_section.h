// The HTML on one model: where its bytes went, and its map.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "quantmill/tensor/dtype.h"
#include "quantmill/tensor/shape.h"

namespace quantmill {

struct ReportedTensor {
  std::string name;
  Shape shape;
  std::optional<DType> from;  ///< Empty if the source has no such tensor.
  DType type = DType::F32;
  std::optional<double> relative_error = {};  ///< Empty if it is not known.
  std::string note = {};
};

/// One model against its source. All strings are plain text, and may hold any bytes.
struct ReportedModel {
  std::string name;
  std::uint64_t file_bytes = 0;
  std::string meaning_of_error;  ///< Empty if errors were not measured.
  std::vector<std::pair<std::string, std::string>> facts = {};
  std::vector<ReportedTensor> tensors = {};
  std::string note = {};

  bool has_errors() const noexcept { return !meaning_of_error.empty(); }
};

std::string model_section(const ReportedModel& model);

}  // namespace quantmill
