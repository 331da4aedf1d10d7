#include "report/ladder_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "quantmill/tools/report/ladder.h"
#include "quantmill/tools/text/markdown.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

template <class Cell>
void add_ladder_column(LadderTable& table, const Ladder& ladder, char side, std::string heading,
                       const Cell& cell) {
  table.sides += side;
  table.rows.front().push_back(std::move(heading));
  for (std::size_t i = 0; i < ladder.rungs.size(); ++i)
    table.rows[i + 1].push_back(cell(ladder.rungs[i]));
}

/// A column's decimals are the same, and give its smallest loss two digits.
int kld_decimals(const Ladder& ladder, std::size_t place) {
  double least = 1;
  for (const Rung& rung : ladder.rungs) {
    if (const auto& loss = rung.losses[place]; loss && loss->kld > 0)
      least = std::min(least, loss->kld);
  }
  return std::clamp(1 - static_cast<int>(std::floor(std::log10(least))), 4, 7);
}

void add_loss_columns(LadderTable& table, const Ladder& ladder, std::size_t place) {
  const auto add = [&](std::string heading, const auto& cell) {
    add_ladder_column(table, ladder, '>', std::move(heading), [&](const Rung& rung) {
      const std::optional<RungLoss>& loss = rung.losses[place];
      return loss ? cell(*loss) : std::string();
    });
  };
  const int decimals = kld_decimals(ladder, place);
  add(kld_heading(ladder, place), [&](const RungLoss& loss) {
    return fmt::format("{:.{}f}", loss.kld, decimals) +
           (loss.kld_error ? fmt::format(" ± {:.{}f}", *loss.kld_error, decimals) : "");
  });
  if (ladder.measurements.size() > 1) return;
  add("Same top", [](const RungLoss& loss) {
    return loss.same_top ? fmt::format("{:.1f}%", 100 * *loss.same_top) : "";
  });
  add("Perplexity", [](const RungLoss& loss) {
    return loss.perplexity ? fmt::format("{:.3f}", *loss.perplexity) : "";
  });
}

std::vector<std::string> imatrix_notes(const Ladder& ladder) {
  std::vector<std::string> notes;
  for (auto rung = ladder.rungs.begin(); rung != ladder.rungs.end(); ++rung) {
    if (std::ranges::find(ladder.rungs, rung->imatrix, &Rung::imatrix) != rung) continue;
    std::vector<std::string_view> labels;
    for (const Rung& other : ladder.rungs) {
      if (other.imatrix == rung->imatrix) labels.push_back(other.label);
    }
    const bool is_all = labels.size() == ladder.rungs.size();
    notes.push_back(fmt::format("Imatrix{}: {}.",
                                is_all ? "" : fmt::format(" of {}", fmt::join(labels, ", ")),
                                imatrix_text(rung->imatrix)));
  }
  return notes;
}

std::string measurement_note(const Ladder& ladder, std::size_t place) {
  const Measurement& measurement = ladder.measurements[place];
  const std::optional<double> perplexity = measurement.base_perplexity;
  return fmt::format(
      "{} was measured against {} on {} tokens of {}{}.", kld_heading(ladder, place),
      measurement.base, measurement.tokens, measurement.text_name(),
      perplexity ? fmt::format(", where that has a perplexity of {:.3f}", *perplexity) : "");
}

}  // namespace

std::string Measurement::text_name() const {
  return texts.empty() ? "the model's own text" : fmt::format("{}", fmt::join(texts, ", "));
}

std::string kld_heading(const Ladder& ladder, std::size_t place) {
  if (ladder.measurements.size() == 1) return "KLD";
  const std::string text = ladder.measurements[place].text_name();
  const bool is_alone = std::ranges::count(ladder.measurements, text, &Measurement::text_name) == 1;
  return is_alone ? "KLD on " + text : fmt::format("KLD {}", place + 1);
}

std::string imatrix_text(const std::optional<ImatrixUse>& use) {
  if (!use) return "none";
  std::string text = use->file.empty() ? "unnamed" : use->file;
  if (use->chunks > 0 || !use->dataset.empty()) text += ", from";
  if (use->chunks > 0) text += fmt::format(" {} chunk{}", use->chunks, use->chunks > 1 ? "s" : "");
  if (!use->dataset.empty()) text += (use->chunks > 0 ? " of " : " ") + use->dataset;
  if (use->feedback) text += ", with error feedback";
  return text;
}

LadderTable ladder_table(const Ladder& ladder) {
  LadderTable table{"", std::vector<std::vector<std::string>>(ladder.rungs.size() + 1),
                    imatrix_notes(ladder)};
  add_ladder_column(table, ladder, '<', "File", [](const Rung& rung) { return rung.name; });
  add_ladder_column(table, ladder, '<', "Quant", [](const Rung& rung) { return rung.recipe; });
  add_ladder_column(table, ladder, '>', "Size", [](const Rung& rung) {
    return format_size(rung.bytes) +
           (rung.shards > 1 ? fmt::format(" in {} files", rung.shards) : "");
  });
  add_ladder_column(table, ladder, '>', "Bits",
                    [](const Rung& rung) { return fmt::format("{:.2f}", rung.bits_per_weight); });
  if (ladder.context.ctx > 0) {
    add_ladder_column(table, ladder, '>', "Memory", [](const Rung& rung) {
      return rung.memory_bytes ? format_size(*rung.memory_bytes) : "";
    });
    table.notes.push_back(
        fmt::format("Memory is an estimate for llama.cpp, at {} tokens with a cache in {}.",
                    ladder.context.ctx, type_name(ladder.context.cache_type)));
  }
  for (std::size_t place = 0; place < ladder.measurements.size(); ++place) {
    add_loss_columns(table, ladder, place);
    table.notes.push_back(measurement_note(ladder, place));
  }
  if (!ladder.measurements.empty()) {
    table.notes.push_back(fmt::format(
        "KLD is the mean divergence from the base's predictions, in nats, with its standard error; "
        "0 is no loss.{}",
        ladder.measurements.size() > 1
            ? ""
            : " Same top is how often both find the same next token the likeliest."));
  }
  return table;
}

std::string ladder_markdown(const Ladder& ladder) {
  LadderTable table = ladder_table(ladder);
  for (std::vector<std::string>& row : table.rows) {
    for (std::string& cell : row) cell = markdown_text(cell);
  }
  for (std::size_t i = 0; i < ladder.rungs.size(); ++i)
    table.rows[i + 1].front() = markdown_file_link(ladder.rungs[i].name);
  std::string markdown = markdown_table(table.sides, table.rows);
  for (const std::string& note : table.notes) markdown += '\n' + markdown_text(note) + '\n';
  return markdown;
}

}  // namespace quantmill
