// Dividing all of a model's values among threads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "quantmill/tools/source/source_reader.h"

namespace quantmill {

/// A run of a tensor's values. It starts on a block boundary of every type.
struct Stretch {
  std::size_t item = 0;  ///< Which tensor, in the caller's numbering.
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// So many values are read at once. They are then still in the core's cache when they are used.
inline constexpr std::uint64_t kValuesPerRead = 1 << 16;

/// Appends stretches of at most 2^20 values that cover `values` of them.
void add_stretches(std::vector<Stretch>& stretches, std::size_t item, std::uint64_t values);

/// Readers that keep their files and buffers from one task to the next.
class ReaderPool {
 public:
  /// As quantmill::parallel_for(), and each call has a reader that no other thread is using.
  void parallel_for(std::size_t count, int threads,
                    const std::function<void(std::size_t, SourceReader&)>& task);

 private:
  std::unique_ptr<SourceReader> borrow();

  std::mutex mutex_;
  std::vector<std::unique_ptr<SourceReader>> idle_;
};

}  // namespace quantmill
