#include "report/html.h"

#include <fmt/core.h>

#include "quantmill/tensor/text.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// The policy forbids scripts and requests, should any markup ever get through.
constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; background: Canvas }
body { font: 14px/1.4 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1, p, .text { overflow-wrap: anywhere }
h2 { margin-top: 1.8em }
dl, .pair { display: flex; flex-wrap: wrap; gap: 1em 3em; align-items: start }
dt, thead, small { opacity: .75 }
dd { margin: 0; font-size: 1.4em }
.wide, .pair { overflow-x: auto }
table { font-variant-numeric: tabular-nums; border-spacing: 2px }
th, td { padding: 2px 8px; text-align: left; white-space: nowrap }
.text { white-space: normal; min-width: 12em }
.number { text-align: right }
.map { margin-bottom: 1em }
.map thead th + th { white-space: normal; overflow-wrap: anywhere; text-align: center }
.cell { color: #000; border-radius: 3px; font-size: 12px }
.cell b { float: left; margin-right: 1em; font-weight: 600 }
.map .cell { min-width: 8.5em; text-align: right }
.bar { width: 110px }
.bar div { height: 10px; background: #4a7fc1 }
summary { cursor: pointer; font-weight: 600; margin: 2em 0 1em }
section + section, .ladder + section { margin-top: 3em; border-top: 1px solid #8886 }
.ladder table { border-collapse: collapse }
.ladder th, .ladder td { padding: 4px 10px; border-bottom: 1px solid #8884 }
.ladder th:first-child, .ladder td:first-child { padding-left: 0 }
.chart { max-width: 760px; padding: 8px 0 44px 56px }
.chart > svg { display: block; width: 100%; font-size: 12px; fill: currentColor }
.chart svg { overflow: visible }
.chart .grid { stroke: #8884 }
.chart .axis { opacity: .75 }
.chart .tick { stroke: #888 }
.chart .leader { stroke: #888a; stroke-dasharray: 2 3 }
.chart a:hover .leader { stroke: CanvasText; stroke-dasharray: none }
.chart .loss, .chart circle { stroke: #4a7fc1; stroke-width: 1.5 }
.chart circle { fill: #4a7fc1 }
.chart .beaten circle { fill: Canvas }
.chart a text { fill: CanvasText }
.chart a:hover text { text-decoration: underline }
/* On a phone, labels stand for the names, and only the main numbers stay. */
.short { display: none }
@media (max-width: 700px) {
  .short { display: inline }
  .long, .bar { display: none }
  .ladder th, .ladder td { padding: 4px 6px }
  .ladder td:first-child { white-space: normal; min-width: 5.5em }
  .pair th, .pair td { padding: 2px 4px }
}
</style>
)";

}  // namespace

std::string html_text(std::string_view text) {
  std::string html;
  for (const char c : printable(text)) {
    const bool is_markup = contains("&<>\"'", {&c, 1});
    html += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return html;
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format("{}<title>{} - quantmill</title></head><body>\n{}</body></html>\n", kPageHead,
                     html_text(title), body);
}

}  // namespace quantmill
