// A folder's tensors under the names that a family's table uses.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/families/table.h"
#include "quantmill/tools/source/source.h"

namespace quantmill::family {

/// Those names lack the prefixes of a multimodal model and of the class with a head. It keeps track
/// of the tensors that were used, so that none is lost in silence.
class FolderTensors {
 public:
  /// `tensors` must outlive it, and `place` starts its errors. Throws kMalformed if two tensors
  /// have one name.
  FolderTensors(std::span<const SourceTensor> tensors, const Family& family, std::string place);

  /// Null if there is none.
  const SourceTensor* find(std::string_view name) const;
  /// Throws kNotFound.
  const SourceTensor& at(std::string_view name) const;
  /// The same, and counts it as used.
  const SourceTensor& take(std::string_view name);
  /// Of tied tensors some writers keep the output. This makes it the embedding, if there is none.
  void adopt_output();
  /// Whether it has an output and an embedding whose values differ. This reads them.
  bool output_differs() const;
  /// Counts all whose names start with `prefix` as used, and returns how many they are.
  std::size_t leave_out(std::string_view prefix);

  /// Warns of the parts of a multimodal model that were not used. Throws kMalformed for any other
  /// tensor that was not, unless the family drops it or it is `spare`.
  void check_rest(const std::set<std::string>& spare, std::vector<std::string>& warnings) const;

  Error error(ErrorCode code, std::string_view name, std::string_view complaint) const;

 private:
  struct Entry {
    const SourceTensor* tensor;
    bool used = false;
  };

  bool is_dropped(std::string_view name) const;

  const Family& family_;
  std::string place_;
  std::string prefix_;  ///< What the folder has before a layer's name.
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace quantmill::family
