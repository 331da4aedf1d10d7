// Finding a tensor's importance in imatrices, as any program may have written them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "importance/entry_arithmetic.h"
#include "quantmill/tools/importance/options.h"

namespace quantmill {

class ImportanceIndex {
 public:
  /// Opens and pools the imatrices. `options` must outlive it.
  ImportanceIndex(const ImportanceOptions& options, std::vector<std::string>& warnings);

  /// The tensor's own entry, or else that of a tensor which sees the same input. Null if there is
  /// none. An entry of its own may still not fit it.
  ImportancePtr find(std::string_view name, const Shape& shape) const;

  std::size_t size() const noexcept { return entries_.size(); }
  const std::vector<Imatrix>& imatrices() const noexcept { return imatrices_; }
  /// The imatrices and their companions.
  std::vector<std::filesystem::path> files() const;
  /// The start of a message about them.
  std::string place() const;

 private:
  void add(const Imatrix& imatrix, std::vector<std::string>& warnings);
  ImportancePtr own_entry(std::string_view name, const Shape& shape) const;

  const ImportanceOptions& options_;
  std::vector<Imatrix> imatrices_;
  std::map<std::string, ImportancePtr, std::less<>> entries_;  ///< By plain name.
};

}  // namespace quantmill
