// quantmill report
#include <memory>

#include "commands/commands.h"
#include "flags.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/report/ladder.h"
#include "view/columns.h"
#include "view/json.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

struct ReportArguments {
  std::vector<std::filesystem::path> files;
  LadderOptions ladder;
  std::optional<std::filesystem::path> base;
  std::optional<std::filesystem::path> page;
  ReportOptions options;
  bool markdown = false;
  bool json = false;
};

template <class T>
Json json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json rung_json(const Rung& rung) {
  Json imatrix;
  if (const auto& use = rung.imatrix) {
    imatrix = {{"file", use->file},
               {"dataset", use->dataset},
               {"chunks", use->chunks},
               {"feedback", use->feedback}};
  }
  Json losses = Json::array();
  for (const std::optional<RungLoss>& loss : rung.losses) {
    losses.push_back(loss ? Json{{"kld", loss->kld},
                                 {"kld_error", json_or_null(loss->kld_error)},
                                 {"same_top", json_or_null(loss->same_top)},
                                 {"perplexity", json_or_null(loss->perplexity)}}
                          : Json());
  }
  return {{"path", rung.path.string()},
          {"name", rung.name},
          {"quant", rung.recipe},
          {"bytes", rung.bytes},
          {"shards", rung.shards},
          {"bits_per_weight", rung.bits_per_weight},
          {"memory_bytes", json_or_null(rung.memory_bytes)},
          {"imatrix", imatrix},
          {"losses", losses}};
}

Json ladder_json(const Ladder& ladder, const ReportArguments& arguments) {
  Json files = Json::array();
  for (const Rung& rung : ladder.rungs) files.push_back(rung_json(rung));
  Json measurements = Json::array();
  for (const Measurement& each : ladder.measurements) {
    measurements.push_back({{"base", each.base},
                            {"texts", each.texts},
                            {"tokens", each.tokens},
                            {"base_perplexity", json_or_null(each.base_perplexity)}});
  }
  return {{"files", files},
          {"measurements", measurements},
          {"markdown", ladder_markdown(ladder)},
          {"page", arguments.page ? Json(arguments.page->string()) : Json()},
          {"warnings", ladder.warnings}};
}

void write_ladder_page(Ladder& ladder, const ReportArguments& arguments) {
  ProgressBar bar("report");
  const Plan plan = plan_report(ladder, *arguments.page, arguments.base, arguments.options,
                                [&](double done) { bar.show({done}); });
  run(plan, {.threads = 1});
  ladder.warnings.insert(ladder.warnings.end(), plan.warnings.begin(), plan.warnings.end());
}

void print_ladder(const Ladder& ladder) {
  const LadderTable table = ladder_table(ladder);
  fmt::print("{} model{}:\n", ladder.rungs.size(), ladder.rungs.size() == 1 ? "" : "s");
  print_columns(table.sides, table.rows);
  fmt::print("\n");
  for (const std::string& note : table.notes) fmt::print("{}\n", printable(note));
}

int run_report(const Invocation& invocation, const ReportArguments& arguments) {
  Ladder ladder = read_ladder(arguments.files, arguments.ladder);
  if (arguments.page) write_ladder_page(ladder, arguments);
  for (const std::string& line : ladder.warnings) invocation.warn(line);
  if (arguments.json) {
    print_json(ladder_json(ladder, arguments));
  } else if (arguments.markdown) {
    fmt::print("{}", ladder_markdown(ladder));
  } else {
    print_ladder(ladder);
    if (arguments.page) fmt::print("Wrote {}.\n", printable(arguments.page->string()));
  }
  return 0;
}

Action define_report(CLI::App& app) {
  const auto arguments = std::make_shared<ReportArguments>();
  ReportArguments& given = *arguments;
  app.add_option("FILE", given.files, "GGUF models, or a folder of them")->required();
  add_valued(app, "--eval", "FILE.json", "What `quantmill eval --json` printed; repeatable",
             [&](const std::string& path) { given.ladder.evaluations.emplace_back(path); });
  add_context_flags(app, given.ladder.context, "Add the memory that each takes at N tokens");
  CLI::Option* page =
      add_valued(app, "-o,--output", "FILE.html", "Write a page, with a chart and each file's map",
                 [&](const std::string& path) { given.page = path; });
  add_valued(app, "--base", "MODEL", "The unquantized model or folder, for errors in those maps",
             [&](const std::string& path) { given.base = path; })
      ->needs(page);
  app.add_flag("--markdown", given.markdown, "Print the table for a model card")
      ->excludes(app.add_flag("--json", given.json, "Print one JSON object"));
  app.add_flag("-f,--force", given.options.force, "Let the page replace a file of another kind");
  add_threads_flag(app, given.options.threads);
  return [arguments](const Invocation& invocation) { return run_report(invocation, *arguments); };
}

}  // namespace

Command report_command() {
  return {"report", "Compare a model's quants: a table, a chart of loss against size, and maps.",
          "  quantmill report quants/\n"
          "  quantmill eval Model-7B/ quants/*.gguf --json > eval.json\n"
          "  quantmill report quants/ --eval eval.json --base Model-7B/ -o report.html\n"
          "  quantmill report quants/ --eval eval.json --ctx 8192 --markdown >> README.md",
          define_report};
}

}  // namespace quantmill::cli
