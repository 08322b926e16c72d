// How far a long analysis has come.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>

namespace stillpoint::analysis {

// In order. They take about equally long.
enum class Stage { kReading, kFindingChains, kOrdering, kReversing, kDominating, kSumming, kCount };

class Progress {
 public:
  // `show` gets a fraction of the whole.
  explicit Progress(std::function<void(double)> show = [](double) {}) : show_(std::move(show)) {}

  // Cheap enough to call for every item.
  void at(Stage stage, std::size_t item, std::size_t items) const {
    if (item % kItemsPerUpdate != 0) return;
    const double part = static_cast<double>(item) / static_cast<double>(items + 1);
    show_((static_cast<int>(stage) + part) / static_cast<int>(Stage::kCount));
  }

 private:
  static constexpr std::size_t kItemsPerUpdate = std::size_t{1} << 20;

  std::function<void(double)> show_;
};

}  // namespace stillpoint::analysis
