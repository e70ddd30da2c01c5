// Once a mismatch is known, nothing that goes wrong may leave a CUDA program with wrong data.
#include "failing_calls/sweep.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

Recovery recovery(const std::string& name, const Strings& options, const char* ecc = "0") {
  return {name,
          options,
          {installedFile("tests/cuda_client"), "FailingDriver"},
          {{"FAKE_CUDA_PTXAS", std::nullopt}, {"FAKE_CUDA_ECC", ecc}},
          {"not error 2", "not error 719"}};
}

class FailingDriver : public testing::TestWithParam<Recovery> {};

TEST_P(FailingDriver, AtSomeCalls) { expectToFailClosed(GetParam(), 12); }
TEST_P(FailingDriver, AtEveryCall) { expectToFailClosed(GetParam(), kEveryCall); }

INSTANTIATE_TEST_SUITE_P(
    Recoveries, FailingDriver,
    testing::Values(recovery("Transient", {"--fault", "kernel=add,launch=2,replica=0"}),
                    recovery("Rewound", {"--fault", "kernel=advance,launch=2,replica=0"}),
                    recovery("WithEcc", {"--fault", "kernel=add,launch=2,replica=0"}, "1"),
                    recovery("BadUnit", {"--fault", "kernel=add,launch=2,unit=2"}, "1"),
                    recovery("ComparedBuffers", {"--fault", "kernel=add,launch=2,replica=0",
                                                 "--scheme", "diverse-full"}),
                    recovery("InPlace",
                             {"--fault", "kernel=advance,launch=2,replica=0", "--checkpoint"})),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace twofold::test
