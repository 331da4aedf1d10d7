// quantmill diff
#include "quantmill/tools/diff.h"

#include <algorithm>

#include "commands/commands.h"
#include "commands/inspect/inspected.h"
#include "flags.h"
#include "quantmill/tools/report.h"
#include "quantmill/tools/run.h"
#include "view/columns.h"
#include "view/model_json.h"

namespace quantmill::cli {
namespace {

struct DiffArguments {
  std::string before;
  std::string after;
  int threads = 0;
  bool json = false;
  std::optional<std::string> report;
  bool force = false;
};

Json compared_json(const ComparedTensor& tensor) {
  return tensor_json(tensor.type(), tensor.shape(), tensor.byte_size());
}

Json diff_json(const ModelDiff& result) {
  const auto either = [](const auto& side, const auto& make) {
    return side ? make(*side) : Json();
  };
  const auto shortened = [](const Value& value) { return value_json(value); };
  Json keys = Json::array();
  for (const auto& [key, before, after] : result.keys) {
    keys.push_back(
        {{"key", key}, {"a", either(before, shortened)}, {"b", either(after, shortened)}});
  }
  Json unmatched = Json::array();
  for (const auto& [name, before, after] : result.unmatched) {
    unmatched.push_back({{"name", name},
                         {"a", either(before, compared_json)},
                         {"b", either(after, compared_json)}});
  }
  Json tensors = Json::array();
  for (const TensorDiff& pair : result.tensors) {
    tensors.push_back({{"name", pair.before.name()},
                       {"a", compared_json(pair.before)},
                       {"b", compared_json(pair.after)},
                       {"identical", pair.identical},
                       {"relative_error", pair.distortion.relative_error()},
                       {"max_error", pair.distortion.max_error},
                       {"not_finite", pair.not_finite}});
  }
  return {{"identical", result.identical()},
          {"relative_error", result.total.relative_error()},
          {"max_error", result.total.max_error},
          {"metadata", keys},
          {"unmatched", unmatched},
          {"tensors", tensors}};
}

void print_key_diffs(const std::vector<KeyDiff>& keys) {
  std::vector<Cells> rows{{"key", "A", "B"}};
  for (const auto& [key, before, after] : keys) {
    Cells& row = rows.emplace_back(Cells{key, brief_value(before), brief_value(after)});
    if (before && after && row[1] == row[2])
      row[2] = "differs " + first_difference(*before, *after);
  }
  if (rows.size() > 1) print_columns("<<<", std::move(rows));
}

void print_unmatched(const std::vector<UnmatchedTensor>& unmatched) {
  const auto describe = [](const std::optional<ComparedTensor>& tensor) {
    return tensor ? fmt::format("{} {}", type_name(tensor->type()), tensor->shape().to_string())
                  : "-";
  };
  std::vector<Cells> rows{{"unmatched tensor", "A", "B"}};
  for (const auto& [name, before, after] : unmatched) {
    rows.push_back({name, describe(before), describe(after)});
  }
  if (rows.size() > 1) print_columns("<<<", std::move(rows));
}

void print_tensor_diffs(const std::vector<TensorDiff>& tensors) {
  std::vector<Cells> rows{{"tensor", "A", "B", "relative error", "largest error"}};
  for (const TensorDiff& pair : tensors) {
    if (pair.identical) continue;
    rows.push_back({pair.before.name(), std::string(type_name(pair.before.type())),
                    std::string(type_name(pair.after.type())),
                    fmt::format("{:#.4g}", pair.distortion.relative_error()),
                    fmt::format("{:#.4g}", pair.distortion.max_error),
                    pair.not_finite > 0 ? fmt::format("{} not finite", pair.not_finite) : ""});
  }
  if (rows.size() > 1) print_columns("<<<>><", std::move(rows));
}

int run_diff(const Invocation& invocation, const DiffArguments& arguments) {
  const OpenedModel before = open_and_warn(invocation, arguments.before);
  const OpenedModel after = open_and_warn(invocation, arguments.after);
  const auto report_on = [&](const ModelDiff& difference) {
    return plan_report(before.model, after.model, difference, *arguments.report, {arguments.force});
  };
  if (arguments.report) report_on({});  // A bad path is refused before the long part.
  const ModelDiff result = diff(before, after, arguments.threads);
  for (const std::string& line : result.warnings) invocation.warn(line);
  if (arguments.report) run(report_on(result), {.threads = 1});
  if (arguments.json) {
    print_json(diff_json(result));
  } else if (result.identical()) {
    fmt::print("The models are identical.\n");
  } else {
    fmt::print(
        "Keys that differ: {}. Tensors that differ: {} of {}, and {} unmatched. Relative error: "
        "{:.4g}.\n",
        result.keys.size(), std::ranges::count(result.tensors, false, &TensorDiff::identical),
        result.tensors.size(), result.unmatched.size(), result.total.relative_error());
    print_key_diffs(result.keys);
    print_unmatched(result.unmatched);
    print_tensor_diffs(result.tensors);
  }
  return 0;
}

Action define_diff(CLI::App& app) {
  const auto arguments = std::make_shared<DiffArguments>();
  app.add_option("A", arguments->before, "The model that errors are relative to")->required();
  app.add_option("B", arguments->after, "The model to compare with it")->required();
  add_threads_flag(app, arguments->threads);
  app.add_flag("--json", arguments->json, "Print one JSON object");
  app.add_option("--report", arguments->report, "Write a page on B's errors and bytes")
      ->type_name("FILE.html");
  app.add_flag("-f,--force", arguments->force, "Let that page replace a file of another kind");
  return [arguments](const Invocation& invocation) { return run_diff(invocation, *arguments); };
}

}  // namespace

Command diff_command() {
  return {"diff", "Compare two models' metadata and values, the worst first.",
          "  quantmill diff model-BF16.gguf model-Q4_K_M.gguf\n"
          "  quantmill diff model.safetensors model-Q4_K_M.gguf",
          define_diff};
}

}  // namespace quantmill::cli
