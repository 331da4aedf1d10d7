#include "report/model_section.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/summary.h"
#include "quantmill/tools/text/sizes.h"
#include "report/html.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

std::string error_text(std::optional<double> error) {
  if (!error) return "?";
  return *error == 0 ? "0" : fmt::format("{:.3g}%", 100 * *error);
}

/// From pale yellow at 0 to red at 1. Lightness alone tells it too.
std::string heat_colour(double heat) {
  heat = std::clamp(heat, 0.0, 1.0);
  return fmt::format("hsl({:.0f},90%,{:.0f}%)", 62 - 62 * heat * heat, 94 - 36 * heat);
}

/// The heat is 0 at 0.5% and 1 at 50%, in every report alike.
std::string error_colour(std::optional<double> error) {
  if (!error) return "#c9b8e8";
  if (*error == 0) return "#e6e8eb";
  return heat_colour(std::log10(*error / 0.005) / 2);
}

/// Where errors are not known: about the colour that the error of so many bits would have.
std::string type_colour(DType type) {
  const double bits =
      8 * static_cast<double>(block_bytes(type)) / static_cast<double>(block_values(type));
  return bits > 9 ? error_colour(0) : heat_colour((8.5 - bits) / 7);
}

std::string map_cell(const ReportedTensor& tensor, bool has_error) {
  return fmt::format(R"(<td class="cell" style="background:{}" title="{}: {}"><b>{}</b> {}</td>)",
                     has_error ? error_colour(tensor.relative_error) : type_colour(tensor.type),
                     html_text(tensor.name), html_text(tensor.note), type_name(tensor.type),
                     has_error ? error_text(tensor.relative_error) : "");
}

/// The matrices by layer and kind. A layer is a name up to its first number, such as "blk.7".
class LayerMap {
 public:
  explicit LayerMap(const ReportedModel& model) : has_errors_(model.has_errors()) {
    for (const ReportedTensor& tensor : model.tensors) {
      if (tensor.shape.rows() > 1 && !place(tensor)) others_.push_back(&tensor);
    }
  }

  std::string html() const {
    std::string html = R"(<div class="wide"><table class="map">)";
    for (const ReportedTensor* tensor : others_) {
      html += fmt::format("<tr><th class=\"text\">{}</th>{}</tr>\n", html_text(tensor->name),
                          map_cell(*tensor, has_errors_));
    }
    html += "</table>";
    for (const auto& [prefix, stack] : stacks_) html += stack_html(prefix, stack);
    return html + "</div>\n";
  }

 private:
  /// With any more, the page could grow as the square of the number of tensors.
  static constexpr std::size_t kMostKinds = 32;

  using Column = std::map<std::uint32_t, const ReportedTensor*>;
  using Stack = std::map<std::pair<Role, std::string_view>, Column>;

  bool place(const ReportedTensor& tensor) {
    const std::string_view name = tensor.name;
    for (std::size_t at = 0, end = 0; (end = name.find('.', at)) != name.npos; at = end + 1) {
      const auto layer = to_number<std::uint32_t>(name.substr(at, end - at));
      if (!layer) continue;
      std::string_view kind = name.substr(end + 1);
      if (kind.ends_with(".weight")) kind = kind.substr(0, kind.rfind('.'));
      Stack& stack = stacks_[name.substr(0, at)];
      const std::pair key(role_of(name), kind);
      return (stack.size() < kMostKinds || stack.contains(key)) &&
             stack[key].emplace(*layer, &tensor).second;
    }
    return false;
  }

  std::string stack_html(std::string_view prefix, const Stack& stack) const {
    std::string html = R"(<table class="map"><thead><tr><th>Layer</th>)";
    Column layers;
    for (const auto& [key, column] : stack) {
      html += fmt::format("<th>{}<br><small>{}</small></th>", html_text(key.second),
                          role_name(key.first));
      layers.insert(column.begin(), column.end());
    }
    html += "</tr></thead>\n";
    for (const auto& [layer, any_tensor] : layers) {
      html += fmt::format("<tr><th>{}{}</th>", html_text(prefix), layer);
      for (const auto& [key, column] : stack) {
        html += column.contains(layer) ? map_cell(*column.at(layer), has_errors_) : "<td></td>";
      }
      html += "</tr>\n";
    }
    return html + "</table>";
  }

  bool has_errors_;
  std::map<std::string_view, Stack> stacks_;
  std::vector<const ReportedTensor*> others_;
};

std::string legend_html() {
  std::string html = "<table><tr><th>Error</th>";
  for (const double error : {0.0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5}) {
    html += fmt::format(R"(<td class="cell" style="background:{}">{}</td>)", error_colour(error),
                        error_text(error));
  }
  return html + "</tr></table>\n";
}

using GroupName = std::string_view (*)(const ReportedTensor&);

/// The most bytes first.
std::vector<TensorGroup> grouped(const ReportedModel& model, GroupName name_of) {
  std::vector<TensorGroup> groups;
  for (const ReportedTensor& tensor : model.tensors) {
    const auto found = std::ranges::find(groups, name_of(tensor), &TensorGroup::name);
    TensorGroup& group =
        found != groups.end() ? *found : groups.emplace_back(TensorGroup{name_of(tensor)});
    ++group.tensors;
    group.weights += tensor.shape.elements();
    group.bytes += byte_size(tensor.type, tensor.shape);
  }
  std::ranges::stable_sort(groups, std::greater(), &TensorGroup::bytes);
  return groups;
}

std::string bytes_html(const ReportedModel& model, std::string_view heading, GroupName name_of) {
  std::vector<TensorGroup> groups = grouped(model, name_of);
  TensorGroup rest{.name = "header, padding", .bytes = model.file_bytes};
  for (const TensorGroup& group : groups) rest.bytes -= std::min(rest.bytes, group.bytes);
  groups.push_back(rest);
  const auto most = static_cast<double>(std::ranges::max(groups, {}, &TensorGroup::bytes).bytes);

  std::string html = fmt::format(
      R"(<table><thead><tr><th>{}</th><th class="number">Bits</th><th class="number">Size</th>)"
      R"(<th class="number">Share</th></tr></thead>)",
      heading);
  for (const TensorGroup& group : groups) {
    const auto bytes = static_cast<double>(group.bytes);
    html += fmt::format(
        R"(<tr><td>{}</td><td class="number">{}</td><td class="number">{}</td>)"
        R"(<td class="number">{:.1f}%</td><td class="bar"><div style="width:{:.1f}%"></div></td>)"
        "</tr>\n",
        group.name, group.weights > 0 ? fmt::format("{:.2f}", group.bits_per_weight()) : "",
        format_size(group.bytes),
        100 * bytes / std::max(static_cast<double>(model.file_bytes), 1.0),
        100 * bytes / std::max(most, 1.0));
  }
  return html + "</table>";
}

std::string facts_html(const ReportedModel& model) {
  const std::vector<TensorGroup> all =
      grouped(model, [](const ReportedTensor& /*tensor*/) { return std::string_view(); });
  std::vector<std::pair<std::string, std::string>> facts{
      {"Size", format_size(model.file_bytes)},
      {"Bits per weight", fmt::format("{:.2f}", all.empty() ? 0 : all[0].bits_per_weight())},
      {"Tensors", std::to_string(model.tensors.size())}};
  facts.insert(facts.end(), model.facts.begin(), model.facts.end());
  std::string html = "<dl>";
  for (const auto& [name, value] : facts) {
    html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", html_text(name), html_text(value));
  }
  html += "</dl>\n";
  return model.note.empty() ? html : fmt::format("{}<p>{}</p>\n", html, html_text(model.note));
}

std::string tensors_html(const ReportedModel& model) {
  std::vector<const ReportedTensor*> tensors;
  tensors.reserve(model.tensors.size());
  for (const ReportedTensor& tensor : model.tensors) tensors.push_back(&tensor);
  std::ranges::stable_sort(tensors, std::greater(), [](const ReportedTensor* tensor) {
    return tensor->relative_error.value_or(HUGE_VAL);
  });
  std::string html =
      R"(<details><summary>All tensors, the worst first</summary><div class="wide"><table><thead>)"
      R"(<tr><th>Tensor</th><th>Shape</th><th>From</th><th>To</th><th class="number">Size</th>)"
      R"(<th class="number">Error</th><th>Note</th></tr></thead>)";
  for (const ReportedTensor* tensor : tensors) {
    html += fmt::format(
        R"(<tr><td class="text">{}</td><td>{}</td><td>{}</td><td>{}</td><td class="number">{}</td>)"
        R"(<td class="cell number" style="background:{}">{}</td><td class="text">{}</td></tr>)"
        "\n",
        html_text(tensor->name), tensor->shape.to_string(),
        tensor->from ? type_name(*tensor->from) : "", type_name(tensor->type),
        format_size(byte_size(tensor->type, tensor->shape)), error_colour(tensor->relative_error),
        error_text(tensor->relative_error), html_text(tensor->note));
  }
  return html + "</table></div></details>\n";
}

}  // namespace

std::string model_section(const ReportedModel& model) {
  const auto role = [](const ReportedTensor& tensor) { return role_name(role_of(tensor.name)); };
  const auto type = [](const ReportedTensor& tensor) { return type_name(tensor.type); };
  const std::string html =
      fmt::format("<h1>{}</h1>\n{}<h2>Where the bytes went</h2><div class=\"pair\">{}{}</div>\n",
                  html_text(model.name), facts_html(model), bytes_html(model, "Role", role),
                  bytes_html(model, "Type", type));
  const std::string map = LayerMap(model).html();
  if (!model.has_errors()) return html + "<h2>Type by layer and role</h2>" + map;
  return fmt::format(
      "{}<h2>Error and type by layer and role</h2><p>{}</p><div class=\"wide\">{}</div><br>{}{}",
      html, html_text(model.meaning_of_error), legend_html(), map, tensors_html(model));
}

}  // namespace quantmill
