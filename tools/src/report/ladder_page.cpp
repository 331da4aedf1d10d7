#include "report/ladder_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/html.h"
#include "report/ladder_table.h"
#include "report/loss_chart.h"

namespace quantmill {
namespace {

std::string anchor_of_rung(std::size_t index) { return fmt::format("file-{}", index + 1); }

std::string ladder_title(const Ladder& ladder) {
  const std::string& name = ladder.rungs.front().model_name;
  const auto is_named_so = [&](const Rung& rung) { return rung.model_name == name; };
  return !name.empty() && std::ranges::all_of(ladder.rungs, is_named_so) ? "Quants of " + name
                                                                         : "Quants";
}

std::string ladder_table_html(const Ladder& ladder) {
  const LadderTable table = ladder_table(ladder);
  std::string html = R"(<div class="wide"><table>)";
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    html += row == 0 ? "<thead><tr>" : "<tr>";
    for (std::size_t column = 0; column < table.sides.size(); ++column) {
      std::string cell = html_text(table.rows[row][column]);
      if (row > 0 && column == 0) {
        cell = fmt::format(
            R"(<a href="#{}"><span class="long">{}</span><span class="short">{}</span></a>)",
            anchor_of_rung(row - 1), cell, html_text(ladder.rungs[row - 1].label));
      }
      if (const std::size_t sign = column > 0 ? cell.find(" ± ") : cell.npos; sign != cell.npos)
        cell = fmt::format(R"({}<span class="long">{}</span>)", cell.substr(0, sign),
                           cell.substr(sign));
      const std::string& heading = table.rows[0][column];
      html += fmt::format(R"(<{0} class="{1}{2}">{3}</{0}>)", row == 0 ? "th" : "td",
                          table.sides[column] == '>' ? "number" : "name",
                          heading == "Quant" || heading == "Bits" ? " long" : "", cell);
    }
    html += row == 0 ? "</tr></thead>\n" : "</tr>\n";
  }
  html += "</table></div>\n";
  for (const std::string& note : table.notes) html += fmt::format("<p>{}</p>\n", html_text(note));
  return html;
}

std::string ladder_chart_html(const Ladder& ladder, std::size_t place) {
  // A file that loses nothing but the order of its sums would squeeze all others into a corner.
  constexpr double kLeastChartedKld = 1e-6;
  std::vector<LossPoint> points;
  std::string left_out;
  for (std::size_t i = 0; i < ladder.rungs.size(); ++i) {
    const Rung& rung = ladder.rungs[i];
    const std::optional<RungLoss>& loss = rung.losses[place];
    if (loss && loss->kld < kLeastChartedKld) {
      left_out += (left_out.empty() ? "" : ", ") + html_text(rung.label);
    } else if (loss) {
      points.push_back(
          {rung.label, anchor_of_rung(i), rung.bytes, loss->kld, loss->kld_error.value_or(0)});
    }
  }
  if (points.empty()) return "";
  return fmt::format(
      "<h2>{} against size</h2>\n{}{}", html_text(kld_heading(ladder, place)), loss_chart(points),
      left_out.empty() ? "" : "<p>Below the chart, with next to no loss: " + left_out + ".</p>\n");
}

}  // namespace

std::string ladder_page(const Ladder& ladder,
                        const std::function<std::string(const Rung&)>& section) {
  const std::string title = ladder_title(ladder);
  std::string html = fmt::format("<div class=\"ladder\" id=\"files\"><h1>{}</h1>\n{}",
                                 html_text(title), ladder_table_html(ladder));
  for (std::size_t place = 0; place < ladder.measurements.size(); ++place)
    html += ladder_chart_html(ladder, place);
  html += "</div>\n";
  for (std::size_t i = 0; i < ladder.rungs.size(); ++i) {
    html +=
        fmt::format("<section id=\"{}\"><p><a href=\"#files\">All files</a></p>\n{}</section>\n",
                    anchor_of_rung(i), section(ladder.rungs[i]));
  }
  return html_page(title, html);
}

}  // namespace quantmill
