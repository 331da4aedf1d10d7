// Finding a tensor's importance in imatrices, as any program may have written them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "importance/entry_arithmetic.h"
#include "importance/name_filters.h"
#include "quantmill/tools/importance/options.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

class ImportanceIndex {
 public:
  /// Opens and pools the imatrices. `options` must outlive it.
  ImportanceIndex(const ImportanceOptions& options, std::vector<std::string>& warnings);

  /// Throws kRefused if no entry matches, or if a record, the layers or an entry's size shows that
  /// an imatrix is another model's. `force` makes that a warning, and drops what does not fit.
  void check_model(const Source& source, bool force, std::vector<std::string>& warnings);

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
  /// What is wrong with the size of the tensor's entry, or nothing.
  std::string misfit_of(const SourceTensor& tensor, std::string_view architecture) const;
  ImportancePtr own_entry(std::string_view name, const Shape& shape) const;

  NameFilters filters_;
  std::vector<Imatrix> imatrices_;
  std::map<std::string, ImportancePtr, std::less<>> entries_;  ///< By plain name.
  /// The entries that were recorded for a view, which may have any shape.
  std::set<std::string, std::less<>> views_;
};

}  // namespace quantmill
