// An assertion on the errors that the library throws.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "quantmill/tensor/error.h"

namespace quantmill::test {

/// Succeeds if `call` throws an Error with this code whose message contains `text`.
template <class Call>
testing::AssertionResult throws(ErrorCode code, std::string_view text, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    if (error.code() == code && std::string_view(error.what()).find(text) != text.npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "threw code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "threw nothing";
}

}  // namespace quantmill::test
