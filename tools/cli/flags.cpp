#include "flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>

#include "quantmill/tools/text/sizes.h"

namespace quantmill::cli {

CLI::Option* add_valued(CLI::App& app, const std::string& name, const std::string& value,
                        const std::string& help,
                        const std::function<void(const std::string&)>& use) {
  return app.add_option_function<std::string>(name, use, help)
      ->type_name(value)
      ->trigger_on_parse();
}

void allow_further_words(CLI::App& app) { app.allow_extras(); }

std::vector<std::string> further_words(const CLI::App& app) {
  std::vector<std::string> words = app.remaining();
  const auto mark = std::ranges::find(words, "--");
  const auto flag = std::find_if(words.begin(), mark, [](const std::string& word) {
    return word.size() > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9');
  });
  if (flag != mark) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{}; see --help", CLI::ExtrasError({*flag}).what()));
  }
  if (mark != words.end()) words.erase(mark);
  return words;
}

void add_threads_flag(CLI::App& app, int& threads) {
  add_valued(app, "-t,--threads", "N", "Default: OMP_NUM_THREADS, or the cores that may be used",
             [&](const std::string& text) { threads = parse_count("--threads", text, INT_MIN); });
}

void add_run_flags(CLI::App& app, RunFlags& flags, const std::string& force_help) {
  app.add_flag("--dry-run", flags.dry_run, "Check everything and show the plan, but write nothing");
  app.add_flag("--json", flags.json, "Print the plan and the result as JSON");
  app.add_flag("-f,--force", flags.force, force_help);
  add_threads_flag(app, flags.threads);
}

void add_shard_flags(CLI::App& app, Sharding& sharding) {
  using By = Sharding::By;
  const auto add = [&](const std::string& name, By by, const std::string& help) {
    const auto set = [&sharding, name, by](const std::string& text) {
      sharding.by = by;
      sharding.limit = by == By::kBytes ? parse_size(text) : parse_count(name, text, 1);
    };
    return add_valued(app, name, by == By::kBytes ? "SIZE" : "N", help, set);
  };
  CLI::Option* tensors = add("--split-max-tensors", By::kTensors, "Put N tensors in each shard");
  CLI::Option* bytes = add("--split-max-size", By::kBytes, "Keep each file within 1.9G, 2GiB, ...");
  add("--split-by-layers", By::kLayers, "Make N shards of whole layers and near-equal bytes")
      ->excludes(tensors)
      ->excludes(bytes->excludes(tensors));
  app.add_flag("--no-tensor-first-split", sharding.metadata_shard,
               "Put the metadata in a first shard of its own");
}

void add_context_flags(CLI::App& app, ContextOptions& context, const std::string& help) {
  CLI::Option* ctx = add_valued(app, "--ctx", "N", help, [&](const std::string& text) {
    context.ctx = parse_count("--ctx", text, 1);
  });
  add_valued(app, "--cache-type", "TYPE", "Of the keys and values: F16 (the default), Q8_0, ...",
             [&](const std::string& text) { context.cache_type = parse_cache_type(text); })
      ->needs(ctx);
}

Sharding or_default(Sharding sharding) {
  if (sharding.by != Sharding::By::kNothing) return sharding;
  return {Sharding::By::kTensors, 128, sharding.metadata_shard};
}

int parse_count(std::string_view what, std::string_view text, int least) {
  int count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error == std::errc() && stop == end && count >= least) return count;
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("{}: \"{}\" is not a whole number{}", what, text,
                          least < 0 ? "" : fmt::format(" from {} to {}", least, INT_MAX)));
}

}  // namespace quantmill::cli
