#include "report/evaluation_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "convert/folder/json.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/text/text_file.h"
#include "report/rungs.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

struct EvaluatedFile {
  std::string path;  ///< With "/" between its parts, and of the first shard.
  std::uint64_t bytes = 0;
  RungLoss loss;
};

double measured_number(const Json& field) {
  // Far beyond any loss or perplexity that is worth a chart, and safe to add and to scale.
  constexpr double kMost = 1e100;
  const auto number = field.as<double>();
  if (!(std::abs(number) < kMost)) throw field.error(ErrorCode::kMalformed, "is out of range");
  return std::max(number, 0.0);  // Rounding can leave a KLD just below zero.
}

std::optional<double> any_measured_number(const Json& field) {
  return field ? std::optional(measured_number(field)) : std::nullopt;
}

EvaluatedFile evaluated_file(const Json& entry) {
  auto path = entry["path"].as<std::string>();
  std::ranges::replace(path, '\\', '/');
  if (auto shard = ShardName::parse(path)) {
    shard->index = 0;
    path = shard->path().generic_string();
  }
  return {path,
          entry["bytes"].as<std::uint64_t>(),
          {measured_number(entry["kld"]), any_measured_number(entry["kld_error"]),
           any_measured_number(entry["same_top"]), any_measured_number(entry["perplexity"])}};
}

Measurement measurement_of(const Json& whole) {
  Measurement measurement{last_part_of(whole["base"]["path"].as<std::string>()),
                          {},
                          whole["tokens"].as<std::uint64_t>(),
                          any_measured_number(whole["base"]["perplexity"])};
  for (const std::string& text : whole["texts"].to_vector<std::string>())
    measurement.texts.push_back(last_part_of(text));
  return measurement;
}

/// The base's perplexity tells another seed or chunk size, or another text of the same name.
bool is_same_measurement(const Measurement& a, const Measurement& b) {
  const double perplexity = a.base_perplexity.value_or(0);
  return a.base == b.base && a.texts == b.texts && a.tokens == b.tokens &&
         std::abs(perplexity - b.base_perplexity.value_or(0)) <= 1e-4 * perplexity;
}

/// Quants of one preset can have one name and one size, so a file that is still there must be the
/// rung's, or a copy of it. One that has moved is known by the end of its path.
bool is_file_of(const EvaluatedFile& file, const Rung& rung) {
  const auto stamp = FileStamp::of(file.path);
  const auto own = FileStamp::of(rung.path);
  if (stamp && own && stamp->same_file(*own)) return true;
  if (!stamp) return ("/" + file.path).ends_with("/" + rung.name);
  if (!own || stamp->size != own->size || !std::filesystem::is_regular_file(file.path))
    return false;
  const Bytes measured = map_file(file.path);
  const Bytes reported = map_file(rung.path);
  return std::ranges::equal(measured.span(), reported.span());
}

const EvaluatedFile* find_evaluated(std::span<const EvaluatedFile> files, const Rung& rung) {
  const EvaluatedFile* found = nullptr;
  for (const EvaluatedFile& file : files) {
    if (!is_file_of(file, rung)) continue;
    if (found != nullptr && found->loss.kld != file.loss.kld) {
      throw Error(ErrorCode::kInvalidArgument,
                  fmt::format("{} may be {} or {}; make the report from where they were evaluated",
                              rung.name, found->path, file.path));
    }
    found = &file;
  }
  if (found != nullptr && found->bytes != rung.bytes) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{} had {} bytes then, and has {} now; evaluate it again", rung.name,
                            found->bytes, rung.bytes));
  }
  return found;
}

/// Returns the rungs that got a loss.
std::vector<const Rung*> add_losses(Ladder& ladder, const Measurement& measurement,
                                    std::span<const EvaluatedFile> files) {
  const auto same = std::ranges::find_if(ladder.measurements, [&](const Measurement& other) {
    return is_same_measurement(other, measurement);
  });
  const auto place = static_cast<std::size_t>(same - ladder.measurements.begin());
  if (place == ladder.measurements.size()) ladder.measurements.push_back(measurement);
  std::vector<const Rung*> measured;
  for (Rung& rung : ladder.rungs) {
    rung.losses.resize(ladder.measurements.size());
    const EvaluatedFile* file = find_evaluated(files, rung);
    if (file == nullptr) continue;
    rung.losses[place] = file->loss;
    measured.push_back(&rung);
  }
  if (measured.empty()) throw Error(ErrorCode::kInvalidArgument, "it measures none of these files");
  return measured;
}

}  // namespace

void add_evaluation(Ladder& ladder, const std::filesystem::path& path) {
  std::string text = read_text_file(path);
  const auto refusal = [&](std::string_view cause) {
    return Error(ErrorCode::kWrongFormat, fmt::format("{}: {}", path.string(), cause));
  };
  const bool is_object = trimmed(text).starts_with('{');
  const Json whole = is_object ? Json::parse(std::move(text), path.string()) : Json();
  if (const Json failure = whole["error"]; failure.is_object()) {
    throw refusal("this evaluation failed: " + failure["message"].value_or<std::string>(""));
  }
  if (!whole["files"] || !whole["base"]) throw refusal("this is not the JSON of `quantmill eval`");

  const Measurement measurement = measurement_of(whole);
  std::vector<EvaluatedFile> files;
  for (const Json& entry : whole["files"].items()) files.push_back(evaluated_file(entry));
  std::vector<const Rung*> measured;
  try {
    measured = add_losses(ladder, measurement, files);
  } catch (const Error& error) {
    throw error.within(path.string());
  }

  // A pipe is no input, and has no age.
  for (const Input& input : inputs_of({&path, 1})) {
    ladder.inputs.push_back(input);
    std::erase_if(measured, [&](const Rung* rung) {
      return FileStamp::of(rung->path).value_or(FileStamp{}).modified_ns <= input.stamp.modified_ns;
    });
    if (measured.empty()) continue;
    ladder.warnings.push_back(fmt::format(
        "{}{} newer than {}; evaluate again what was quantized again", measured.front()->name,
        measured.size() == 1 ? " is" : fmt::format(" and {} more are", measured.size() - 1),
        path.string()));
  }
}

}  // namespace quantmill
