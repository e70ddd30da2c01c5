#pragma once

#include <numeric>

#include <gmock/gmock.h>
#include <twofold/offload.h>

#include "support/text.h"

namespace twofold::offload::test {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Long enough for a loaded machine. No test waits for it to pass.
inline constexpr std::chrono::seconds kPatience(20);

/// The GPU if TWOFOLD_DEVICE asks for CUDA, and otherwise the CPU.
class OnAgent : public testing::Test {
 protected:
  void SetUp() override {
    if (environmentValue("TWOFOLD_DEVICE") != "CUDA") return;
    if (!Agent::gpu()) GTEST_SKIP() << "there is no device 'CUDA'";
    agent = *Agent::gpu();
  }

  Agent agent = Agent::cpu();
};

inline FineVector<int> countingUpTo(int end) {
  FineVector<int> numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace twofold::offload::test
