// The options of quantizing, by name and as text: how C and Python give them.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "quantmill/tools/import.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

class QuantizeRequest {
 public:
  /// `name` is a flag of `quantmill quantize` as Python spells it, or "preset". A flag without a
  /// value takes "true" or "false", and one that may be repeated adds to its list. Throws
  /// kInvalidArgument, naming the option.
  void set(std::string_view name, std::string_view value);

  /// Opens what open_source() does. If `output` ends in a separator, or is a folder and there are
  /// several presets and size targets, each gets its conventional name there.
  Plan plan(const std::filesystem::path& input, const std::filesystem::path& output) const;
  /// The same for a model that is open, and so without adapters.
  Plan plan(const Model& model, const std::filesystem::path& output) const;
  /// Plans to write `model` unchanged. Throws kInvalidArgument unless all options are `force` and
  /// those that cut shards.
  Plan plan_copy(const Model& model, const std::filesystem::path& output) const;

 private:
  struct Option;
  static const std::vector<Option>& table();

  Sharding sharding() const;
  std::vector<Target> targets(const std::filesystem::path& input,
                              const std::filesystem::path& output) const;
  Plan plan_of(const Source& source, std::span<const Target> targets) const;

  QuantizeOptions options_;
  SourceOptions source_;
  std::vector<const Preset*> presets_;
  std::vector<Budget> budgets_;
  std::optional<std::uint64_t> ctx_;
  std::optional<DType> cache_type_;
  std::vector<std::string_view> given_;
};

}  // namespace quantmill
