#include "quantize_options.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "quantmill/tools/import.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill::python {
namespace {

using FilePath = std::filesystem::path;
using Texts = std::vector<std::string>;
/// A path, or a path and its scale.
using GivenAdapter = std::variant<FilePath, std::pair<FilePath, double>>;

class Keywords {
 public:
  explicit Keywords(const nb::dict& values) : values_(values) {}

  /// Calls `use` with the keyword's value as a T.
  template <class T, class Use>
  void with(const char* name, const Use& use) const {
    const nb::object given = values_[name];
    if (given.is_none()) return;
    T value{};
    if (!nb::try_cast(given, value)) {
      throw nb::type_error((std::string(name) + " cannot be " + nb::repr(given).c_str()).c_str());
    }
    use(std::move(value));
  }

  template <class T>
  void read(const char* name, T& field) const {
    with<T>(name, [&](T value) { field = std::move(value); });
  }

  /// Calls `use` with the value, or with each if there are several.
  template <class T, class Use>
  void with_each(const char* name, const Use& use) const {
    with<std::variant<T, std::vector<T>>>(name, [&](const auto& given) {
      if (given.index() == 0) return use(std::get<0>(given));
      for (const T& value : std::get<1>(given)) use(value);
    });
  }

  /// A number of bytes, or text.
  template <class Use>
  void with_size(const char* name, const Use& use) const {
    with<nb::object>(name, [&](const nb::object& size) { use(parse_size(nb::str(size).c_str())); });
  }

 private:
  const nb::dict& values_;
};

void read_types(const Keywords& given, TypeOptions& types) {
  given.read("pure", types.pure);
  given.read("leave_output_tensor", types.leave_output_tensor);
  given.read("allow_requantize", types.allow_requantize);
  given.with<std::string>("output_tensor_type",
                          [&](const auto& name) { types.output_tensor_type = parse_type(name); });
  given.with<std::string>("token_embedding_type",
                          [&](const auto& name) { types.token_embedding_type = parse_type(name); });
  given.with<std::vector<std::pair<std::string, std::string>>>(
      "tensor_types", [&](const auto& rules) {
        for (const auto& [pattern, name] : rules)
          types.tensor_types.push_back({pattern, parse_type(name)});
      });
  given.with<FilePath>("like", [&](const FilePath& path) { types.like = path; });
  given.with<Texts>("allow_types", [&](const Texts& names) {
    for (const std::string& name : names) types.allow_types.push_back(parse_type(name));
  });
}

QuantizeOptions quantize_options(const Keywords& given) {
  QuantizeOptions options;
  read_types(given, options.types);
  given.with_each<FilePath>(
      "imatrix", [&](const FilePath& path) { options.imatrix.imatrices.emplace_back(path); });
  given.read("include_weights", options.imatrix.include_weights);
  given.read("exclude_weights", options.imatrix.exclude_weights);
  given.read("override_kv", options.metadata.override_kv);
  given.read("prune_layers", options.metadata.prune_layers);
  given.with_size("split_max_size", [&](std::uint64_t bytes) {
    options.sharding = {Sharding::By::kBytes, bytes};
  });
  given.with<std::string>("effort", [&](const auto& name) { options.effort = parse_effort(name); });
  given.read("force", options.force);
  given.read("threads", options.threads);
  return options;
}

SourceOptions source_options(const Keywords& given, const QuantizeOptions& options) {
  SourceOptions source{.pre_tokenizer = options.metadata.pre_tokenizer(), .force = options.force};
  given.read("arch", source.architecture);
  given.with_each<GivenAdapter>("lora", [&](const GivenAdapter& adapter) {
    const auto* scaled = std::get_if<1>(&adapter);
    source.adapters.push_back(scaled != nullptr ? Adapter{scaled->first, scaled->second}
                                                : parse_adapter(std::get<0>(adapter).string()));
  });
  return source;
}

Target target_of(const Keywords& given, const FilePath& output) {
  Target target{output};
  const auto budget = [&]() -> Budget& {
    return target.budget ? *target.budget : target.budget.emplace(Budget{});
  };
  given.with<std::string>("preset", [&](const auto& name) { target.preset = &parse_preset(name); });
  given.with_size("target_size", [&](std::uint64_t bytes) { budget().bytes = bytes; });
  given.with<double>("target_bpw", [&](double bits) { budget().bits_per_weight = bits; });
  return target;
}

}  // namespace

Plan plan_from_keywords(const FilePath& input, const FilePath& output, const nb::dict& keywords) {
  const Keywords given(keywords);
  const QuantizeOptions options = quantize_options(given);
  const SourceOptions source = source_options(given, options);
  const Target target = target_of(given, output);
  const nb::gil_scoped_release no_gil;
  return plan_quantize(open_source(input, source), {&target, 1}, options);
}

}  // namespace quantmill::python
