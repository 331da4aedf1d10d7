#include "importance/keys/measured_losses.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace quantmill {
namespace {

constexpr std::string_view kLossWeightsKey = "quantmill.loss.weights";
constexpr std::string_view kLossInProductsKey = "quantmill.loss.products";
constexpr std::string_view kLossInLookupsKey = "quantmill.loss.lookups";

}  // namespace

void write_measured_losses(const MeasuredLosses& losses, Metadata& keys) {
  if (losses.empty()) return;
  std::vector<std::string> names;
  std::vector<float> products;
  std::vector<float> lookups;
  for (const auto& [name, loss] : losses) {
    names.push_back(name);
    products.push_back(loss.in_products);
    lookups.push_back(loss.in_lookups);
  }
  keys.set(kLossWeightsKey, Value::array(names));
  keys.set(kLossInProductsKey, Value::array(products));
  keys.set(kLossInLookupsKey, Value::array(lookups));
}

MeasuredLosses read_measured_losses(const Metadata& keys) {
  const Value* names = keys.find(kLossWeightsKey);
  if (names == nullptr) return {};
  const auto values_of = [&](std::string_view key) {
    std::vector values = keys.at(key).to_vector<float>();
    const auto is_loss = [](float value) { return std::isfinite(value) && value >= 0; };
    if (values.size() == names->size() && std::ranges::all_of(values, is_loss)) return values;
    throw Error(ErrorCode::kMalformed, std::string(key) + " lacks a loss for each weight");
  };
  const std::vector products = values_of(kLossInProductsKey);
  const std::vector lookups = values_of(kLossInLookupsKey);
  MeasuredLosses losses;
  for (std::size_t i = 0; i < products.size(); ++i)
    losses.emplace(names->string_at(i), MeasuredLoss{products[i], lookups[i]});
  return losses;
}

}  // namespace quantmill
