// For tests that run the client on kernels whose PTX is withheld from Twofold.
#pragma once

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {

class MachineCodeFixture : public testing::Test {
 protected:
  // In processes of their own, so that nobody who loads them has seen the PTX.
  void SetUp() override {
    static const SubprocessResult last = [] {
      SubprocessResult result;
      for (const char* name : {"advance.ptx", "counting.ptx", "flag.ptx", "kernels.ptx",
                               "machine_code.ptx", "watched.ptx"})
        result = run({commandFor({"WriteCubin", cubins() / name, name})});
      return result;
    }();
    if (last.status == kSkipped) GTEST_SKIP() << last.output;
    ASSERT_EQ(last.status, 0) << last.errors;
  }

  static Strings commandFor(const Strings& scenario) {
    return Strings{installedFile("tests/cuda_client_dlopen")} + scenario;
  }

  /// Twofold then trusts its kernels as a framework's, and does not read their addresses' origins.
  static Strings frameworksCommandFor(const Strings& scenario) {
    return Strings{installedFile("tests/xla_cuda_plugin_client")} + scenario;
  }

  static EnvironmentChanges withMachineCode(EnvironmentChanges environment = {}) {
    environment.insert({{"CLIENT_CUBINS", cubins()},
                        {"FAKE_CUDA_EXPORTS", "1"},
                        {"FAKE_CUDA_PTXAS", std::nullopt}});
    return environment;
  }

 private:
  static std::filesystem::path cubins() {
    static const TemporaryDirectory kDirectory;
    return kDirectory.path();
  }
};

}  // namespace twofold::test
