// What diff() takes a model's tensors to be: their names, bytes and scales.
#pragma once

#include <string>
#include <vector>

#include "quantmill/tools/diff.h"
#include "quantmill/tools/source/open_model.h"
#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

struct ComparedModel {
  struct Entry {
    ComparedTensor tensor;
    SourcePtr blocks;
    SourcePtr factors = nullptr;  ///< As scaled() takes them, or null.
  };

  Metadata metadata;
  std::vector<Entry> tensors;
  std::vector<std::string> warnings;
};

/// `opened` as it is to be compared with `other`.
ComparedModel compared_model(const OpenedModel& opened, const Model& other);

}  // namespace quantmill
