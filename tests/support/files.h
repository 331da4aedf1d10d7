// Small GGUF files for tests, in memory and on disk.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/model.h"

namespace quantmill::test {

/// Whether std::filesystem can make symbolic links, which MinGW's cannot.
#ifdef _WIN32
inline constexpr bool kHasLinks = false;
#else
inline constexpr bool kHasLinks = true;
#endif

/// The whole file that holds these parts.
inline Bytes gguf_bytes(const Metadata& metadata, const std::vector<NamedTensor>& tensors = {}) {
  std::vector<TensorSpec> specs;
  specs.reserve(tensors.size());
  for (const NamedTensor& tensor : tensors)
    specs.push_back({tensor.name(), tensor.type(), tensor.shape()});
  FileLayout layout = lay_out(metadata, specs);
  layout.header.resize(layout.file_bytes);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    std::ranges::copy(tensors[i].stored().span(), layout.header.data() + layout.offsets[i]);
  }
  return Bytes(std::move(layout.header));
}

/// An F32 tensor of the values 0, 1, 2 and so on.
inline NamedTensor counting_tensor(std::string name, const Shape& shape) {
  std::vector<float> values(shape.elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  return {std::move(name), {DType::F32, shape, Bytes::copy_of(std::as_bytes(std::span(values)))}};
}

/// A folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder() { EXPECT_TRUE(std::filesystem::create_directory(path_)); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path(std::string_view name) const {
    return (std::filesystem::path(path_) / name).string();
  }

  /// Returns the file's path.
  std::string write(std::string_view name, const Bytes& bytes, std::string_view before = "") const {
    std::ofstream(std::filesystem::path(path(name)), std::ios::binary)
        << before << std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return path(name);
  }

 private:
  std::string path_ = (std::filesystem::path(testing::TempDir()) / "quantmill-").string() +
                      std::to_string(std::random_device()());
};

}  // namespace quantmill::test
