// What all of a report's HTML has in common.
#pragma once

#include <string>
#include <string_view>

namespace quantmill {

/// One line that HTML shows as `text`, in an element or in an attribute.
std::string html_text(std::string_view text);

/// A whole page with the reports' style. The title is text, and the body HTML.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace quantmill
