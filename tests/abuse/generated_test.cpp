// Generated kernels give under every scheme what they give unprotected. They run on the device that
// TWOFOLD_DEVICE names. GENERATED_SEEDS=FIRST-LAST chooses those of the long form; a single
// seed also prints its kernel.
#include <csignal>
#include <numeric>

#include <dlfcn.h>
#include <gmock/gmock.h>
#ifdef TWOFOLD_HAS_NVRTC
#include <nvrtc.h>
#endif

#include "abuse/kernel_generator.h"
#include "device/devices.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "support/installation.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<uint32_t>;

constexpr uint32_t kLaunches = 4;
#ifdef TWOFOLD_HAS_NVRTC
constexpr bool kHasNvrtc = true;
#else
constexpr bool kHasNvrtc = false;
#endif

const DeviceInfo& deviceInfo() {
  static const std::shared_ptr<Device> kDevice = openDevice("");
  return kDevice->info();
}

bool takesPtx() { return deviceInfo().language == Language::Ptx; }

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

std::string toPtx([[maybe_unused]] const std::string& source) {
#ifdef TWOFOLD_HAS_NVRTC
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "generated.cu", 0, nullptr, nullptr);
  // Its cache is in the driver, and the fake one has none.
  const std::array options{"-arch=compute_80", "-w", "--no-cache"};
  const bool compiled = nvrtcCompileProgram(program, options.size(), options.data()) == 0;
  size_t size = 0;
  (compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &size);
  std::string text(size, '\0');
  (compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text.data());
  nvrtcDestroyProgram(&program);
  if (!compiled) throw Error(text);
  return text.substr(0, text.find('\0'));
#else
  throw Error("the test was built without NVRTC");
#endif
}

Dialect dialect() { return takesPtx() ? Dialect::Cuda : Dialect::OpenCl; }

std::string codeOf(const GeneratedKernel& kernel) {
  return takesPtx() ? toPtx(kernel.source(dialect())) : kernel.source(dialect());
}

struct Result {
  std::vector<Words> buffers;
  RunRecord record;
};

// The launches meet fresh and stale mirrors, an output as an input, and each kind of alias.
Result runKernel(const std::string& code, const Range& range, const Options& options,
                 const std::string& device = "") {
  const auto product = [](const std::vector<size_t>& sizes) {
    return std::reduce(sizes.begin(), sizes.end(), size_t{1}, std::multiplies());
  };
  Session session(options, device);
  const Kernel kernel = session.createKernel(code, "generated");
  Words words(product(range.global) * kRowWords);
  std::vector<Buffer> buffers;
  uint32_t noise = 1;
  while (buffers.size() < 6) {
    for (uint32_t& word : words) word = std::rotl(noise = noise * 1664525 + 1013904223, 11);
    buffers.push_back(session.createBuffer(words.size() * sizeof(uint32_t)));
    session.write(buffers.back(), std::as_bytes(std::span(words)));
  }
  const auto launch = [&](uint32_t number, size_t in, size_t out, size_t data, size_t alias) {
    session.launch(kernel, range,
                   {buffers[in], buffers[out], buffers[data], buffers[alias], buffers[4],
                    buffers[5], number, LocalMemory{product(range.local) * sizeof(uint32_t)}});
  };
  launch(0, 0, 1, 2, 3);
  launch(1, 1, 0, 2, 2);
  session.write(buffers[2], std::as_bytes(std::span(words).first(3)), sizeof(uint32_t));
  launch(2, 3, 1, 2, 1);
  launch(5, 2, 0, 0, 3);

  Result result;
  for (const Buffer& buffer : buffers) {
    session.read(buffer, std::as_writable_bytes(std::span(words)));
    result.buffers.push_back(words);
  }
  session.finish();
  result.record = session.record();
  return result;
}

std::string firstDifference(const Result& expected, const Result& seen) {
  for (size_t buffer = 0; buffer < expected.buffers.size(); ++buffer) {
    const Words& words = expected.buffers[buffer];
    const auto [one, other] = std::ranges::mismatch(words, seen.buffers[buffer]);
    if (one != words.end()) {
      return formatted("word {} of buffer {} is {:#x}, not {:#x}", one - words.begin(), buffer,
                       *other, *one);
    }
  }
  return "";
}

std::vector<Options> settingsFor(uint64_t seed) {
  const Placement other = takesPtx() ? Placement::Partition : Placement::Self;
  std::vector<Options> settings{{.scheme = Scheme::Diverse},
                                {.scheme = Scheme::DiverseFull},
                                {.scheme = Scheme::Diverse, .placement = other},
                                {.scheme = Scheme::DiverseFull, .placement = other},
                                {.scheme = Scheme::Twice},
                                {.scheme = Scheme::IntraLds},
                                {.scheme = Scheme::IntraPermute},
                                {.scheme = Scheme::Inter},
                                {.scheme = Scheme::InterFp,
                                 .hash = static_cast<Hash>(seed % 3),
                                 .fpEvery = static_cast<uint32_t>(1 + seed % 5)}};
  // Shows that the replicas are compared.
  settings.push_back({.placement = Placement::Self,
                      .fault = formatted("launch=1,replica={},bit={}", seed % 2, seed % 8),
                      .checkpoint = true});
  return settings;
}

void checkRecord(const GeneratedKernel& kernel, const Options& options, const RunRecord& record) {
  EXPECT_EQ(record.protectedLaunches + record.unprotectedLaunches, kLaunches);
  const bool canLog = options.scheme != Scheme::Twice && options.placement != Placement::Partition;
  const bool mayRefuse = (kernel.usesAtomicResult && !canLog) ||
                         (kernel.mixesAtomics && options.scheme == Scheme::Twice);
  for (const KernelRecord& row : record.kernels) {
    if (row.unprotectedReason) {
      EXPECT_TRUE(mayRefuse) << *row.unprotectedReason;
      EXPECT_THAT(*row.unprotectedReason, HasSubstr("atom"));
    } else if (row.scheme != nameOf(options.scheme)) {
      EXPECT_TRUE(kernel.usesAtomicResult || (kernel.usesWarp && pairsLanes(options.scheme)))
          << join(record.notes, "\n");
      EXPECT_THAT(record.notes, testing::Contains(HasSubstr("falls back")));
    }
  }
  if (kernel.usesAtomicResult) EXPECT_EQ(record.protectedLaunches, canLog ? kLaunches : 0);
  // A CPU may compare buffers, where a store that was overwritten leaves no trace.
  // Fingerprints see such a store, and a note says so if the buffers then agree.
  const size_t harmless = std::ranges::count_if(record.notes, [](const std::string& note) {
    return note.find("made different stores but left the same data") != std::string::npos;
  });
  if (!deviceInfo().isCpu) EXPECT_EQ(record.faults.size() + harmless, record.plantedFaults);
  for (const FaultRecord& fault : record.faults)
    EXPECT_TRUE(fault.recovered && !options.fault.empty()) << fault.description;
}

// PoCL miscompiles some kernels with barriers, and their unprotected run then shows nothing.
std::string driversMistake(const GeneratedKernel& kernel, const Result& unprotected) {
  if (!kHasNvrtc || !deviceInfo().isCpu) return "";
  dlopen(installedFile("tests/fake-cuda/libcuda.so.1").c_str(), RTLD_NOW);
  const Result second = runKernel(toPtx(kernel.source(Dialect::Cuda)), kernel.range,
                                  {.scheme = Scheme::None}, "CUDA");
  return firstDifference(second, unprotected);
}

// PoCL's compiler dies of some jumps into loops, so another process tries each kernel first.
bool killsDriver(uint64_t seed) {
  if (!deviceInfo().isCpu) return false;
  const SubprocessResult trial =
      run({.command = {"/proc/self/exe", "--gtest_filter=*.OneRunsUnprotected"},
           .environment = {{"GENERATED_SEEDS", std::to_string(seed)}}});
  return trial.signal == SIGSEGV;
}

struct Counts {
  uint64_t kernels = 0;
  uint64_t checkedLaunches = 0;
  uint64_t refusedLaunches = 0;
  uint64_t detectedFaults = 0;
};

void checkSeed(uint64_t seed, bool alone, Counts& counts) {
  const GeneratedKernel kernel = generateKernel(seed, dialect());
  say(alone ? kernel.source(dialect()) : formatted("seed {}", seed));
  if (killsDriver(seed)) return say("left out, because unprotected it crashes the driver");
  const std::string code = codeOf(kernel);
  const Result expected = runKernel(code, kernel.range, {.scheme = Scheme::None});
  if (const std::string mistake = driversMistake(kernel, expected); !mistake.empty())
    return say("left out, because unprotected it differs from the fake CUDA driver: " + mistake);
  ++counts.kernels;
  size_t turn = seed;
  for (const Options& options : settingsFor(seed)) {
    // PoCL takes seconds for each, so there three kernels share the settings.
    if (!alone && deviceInfo().isCpu && turn++ % 3 != 0) continue;
    const std::string setting =
        formatted("seed {}, {}, placement {} {}", seed, describeScheme(options),
                  nameOf(options.placement), options.fault);
    SCOPED_TRACE(setting);
    if (alone) say(setting);
    try {
      const Result seen = runKernel(code, kernel.range, options);
      EXPECT_THAT(firstDifference(expected, seen), IsEmpty());
      checkRecord(kernel, options, seen.record);
      counts.checkedLaunches += seen.record.protectedLaunches;
      counts.refusedLaunches += seen.record.unprotectedLaunches;
      counts.detectedFaults += seen.record.faults.size();
    } catch (const FaultDetected& fault) {
      // A wrong value that is read back may become an address, from which there is no recovery.
      EXPECT_THAT(options.fault, testing::Not(IsEmpty())) << fault.what();
      // Nor is there one if it was logged, or if the second run's atomics come in another order.
      EXPECT_THAT(fault.what(), testing::AnyOf(HasSubstr("it wrote to other addresses"),
                                               HasSubstr("repeats neither replica")));
      ++counts.detectedFaults;
    }
  }
}

void checkSeeds(uint64_t first, uint64_t last) {
  Counts counts;
  for (uint64_t seed = first; seed <= last; ++seed) checkSeed(seed, first == last, counts);
  say(formatted("{} kernels, {} launches protected, {} refused, {} faults detected", counts.kernels,
                counts.checkedLaunches, counts.refusedLaunches, counts.detectedFaults));
  if (last - first >= 2) EXPECT_GT(counts.detectedFaults, (last - first) / 8);
  if (counts.kernels == 0) GTEST_SKIP() << "every kernel was left out";
}

TEST(GeneratedKernels, OneRunsUnprotected) {
  const uint64_t seed = std::stoull(environmentValue("GENERATED_SEEDS").value_or("32"));
  const GeneratedKernel kernel = generateKernel(seed, dialect());
  const Result result = runKernel(codeOf(kernel), kernel.range, {.scheme = Scheme::None});
  EXPECT_EQ(result.record.unprotectedLaunches, kLaunches);
}

// PoCL takes minutes for some kernels, but not for these.
TEST(GeneratedKernels, AFewComputeTheSameUnderEveryScheme) { checkSeeds(32, takesPtx() ? 39 : 34); }

TEST(GeneratedKernels, AtLengthManyComputeTheSameUnderEveryScheme) {
  const std::vector<std::string> seeds =
      split(environmentValue("GENERATED_SEEDS").value_or(takesPtx() ? "1-300" : "4-35"), "-");
  checkSeeds(std::stoull(seeds.at(0)), std::stoull(seeds.back()));
}

}  // namespace
}  // namespace twofold::test
