// A sample as a file, with all that it takes to run it again on any device that can load its code.
#pragma once

#include <filesystem>

#include "runtime/sampling/cuda/sample.h"

namespace twofold::cuda {

struct TestCase {
  std::string symbol;
  /// The kernel's module, as the program gave it to the driver.
  std::string image;
  /// Its launch names no kernel.
  Sample sample;
  /// What each extent held before the launch.
  std::vector<std::string> inputs;

  // Where and how it failed.
  std::string time;
  std::string host;
  std::string device;
  std::string deviceUuid;
  std::string finding;
};

std::string encode(const TestCase& testCase);
/// Throws a UsageError that names the cause if the bytes are no whole case of a known format.
TestCase decodeTestCase(std::string_view bytes, const std::string& name);

/// Into a new file in the folder, which only its owner can read. Throws UsageError.
std::filesystem::path save(const TestCase& testCase, const std::filesystem::path& folder);
TestCase loadTestCase(const std::filesystem::path& file);

}  // namespace twofold::cuda
