// Judging what a function of the C interface returns.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "quantmill/quantmill.h"

namespace quantmill::test {

inline testing::AssertionResult fails(int status, int expected, std::string_view text) {
  if (status == expected && std::string_view(qm_last_error()).find(text) != text.npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << qm_last_error();
}

}  // namespace quantmill::test
