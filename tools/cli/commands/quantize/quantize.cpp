// quantmill quantize
#include "quantmill/tools/quantize.h"

#include <fmt/core.h>

#include <memory>

#include "commands/commands.h"
#include "commands/quantize/calibration.h"
#include "commands/quantize/targets.h"
#include "flags.h"
#include "quantmill/tools/edit.h"
#include "quantmill/tools/import.h"
#include "quantmill/tools/report.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill::cli {
namespace {

struct QuantizeArguments {
  std::string input;
  std::vector<std::string> words;
  SourceOptions source;
  bool keep_split = false;
  std::vector<Budget> budgets;
  ContextOptions context;
  std::optional<std::string> report;
  QuantizeOptions options;
  CalibrationRequest calibration;
  RunFlags run;
};

std::string presets_help() {
  constexpr std::size_t kPerLine = 6;
  std::string help = "One of these, or several with commas, made in one pass:";
  for (std::size_t i = 0; i < presets().size(); ++i) {
    help.append(i % kPerLine == 0 ? "\n  " : " ").append(presets()[i].name);
  }
  return help;
}

void add_type_flags(CLI::App& app, QuantizeOptions& options) {
  const auto add_rules = [&](const std::string& text) {
    std::ranges::copy(parse_type_rules(text), std::back_inserter(options.types.tensor_types));
  };
  app.add_flag("--pure", options.types.pure, "Give all weights the preset's base type");
  app.add_flag("--leave-output-tensor", options.types.leave_output_tensor,
               "Keep output.weight as it is");
  add_valued(app, "--output-tensor-type", "TYPE",
             "The type of output.weight, or of a tied embedding",
             [&](const std::string& text) { options.types.output_tensor_type = parse_type(text); });
  add_valued(
      app, "--token-embedding-type", "TYPE", "The type of the embeddings",
      [&](const std::string& text) { options.types.token_embedding_type = parse_type(text); });
  add_valued(app, "--tensor-type", "PATTERN=TYPE",
             "A type by regular expression; the first match wins", add_rules);
  add_valued(app, "--tensor-type-file", "FILE", "Such rules from a file, with # comments",
             [&, add_rules](const std::string& path) {
               const std::string text = read_text_file(path);
               options.other_inputs.emplace_back(path);
               try {
                 add_rules(text);
               } catch (const Error& error) {
                 throw error.within(path);
               }
             });
  add_valued(app, "--like", "MODEL",
             "Take each tensor's type from this model; PRESET is then optional",
             [&](const std::string& path) { options.types.like = path; });
  app.add_flag("--allow-requantize", options.types.allow_requantize,
               "Quantize tensors again that have fewer than 8 bits");
}

void add_budget_flags(CLI::App& app, QuantizeArguments& arguments) {
  const auto add_budgets = [&](const char* flag, const char* value, const char* help,
                               Budget (*parse)(const std::string&)) {
    add_valued(app, flag, value, help, [&arguments, parse](const std::string& list) {
      for (const std::string& item : target_items(list)) arguments.budgets.push_back(parse(item));
    });
  };
  add_budgets("--target-size", "SIZE", "Lose least within 7.5G or 8GiB; several with commas",
              [](const std::string& text) { return Budget{.bytes = parse_size(text)}; });
  add_budgets("--target-bpw", "BITS", "The same, in bits per weight",
              [](const std::string& text) { return Budget{.bits_per_weight = parse_bits(text)}; });
  add_budgets("--target-memory", "SIZE", "The same, in what llama.cpp takes to run the model",
              [](const std::string& text) { return Budget{.memory_bytes = parse_size(text)}; });
  add_context_flags(app, arguments.context, "The tokens of context that --target-memory holds");
  app.get_option("--ctx")->needs("--target-memory");
  app.add_flag("--pad-ffn", arguments.options.types.pad_ffn,
               "Let a size target pad the feed-forward width; adapters then no longer fit");
  add_valued(app, "--allow-types", "A,B,...", "The only types that a size target may choose",
             [&](const std::string& list) {
               const std::vector<std::string> names = comma_items(list);
               if (names.empty()) {
                 throw Error(ErrorCode::kInvalidArgument, "--allow-types names no type");
               }
               for (const std::string& name : names) {
                 arguments.options.types.allow_types.push_back(parse_type(name));
               }
             });
}

void add_quality_flags(CLI::App& app, QuantizeOptions& options) {
  add_valued(app, "--imatrix", "FILE",
             "An importance matrix, in GGUF or the legacy format; several are pooled",
             [&](const std::string& path) {
               if (path.empty())
                 throw Error(ErrorCode::kInvalidArgument, "--imatrix names no file");
               options.imatrix.imatrices.emplace_back(path);
             });
  add_valued(app, "--include-weights", "TEXT", "Use only its entries whose names contain TEXT",
             [&](const std::string& text) { options.imatrix.include_weights.push_back(text); });
  add_valued(app, "--exclude-weights", "TEXT", "Ignore its entries whose names contain TEXT",
             [&](const std::string& text) { options.imatrix.exclude_weights.push_back(text); });
  add_valued(app, "--effort", "LEVEL", "How long to search: fast, normal (the default) or best",
             [&](const std::string& text) { options.effort = parse_effort(text); });
}

void add_content_flags(CLI::App& app, QuantizeOptions& options) {
  add_valued(app, "--override-kv", "KEY=KIND:VALUE", "Set a key; KIND is int, float, bool or str",
             [&](const std::string& text) { options.metadata.override_kv.push_back(text); });
  add_valued(app, "--prune-layers", "A,B,...", "Drop these layers and renumber the others",
             [&](const std::string& list) {
               for (const std::string& item : comma_items(list)) {
                 options.metadata.prune_layers.push_back(parse_count("--prune-layers", item, 0));
               }
             });
}

void add_source_flags(CLI::App& app, SourceOptions& options) {
  add_valued(app, "--lora", "ADAPTER[:SCALE]", "Merge a PEFT folder or a GGUF adapter; repeatable",
             [&](const std::string& text) { options.adapters.push_back(parse_adapter(text)); });
  app.add_option("--arch", options.architecture,
                 "Keep the names of safetensors, and give them this architecture")
      ->type_name("NAME");
}

int quantize(const Invocation& invocation, QuantizeArguments& arguments) {
  QuantizeOptions& options = arguments.options;
  for (Budget& budget : arguments.budgets) {
    if (budget.memory_bytes > 0) budget.context = arguments.context;
  }
  const QuantizeWords words =
      arguments.budgets.empty()
          ? parse_quantize_words(arguments.input, arguments.words, options.types.like.has_value())
          : parse_budget_words(arguments.input, arguments.words, arguments.budgets);
  options.measure = arguments.run.json;
  arguments.run.threads = words.threads.value_or(arguments.run.threads);
  options.threads = arguments.run.threads;
  options.force = arguments.run.force;
  if (arguments.keep_split) options.sharding.by = Sharding::By::kSource;
  if (options.sharding.metadata_shard) options.sharding = or_default(options.sharding);

  arguments.source.force = options.force;
  arguments.source.pre_tokenizer = options.metadata.pre_tokenizer();

  if (arguments.calibration.is_wanted) require_calibrator(invocation);
  const Source source = open_source(arguments.input, arguments.source);
  PlanReport report;
  if (arguments.report) {
    report = [&, path = *arguments.report](const Plan& plan) {
      return plan_report(plan, path, {options.force, options.threads});
    };
  }
  if (arguments.calibration.is_wanted) {
    arguments.calibration.options.model = arguments.input;
    arguments.calibration.options.source = arguments.source;
    return calibrate_and_quantize(invocation, arguments.calibration,
                                  {source, words.targets, options, arguments.run, report});
  }
  return execute(invocation, plan_quantize(source, words.targets, options), arguments.run, report);
}

Action define_quantize(CLI::App& app) {
  const auto arguments = std::make_shared<QuantizeArguments>();
  app.add_option("INPUT", arguments->input,
                 "A Transformers folder, a GGUF file, any shard of a set, or safetensors")
      ->required();
  // OUTPUT may be left out, so which word is which is decided later.
  const auto add_word = [&](const std::string& name, const std::string& help) {
    app.add_option_function<std::string>(
        name, [arguments](const std::string& word) { arguments->words.push_back(word); }, help);
  };
  add_word("OUTPUT", "A file or FOLDER/. Default: ggml-model-PRESET.gguf beside INPUT");
  add_word("PRESET", presets_help());
  add_word("THREADS", "As --threads");
  add_budget_flags(app, *arguments);
  add_type_flags(app, arguments->options);
  add_quality_flags(app, arguments->options);
  add_calibration_request(app, arguments->calibration);
  add_content_flags(app, arguments->options);
  add_source_flags(app, arguments->source);
  add_shard_flags(app, arguments->options.sharding);
  app.add_flag("--keep-split", arguments->keep_split, "Cut the output into shards as the input is")
      ->excludes("--split-max-tensors", "--split-max-size", "--split-by-layers");
  add_valued(app, "--report", "FILE.html", "Write a page on errors and bytes, even in a dry run",
             [&given = *arguments](const std::string& path) { given.report = path; });
  add_valued(app, "--max-buffer-size", "MiB", "Accepted for llama-quantize's sake; memory is flat",
             [](const std::string& text) { parse_count("--max-buffer-size", text, 0); });
  add_run_flags(app, arguments->run, "Let a pattern match nothing, and replace any regular file");
  return [arguments](const Invocation& invocation) { return quantize(invocation, *arguments); };
}

}  // namespace

Command quantize_command() {
  return {
      "quantize", "Convert a model's weights to a preset's mix of types, or to a size.",
      "  quantmill quantize SmolLM2-135M-Instruct/ model-Q4_K_M.gguf Q4_K_M\n"
      "  quantmill quantize --calibrate Model-7B/ quants/ IQ2_M,Q4_K_M\n"
      "  quantmill quantize --imatrix model.imatrix model-BF16.gguf quants/ IQ3_M,Q4_K_M,Q8_0\n"
      "  quantmill quantize --imatrix model.imatrix --target-size 7.5G model-BF16.gguf model.gguf\n"
      "  quantmill quantize --calibrate Model-7B/ quants/ Q8_0,Q4_K_L --target-bpw 3,4.25\n"
      "  quantmill quantize --calibrate --target-memory 8GiB --ctx 16384 Model-7B/ model.gguf\n"
      "  quantmill quantize --dry-run --tensor-type ffn_down=Q6_K model-BF16.gguf Q4_K_S\n"
      "  quantmill quantize --like published.gguf --split-max-size 48G tuned-BF16.gguf tuned.gguf",
      define_quantize};
}

}  // namespace quantmill::cli
