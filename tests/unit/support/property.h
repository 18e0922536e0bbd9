// Runs RapidCheck with a fixed seed, so that a failure is the change's and not the day's.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

namespace infertrace {

template <typename Property>
testing::AssertionResult always_holds(Property property) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = 300;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  return testing::AssertionResult(result.template is<rc::detail::SuccessResult>()) << message.str();
}

}  // namespace infertrace
