#pragma once

#include "intercept/protected_run.h"

namespace twofold::test {

/// Twofold ended with this status, and wrote nothing but one line that contains the text.
inline void expectRefusal(const SubprocessResult& result, int status, const std::string& text) {
  EXPECT_EQ(result.status, status) << result.errors;
  EXPECT_EQ(result.output, "");
  EXPECT_THAT(result.errors, testing::MatchesRegex("twofold: [^\n]+\n"));
  EXPECT_THAT(result.errors, testing::HasSubstr(text));
}

}  // namespace twofold::test
