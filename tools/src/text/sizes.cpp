#include "quantmill/tools/text/sizes.h"

#include <fmt/core.h>

#include <array>
#include <limits>

#include "quantmill/tensor/error.h"
#include "text/ascii.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

/// The bytes in one of `unit`, or 0 if it is no unit.
std::uint64_t unit_bytes(std::string_view unit) {
  const std::string name = lower_case(unit);
  if (name.empty() || name == "b" || name == "bytes") return 1;
  std::uint64_t decimal = 1;
  std::uint64_t binary = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    decimal *= 1000;
    binary *= 1024;
    if (name == prefix || name == prefix + "b") return decimal;
    if (name == prefix + "i" || name == prefix + "ib") return binary;
  }
  return 0;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string_view size = trimmed(text);
  const std::string_view number = size.substr(0, size.find_first_not_of("0123456789."));
  const std::uint64_t unit = unit_bytes(trimmed(size.substr(number.size())));
  // Integer arithmetic, so that 1.9G is exactly 1900000000. 24 digits of Ti fit in 128 bits.
  __uint128_t digits = 0;
  __uint128_t divisor = 1;
  const std::size_t point = number.find('.');
  const bool readable = number.size() <= 24 && point == number.rfind('.');
  for (std::size_t i = 0; readable && i < number.size(); ++i) {
    if (i == point) continue;
    digits = digits * 10 + static_cast<unsigned>(number[i] - '0');
    if (i > point) divisor *= 10;
  }
  const __uint128_t bytes = digits * unit / divisor;
  const bool part_of_a_byte = unit == 1 && digits % divisor != 0;
  if (bytes == 0 || part_of_a_byte || bytes > std::numeric_limits<std::int64_t>::max()) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("\"{}\" is not a size; write one such as 4096, 500MB, 1.9G or 2GiB", text));
  }
  return static_cast<std::uint64_t>(bytes);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"kB", "MB", "GB", "TB", "PB", "EB"};
  double value = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; value >= 999.995; ++unit) value /= 1000;
  return fmt::format("{:.2f} {}", value, kUnits[unit]);
}

std::string exact_size(std::uint64_t bytes) {
  std::string shortest = fmt::format("{}bytes", bytes);
  for (const std::string_view unit : {"TB", "TiB", "GB", "GiB", "MB", "MiB", "kB", "KiB"}) {
    if (bytes < unit_bytes(unit) || bytes / unit_bytes(unit) >= 1024) continue;
    std::string text =
        fmt::format("{:.3f}", static_cast<double>(bytes) / static_cast<double>(unit_bytes(unit)));
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
    text += unit;
    if (text.size() < shortest.size() && parse_size(text) == bytes) shortest = text;
  }
  return shortest;
}

double parse_bits(std::string_view text) {
  if (const auto bits = to_number<double>(trimmed(text))) return *bits;
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("`target_bpw`: \"{}\" is not a number such as 4.2", text));
}

}  // namespace quantmill
