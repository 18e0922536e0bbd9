// Confidence intervals from a handful of runs. A bootstrap of so few gives intervals that are far too narrow,
// so these use the jackknife's standard error with Student's t.
#pragma once

#include <vector>

namespace infertrace {

struct Uncertain {
  double value = 0;
  double variance = 0;  // of `value` as an estimate
  double degrees = 0;   // of freedom
};

// The mean, with its spread as each value is left out in turn. Needs two values.
Uncertain jackknife_mean(const std::vector<double>& values);

// With Welch's degrees of freedom.
Uncertain difference(const Uncertain& after, const Uncertain& before);

// How many standard errors each way cover that share of Student's distribution.
double student_t(double confidence, double degrees);

}  // namespace infertrace
