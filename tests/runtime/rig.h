// The runtime on a real device, with a place between the two to watch and to break launches.
#pragma once

#include <functional>
#include <map>

#include <gmock/gmock.h>

#include "runtime/protector.h"

namespace twofold {

struct ObservedLaunch {
  std::string kernel;
  /// For each partition, or only the first.
  std::array<DeviceArguments, 2> arguments;
  /// The real queue.
  Queue* queue = nullptr;
  /// Sends the launch on.
  std::function<void()> proceed;
};

struct TestBuffer {
  std::shared_ptr<Memory> memory;
  Region region;

  operator LaunchArgument() const { return {memory, region}; }
};

class Rig {
 public:
  explicit Rig(const Options& options);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// Why the options cannot be tried on this device, or nothing.
  std::string whyUnsupported() const;
  Placing placing() const { return protector->units().placingFor(protector->run().options.scheme); }

  TestBuffer buffer(const std::vector<uint32_t>& words) const;
  /// Without asking for verdicts.
  std::vector<uint32_t> peek(Memory& memory, size_t words) const;
  std::vector<uint32_t> read(const TestBuffer& buffer) const;
  void write(const TestBuffer& buffer, size_t first, const std::vector<uint32_t>& words) const;

  /// A kernel of rig.cpp, in groups of 32.
  void launch(const std::string& kernel, size_t items, std::vector<LaunchArgument> arguments);
  RunRecord record() const { return protector->run().journal->read(); }
  /// After a fault the old one stays failed.
  void restartStream();

  std::function<void(ObservedLaunch&)> onLaunch = [](ObservedLaunch& launch) { launch.proceed(); };
  std::shared_ptr<Protector> protector;
  std::shared_ptr<Stream> stream;

 private:
  std::map<std::string, std::shared_ptr<RewrittenKernel>> kernels_;
};

/// Enough words that a CPU, too, checks a small launch by fingerprints.
inline constexpr size_t kSparseWords = size_t{1} << 19;

std::vector<uint32_t> counting(size_t words);

/// The control block, which a launch of a protected kernel gets after the program's own arguments.
Memory& controlBlockOf(const ObservedLaunch& launch, size_t ownArguments);

void PrintTo(const Options& options, std::ostream* stream);

/// A rig for each of the options that a suite is instantiated with.
class RigTest : public testing::TestWithParam<Options> {
 protected:
  void SetUp() override {
    if (const std::string why = rig.whyUnsupported(); !why.empty()) GTEST_SKIP() << why;
  }

  Rig rig{GetParam()};
};

inline const Options kSelfPlaced{.placement = Placement::Self};
inline const Options kPartitioned{.placement = Placement::Partition};
inline const Options kFullSelfPlaced{.scheme = Scheme::DiverseFull, .placement = Placement::Self};
inline const Options kFullPartitioned{.scheme = Scheme::DiverseFull,
                                      .placement = Placement::Partition};
inline const Options kTwice{.scheme = Scheme::Twice};

inline Options withoutRecovery(Options options) {
  options.onMismatch = Policy::Stop;
  return options;
}

}  // namespace twofold
