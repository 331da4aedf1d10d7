// A ladder: the quants of one model side by side, with what `quantmill eval` measured of them.
//
// All strings are plain text from files, and may hold any bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "quantmill/tools/plan.h"
#include "quantmill/tools/report.h"

namespace quantmill {

/// What files were measured against, and on. Only losses of one measurement can be compared.
struct Measurement {
  std::string base;                ///< Without its folder, as are the texts.
  std::vector<std::string> texts;  ///< Empty for the base's own.
  std::uint64_t tokens = 0;
  std::optional<double> base_perplexity = {};

  /// As in "wiki.txt" and "the model's own text".
  std::string text_name() const;
};

struct RungLoss {
  double kld = 0;
  std::optional<double> kld_error = {};
  std::optional<double> same_top = {};
  std::optional<double> perplexity = {};
};

/// The importance matrix that a file says it was made with.
struct ImatrixUse {
  std::string file;  ///< Without its folder, as is the dataset. Either may be empty.
  std::string dataset;
  std::uint64_t chunks = 0;
  bool feedback = false;

  bool operator==(const ImatrixUse&) const = default;
};

struct Rung {
  std::filesystem::path path;  ///< Of its first shard.
  std::string name = {};       ///< That path from the folder that holds the whole ladder.
  std::string label = {};      ///< What tells its name from the others, such as "Q4_K_M".
  std::string model_name = {};
  std::string recipe = {};  ///< Its size target or preset, if it records one.
  std::uint64_t bytes = 0;  ///< Of all its shards.
  std::size_t shards = 1;
  double bits_per_weight = 0;
  std::optional<std::uint64_t> memory_bytes = {};  ///< In Ladder::context.
  std::optional<ImatrixUse> imatrix = {};
  std::vector<std::optional<RungLoss>> losses = {};  ///< For each of Ladder::measurements.
};

struct Ladder {
  std::vector<Rung> rungs;  ///< The smallest first. There is at least one.
  std::vector<Measurement> measurements = {};
  ContextOptions context = {};
  std::vector<Input> inputs = {};
  std::vector<std::string> warnings = {};
};

struct LadderOptions {
  /// Files that hold what `quantmill eval --json` printed.
  std::vector<std::filesystem::path> evaluations = {};
  /// Unless its `ctx` is zero, each rung gets its estimate_memory(), which may throw.
  ContextOptions context = {};
};

/// Reads the headers of GGUF `files`, among which a folder stands for the models in it and in its
/// own folders. A shard set counts once, and an imatrix not at all.
///
/// It is safe on untrusted input. Throws kInvalidArgument if there is no model, and for an
/// evaluation that has none of the files or that had one at another size.
Ladder read_ladder(std::span<const std::filesystem::path> files, const LadderOptions& options = {});

/// A ladder as people read it.
struct LadderTable {
  std::string sides;                           ///< '<' or '>' for each column.
  std::vector<std::vector<std::string>> rows;  ///< The heading, and then one for each rung.
  std::vector<std::string> notes;              ///< On the imatrices, and on what was measured.
};

LadderTable ladder_table(const Ladder& ladder);

/// That table and its notes for a model card, with a link to each file.
std::string ladder_markdown(const Ladder& ladder);

/// Plans to write a page with that table, a chart for each measurement, and a map of each file.
/// With a `base`, which may be a Transformers folder, the maps show each tensor's error against it.
/// `progress` gets the part that is done, and may throw. Throws kInvalidArgument if a file has no
/// tensor in common with the base.
Plan plan_report(const Ladder& ladder, const std::filesystem::path& page,
                 const std::optional<std::filesystem::path>& base = {},
                 const ReportOptions& options = {},
                 const std::function<void(double)>& progress = {});

}  // namespace quantmill
