// A GGUF file that libllama can load, for a model in any format.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/tools/import.h"
#include "quantmill/tools/run.h"

namespace quantmill {

/// A GGUF model is used where it lies. A checkpoint, or a model with adapters, is converted without
/// loss into a folder "quantmill-model-…" under TMPDIR, which goes with this object. One that a
/// killed process left goes at the next conversion.
class RunnableModel {
 public:
  /// `conversion` has the threads and the progress of that. Throws what open_source() and run() do,
  /// kIo before any work if the disk is too small, and kUnsupported if it is no language model.
  RunnableModel(const std::filesystem::path& path, const SourceOptions& options,
                const RunOptions& conversion = {});
  ~RunnableModel();

  const Model& model() const noexcept { return *model_; }
  /// The files that it came from, which no output may replace.
  const std::vector<Input>& inputs() const noexcept { return inputs_; }
  const std::vector<std::string>& warnings() const noexcept { return warnings_; }

 private:
  class Folder;

  std::unique_ptr<Folder> folder_;
  std::unique_ptr<Model> model_;
  std::vector<Input> inputs_;
  std::vector<std::string> warnings_;
};

}  // namespace quantmill
