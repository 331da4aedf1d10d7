// The reader of GGUF headers.
#pragma once

#include <string>
#include <vector>

#include "cursor.h"
#include "quantmill/gguf/model.h"

namespace quantmill {

/// Reads files one after another, and makes a model of them.
class ShardReader {
 public:
  /// Checks one file on its own and appends it. Errors begin with `name`.
  const Shard& read(std::string name, const Bytes& bytes);

  const std::vector<Shard>& shards() const noexcept { return shards_; }
  std::size_t tensor_count() const noexcept { return tensors_.size(); }

  /// Throws if a tensor's name appears twice.
  Model finish() &&;

 private:
  void read_header(Shard& shard);

  std::vector<Shard> shards_;
  std::vector<NamedTensor> tensors_;
};

}  // namespace quantmill
