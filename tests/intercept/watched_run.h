// A run under `twofold watch` with its record, for the tests of both interfaces.
#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "intercept/protected_run.h"

namespace twofold::test {

struct WatchedRun : SubprocessResult {
  uint64_t count(const char* key) const { return record.at("watch").at(key); }
  const nlohmann::json& faults() const { return record.at("faults").at("events"); }
  Strings reasons() const {
    Strings all;
    for (const nlohmann::json& kernel : record.at("kernels")) {
      if (kernel.at("reason_code") != "not_sampled") all.push_back(kernel.at("unprotected_reason"));
    }
    return all;
  }

  nlohmann::json record;
};

inline void expectNoAlarm(const WatchedRun& result) {
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.faults(), testing::IsEmpty());
  EXPECT_THAT(result.record.at("gaps"), testing::IsEmpty());
  EXPECT_EQ(result.count("unexplained"), 0U);
}

}  // namespace twofold::test
