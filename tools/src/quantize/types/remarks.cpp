#include "quantize/types/remarks.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "text/name_list.h"

namespace quantmill {

void LadderRemarks::add_model(const std::string& label, const std::vector<Remark>& remarks) {
  ++models_;
  for (const Remark& remark : remarks) remarks_.push_back({label, remark});
}

std::vector<std::string> LadderRemarks::warnings() const {
  struct Alike {
    std::vector<std::string_view> labels;
    std::vector<std::string> figures;
    std::set<std::string_view> seen;
    NameList tensors;
    std::string_view advice;
  };
  std::map<std::string_view, Alike> by_text;
  for (const auto& [label, remark] : remarks_) {
    Alike& alike = by_text[remark.text];
    if (std::ranges::count(alike.labels, label) == 0) alike.labels.emplace_back(label);
    if (!remark.figure.empty())
      alike.figures.push_back(models_ > 1 ? remark.figure + " in " + label : remark.figure);
    for (const std::string& name : remark.tensors) {
      if (alike.seen.insert(name).second) alike.tensors.add(name);
    }
    if (!remark.advice.empty()) alike.advice = remark.advice;
  }
  std::vector<std::string> warnings;
  for (const auto& [text, alike] : by_text) {
    const bool has_figures = !alike.figures.empty();
    std::string& line = warnings.emplace_back();
    if (!has_figures && alike.labels.size() < models_) line = joined(alike.labels, ", ") + ": ";
    line.append(text).append(joined(alike.figures, ", "));
    if (has_figures && alike.tensors.size() > 0) line.append(": ");
    line.append(alike.tensors.text()).append(alike.advice);
  }
  return warnings;
}

}  // namespace quantmill
