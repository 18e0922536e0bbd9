#include "analysis/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace infertrace {

Uncertain jackknife_mean(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  double squares = 0;
  for (const double value : values) {
    squares += std::pow(((sum - value) / (count - 1)) - (sum / count), 2);
  }
  return {sum / count, squares * (count - 1) / count, count - 1};
}

Uncertain difference(const Uncertain& after, const Uncertain& before) {
  const double variance = after.variance + before.variance;
  const double spread =
      (std::pow(after.variance, 2) / after.degrees) + (std::pow(before.variance, 2) / before.degrees);
  return {after.value - before.value, variance, spread > 0 ? variance * variance / spread : after.degrees};
}

// With t = sqrt(degrees) * cot(angle), the density is a power of the angle's sine, and the tail starts at 0.
double student_t(double confidence, double degrees) {
  constexpr int kSteps = 4096;
  const auto angle_at = [](double step) { return std::numbers::pi / 2 * std::pow(step / kSteps, 2); };
  std::vector<double> areas = {0};
  for (int step = 0; step < kSteps; ++step) {
    const double height = std::pow(std::sin(angle_at(step + 0.5)), degrees - 1);
    areas.push_back(areas.back() + (height * (angle_at(step + 1) - angle_at(step))));
  }
  const double tail = (1 - confidence) * areas.back();
  const auto after = std::ranges::upper_bound(areas, tail);
  const double step =
      static_cast<double>(after - areas.begin()) - ((*after - tail) / (*after - *(after - 1)));
  return std::sqrt(degrees) / std::tan(angle_at(step));
}

}  // namespace infertrace
