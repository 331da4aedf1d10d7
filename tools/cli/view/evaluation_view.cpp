#include "view/evaluation_view.h"

#include <fmt/core.h>

#include "quantmill/tensor/text.h"
#include "quantmill/tools/text/markdown.h"
#include "quantmill/tools/text/sizes.h"
#include "view/columns.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

std::string with_error(const Estimate& estimate, std::string_view sign, bool is_signed = false) {
  return fmt::format("{}{:.5f}{}", is_signed && estimate.value >= 0 ? "+" : "", estimate.value,
                     estimate.error ? fmt::format(" {} {:.5f}", sign, *estimate.error) : "");
}

void add_estimate(Json& object, const std::string& name, const Estimate& estimate) {
  object[name] = estimate.value;
  object[name + "_error"] = estimate.error ? Json(*estimate.error) : Json();
}

}  // namespace

void print_evaluation(const EvaluateOptions& options, const Evaluation& result, bool as_markdown) {
  const auto name_of = [&](const std::filesystem::path& path) {
    return as_markdown ? markdown_text(path.string()) : printable(path.string());
  };
  const std::string_view sign = as_markdown ? "±" : "+-";
  std::string texts;
  for (const auto& path : options.texts) texts += (texts.empty() ? "" : ", ") + name_of(path);
  fmt::print("Against {}, with perplexity {:.3f} on {} tokens in {} sequence{} of {}.\n",
             name_of(options.base), result.base_perplexity.value, result.tokens, result.sequences,
             result.sequences == 1 ? "" : "s", texts.empty() ? "its own text" : texts);

  std::vector<Cells> rows = {{"File", "Size", "KLD", "99% KLD", "Same top", "Perplexity"}};
  for (const FileLoss& file : result.files) {
    rows.push_back({name_of(file.path), format_size(file.bytes), with_error(file.kld, sign),
                    fmt::format("{:.4f}", file.kld_p99),
                    fmt::format("{:.1f}%", 100 * file.same_top.value),
                    fmt::format("{:.3f}", file.perplexity.value)});
  }
  if (result.files.size() > 1) {
    rows[0].emplace_back("KLD less the first's");
    rows[1].emplace_back();
  }
  for (const LossDifference& difference : result.differences) {
    if (difference.other == 0)
      rows[difference.file + 1].push_back(with_error(difference.kld, sign, true));
  }
  constexpr std::string_view kSides = "<>>>>>>";
  as_markdown ? fmt::print("\n{}", markdown_table(kSides, rows)) : print_columns(kSides, rows);
}

void print_evaluation_json(const EvaluateOptions& options, const Evaluation& result) {
  Json base = {{"path", options.base.string()}};
  add_estimate(base, "perplexity", result.base_perplexity);
  Json texts = Json::array();
  for (const auto& path : options.texts) texts.push_back(path.string());
  Json files = Json::array();
  for (const FileLoss& file : result.files) {
    Json entry = {{"path", file.path.string()}, {"bytes", file.bytes}};
    add_estimate(entry, "kld", file.kld);
    entry["kld_p99"] = file.kld_p99;
    add_estimate(entry, "same_top", file.same_top);
    add_estimate(entry, "perplexity", file.perplexity);
    files.push_back(entry);
  }
  Json differences = Json::array();
  for (const LossDifference& difference : result.differences) {
    differences.push_back({{"file", difference.file}, {"other", difference.other}});
    add_estimate(differences.back(), "kld", difference.kld);
  }
  print_json({{"base", base},
              {"texts", texts},
              {"sequences", result.sequences},
              {"tokens", result.tokens},
              {"files", files},
              {"differences", differences},
              {"warnings", result.warnings}});
}

}  // namespace quantmill::cli
