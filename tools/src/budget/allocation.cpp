// Taking upgrades in the order of their gain per byte is optimal up to the first one that does not
// fit. That one can be large, since an embedding may be a third of a model. So a beam search tries
// all offers of the largest tensors, while the others share the rest in the same way.
#include "budget/allocation.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

namespace quantmill {
namespace {

constexpr std::size_t kLargestTensorsTried = 32;
constexpr std::ptrdiff_t kBeamWidth = 8;
/// The search ends once it cannot gain this part of the damage, which is far below the error of the
/// samples. Among thousands of tensors that is at once.
constexpr double kNegligibleGain = 1e-5;

double gain_per_byte(const Offer& from, const Offer& to) {
  return (from.damage - to.damage) / static_cast<double>(to.bytes - from.bytes);
}

/// A step along the lower convex hull of a menu.
struct Upgrade {
  std::size_t menu = 0;
  std::size_t from = 0;
  std::size_t to = 0;
  double gain = 0;
};

std::vector<Upgrade> upgrades_by_gain(std::span<const Menu> menus) {
  std::vector<Upgrade> upgrades;
  for (std::size_t i = 0; i < menus.size(); ++i) {
    const Menu& menu = menus[i];
    const std::size_t first = upgrades.size();
    for (std::size_t to = 1; to < menu.size(); ++to) {
      Upgrade next{i, to - 1, to, gain_per_byte(menu[to - 1], menu[to])};
      for (; upgrades.size() > first && upgrades.back().gain < next.gain; upgrades.pop_back()) {
        next.from = upgrades.back().from;
        next.gain = gain_per_byte(menu[next.from], menu[to]);
      }
      upgrades.push_back(next);
    }
  }
  std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::gain);
  return upgrades;
}

/// A place in each menu, and the bytes that are left.
class Selection {
 public:
  Selection(std::span<const Menu> menus, std::uint64_t bytes)
      : menus_(menus), places_(menus.size()), pinned_(menus.size()), left_(bytes) {
    for (const Menu& menu : menus) left_ -= menu.front().bytes;
  }

  /// Takes an offer that climb() will not change. False if it does not fit.
  bool pin(std::size_t menu, std::size_t place) {
    pinned_[menu] = true;
    return take(menu, place);
  }

  /// Takes the upgrades that fit. Returns the damage if a part of the first that does not could be
  /// had, which nothing with the same pins can beat.
  double climb(std::span<const Upgrade> upgrades) {
    std::optional<double> bound;
    for (const Upgrade& step : upgrades) {
      if (pinned_[step.menu] || places_[step.menu] != step.from) continue;
      if (!take(step.menu, step.to) && !bound) {
        bound = damage() - step.gain * static_cast<double>(left_);
      }
    }
    return bound ? *bound : damage();
  }

  /// Spends the rest, also on offers that lie above the hull.
  void fill() {
    while (const std::optional<Upgrade> step = best_that_fits()) take(step->menu, step->to);
  }

  const Offer& offer(std::size_t menu) const { return menus_[menu][places_[menu]]; }

  double damage() const {
    double sum = 0;
    for (std::size_t menu = 0; menu < menus_.size(); ++menu) sum += offer(menu).damage;
    return sum;
  }

 private:
  bool fits(std::size_t menu, std::size_t place) const {
    return menus_[menu][place].bytes - offer(menu).bytes <= left_;
  }

  bool take(std::size_t menu, std::size_t place) {
    if (!fits(menu, place)) return false;
    left_ -= menus_[menu][place].bytes - offer(menu).bytes;
    places_[menu] = place;
    return true;
  }

  std::optional<Upgrade> best_that_fits() const {
    std::optional<Upgrade> best;
    for (std::size_t menu = 0; menu < menus_.size(); ++menu) {
      for (std::size_t to = places_[menu] + 1; to < menus_[menu].size() && fits(menu, to); ++to) {
        const double gain = gain_per_byte(offer(menu), menus_[menu][to]);
        if (!best || gain > best->gain) best = {menu, places_[menu], to, gain};
      }
    }
    return best;
  }

  std::span<const Menu> menus_;
  std::vector<std::size_t> places_;
  std::vector<bool> pinned_;
  std::uint64_t left_;
};

/// Some pinned offers, and the least damage that they may lead to.
struct Trial {
  Selection start;
  double bound = 0;
};

}  // namespace

Menu menu_of(std::vector<Offer> offers) {
  std::ranges::stable_sort(offers, {},
                           [](const Offer& offer) { return std::pair(offer.bytes, offer.damage); });
  Menu menu;
  for (const Offer& offer : offers) {
    if (menu.empty() || offer.damage < menu.back().damage) menu.push_back(offer);
  }
  return menu;
}

std::vector<Offer> allocate(std::span<const Menu> menus, std::uint64_t bytes) {
  const std::vector<Upgrade> upgrades = upgrades_by_gain(menus);
  std::vector<std::size_t> largest(menus.size());
  std::iota(largest.begin(), largest.end(), 0);
  std::ranges::stable_sort(largest, std::greater(), [&](std::size_t menu) {
    return menus[menu].back().bytes - menus[menu].front().bytes;
  });
  largest.resize(std::min(largest.size(), kLargestTensorsTried));

  std::vector<Trial> beam{{Selection(menus, bytes)}};
  Selection best = beam.front().start;
  beam.front().bound = best.climb(upgrades);
  best.fill();
  for (const std::size_t menu : largest) {
    if (best.damage() - beam.front().bound <= kNegligibleGain * best.damage()) break;
    std::vector<Trial> trials;
    for (const Trial& earlier : beam) {
      for (std::size_t place = 0; place < menus[menu].size(); ++place) {
        Selection start = earlier.start;
        if (!start.pin(menu, place)) break;
        Selection whole = start;
        trials.push_back({std::move(start), whole.climb(upgrades)});
        whole.fill();
        if (whole.damage() < best.damage()) best = std::move(whole);
      }
    }
    std::ranges::stable_sort(trials, {}, &Trial::bound);
    trials.erase(trials.begin() + std::min(std::ssize(trials), kBeamWidth), trials.end());
    beam = std::move(trials);
  }
  std::vector<Offer> offers;
  offers.reserve(menus.size());
  for (std::size_t menu = 0; menu < menus.size(); ++menu) offers.push_back(best.offer(menu));
  return offers;
}

}  // namespace quantmill
