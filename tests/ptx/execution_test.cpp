// Runs transformed kernels on the fake driver, which finds deadlocks and fills undefined memory
// with noise. The parameters are bound here as the manifest says, without the runtime.
#include <map>
#include <random>

#include <cuda.h>
#include <gmock/gmock.h>

#include "manifest/control_block.h"
#include "ptx/support.h"
#include "support/text.h"

namespace twofold {
namespace {

using Words = std::vector<uint32_t>;

constexpr uint32_t kGroups = 5;
constexpr uint32_t kThreads = 96;
constexpr uint32_t kItems = kGroups * kThreads - 43;
constexpr uint32_t kWords = 512;
constexpr uint32_t kChunkShift = 1;
constexpr uint32_t kChunks = 3;
constexpr uint32_t kSlot = layout::kFirstSlot;
/// It holds `in`, then `out`. Their mirrors follow.
constexpr uint64_t kHeapBytes = uint64_t{2} * 4 * kWords;

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error(formatted("CUDA error {}", int{result}));
}

class PtxExecution : public testing::Test {
 protected:
  void SetUp() override {
    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemAlloc(&heap_, 2 * kHeapBytes));
    check(cuMemAlloc(&control_, size_t{4} * (kSlot + kWords)));
    check(cuMemsetD32(control_, 0, kSlot));
    check(cuMemAlloc(&records_, size_t{4} * kWords));
    check(cuMemAlloc(&outside_, size_t{4} * kWords));
    use(compiledFile("lifted_kernels.ptx"));
  }
  void TearDown() override { check(cuDevicePrimaryCtxRelease(0)); }

  void use(const std::string& text) {
    text_ = text;
    check(cuModuleLoadData(&original_, text.c_str()));
  }

  std::vector<KernelManifest> transform(const Variant& variant) {
    const CompileResult result = compilePtx(text_, variant);
    EXPECT_FALSE(result.kernels.empty()) << result.error;
    check(cuModuleLoadData(&transformed_, result.code.c_str()));
    variant_ = variant;
    return result.kernels;
  }

  Words runOriginal(const std::string& name) {
    reset();
    launch(original_, name, kGroups, {heap_, out(), kItems});
    return read(out());
  }

  Words runTransformed(const KernelManifest& kernel) {
    reset();
    const bool asksForTwins =
        std::ranges::count(kernel.extraParameters, Parameter::Twin, &ExtraParameter::kind) != 0;
    for (uint32_t replica = 0; replica < (variant_.wrapping == Wrapping::Grid ? 2 : 1); ++replica) {
      std::vector<uint64_t> values{heap_, out(), kItems};
      for (size_t index = values.size(); index < kernel.arguments.size(); ++index) {
        values.push_back(replica == 1 && !asksForTwins ? twin(kernel, index) : root(kernel, index));
      }
      for (const ExtraParameter& parameter : kernel.extraParameters)
        values.push_back(valueOf(parameter, kernel, replica));
      launch(transformed_, kernel.name, variant_.wrapping == Wrapping::SelfPlaced ? 3 : kGroups,
             values);
    }
    return read(out());
  }

  /// The three sums of each chunk.
  Words fingerprints(uint32_t replica) const {
    const Words all = read(records_);
    Words sums;
    for (uint32_t chunk = 0; chunk < kChunks; ++chunk) {
      const size_t record = size_t{replica * kChunks + chunk} * layout::kRecordWords;
      EXPECT_EQ(all[record + layout::kRunCount], 1U);
      for (const auto word : {layout::kValueSumLow, layout::kValueSumHigh, layout::kAddressSum})
        sums.push_back(all[record + word]);
    }
    return sums;
  }

  uint32_t slot(uint32_t word) const { return read(control_ + uint64_t{4} * kSlot)[word]; }
  /// What the probes of stores have left, by address.
  std::map<CUdeviceptr, uint32_t> probedWords() const {
    const CUdeviceptr first = control_ + uint64_t{4} * layout::kProbes;
    Words words(kSlot - layout::kProbes);
    check(cuMemcpyDtoH(words.data(), first, 4 * words.size()));
    std::map<CUdeviceptr, uint32_t> found;
    for (size_t index = 0; index < words.size(); ++index) {
      if (words[index] != 0) found[first + 4 * index] = words[index];
    }
    return found;
  }
  Words mirrorOfOut() const { return read(out() + kHeapBytes); }
  CUdeviceptr out() const { return outInHeap ? heap_ + kHeapBytes / 2 : outside_; }

  bool outInHeap = true;
  bool shadowStores = true;
  uint32_t watchedWord = 0;

 private:
  static Words read(CUdeviceptr address) {
    Words words(kWords);
    check(cuMemcpyDtoH(words.data(), address, size_t{4} * kWords));
    return words;
  }

  void reset() const {
    Words words(size_t{2} * kWords);
    std::ranges::generate(words, std::mt19937(7));  // NOLINT(bugprone-random-generator-seed)
    for (const CUdeviceptr copy : {heap_, heap_ + kHeapBytes})
      check(cuMemcpyHtoD(copy, words.data(), kHeapBytes));
    for (const CUdeviceptr each : {control_, control_ + uint64_t{4} * kSlot, records_, outside_})
      check(cuMemsetD32(each, 0, kWords));
    check(cuMemsetD32(control_ + uint64_t{4} * layout::kSideTable, layout::kSideByGroup,
                      layout::kMaxUnits));
  }

  uint64_t root(const KernelManifest& kernel, size_t index) const {
    const AddressSource& source = kernel.arguments[index].source;
    CUdeviceptr address = source.parameter == 0 ? heap_ : out();
    if (!source.symbol.empty())
      check(cuModuleGetGlobal(&address, nullptr, original_, source.symbol.c_str()));
    return address;
  }

  uint64_t twin(const KernelManifest& kernel, size_t index) const {
    const uint64_t address = root(kernel, index);
    return address - heap_ < kHeapBytes ? address + kHeapBytes : address;
  }

  uint64_t valueOf(const ExtraParameter& parameter, const KernelManifest& kernel,
                   uint32_t replica) const {
    switch (parameter.kind) {
      case Parameter::Control: return control_;
      case Parameter::Records: return records_;
      case Parameter::Slot: return kSlot;
      case Parameter::Epoch:
      case Parameter::ChunkStagger:
      case Parameter::FaultReplica: return 1;
      case Parameter::Replica: return replica;
      case Parameter::GroupCount: return parameter.index == 0 ? kGroups : 1;
      case Parameter::GroupTotal: return kGroups;
      case Parameter::ChunkSize: return 1U << kChunkShift;
      case Parameter::ChunkShift: return kChunkShift;
      case Parameter::ChunkCount: return kChunks;
      case Parameter::GroupStagger: return parameter.index == 0 ? 2 * replica : 0;
      case Parameter::Twin: return twin(kernel, parameter.index);
      case Parameter::ShadowStores: return shadowStores ? 1 : 0;
      case Parameter::FaultUnit:
      case Parameter::FaultGroup: return kAnywhere;
      case Parameter::WatchOffset: return out() + uint64_t{4} * watchedWord + 1;
      case Parameter::HeapBase: return heap_;
      case Parameter::HeapBytes: return kHeapBytes;
      default: return 0;
    }
  }

  static void launch(CUmodule module, const std::string& name, uint32_t groups,
                     std::vector<uint64_t> values) {
    std::vector<void*> pointers;
    pointers.reserve(values.size());
    for (uint64_t& value : values) pointers.push_back(&value);
    CUfunction function = nullptr;
    check(cuModuleGetFunction(&function, module, name.c_str()));
    check(cuLaunchKernel(function, groups, 1, 1, kThreads, 1, 1, 4 * kThreads + 3, nullptr,
                         pointers.data(), nullptr));
    check(cuCtxSynchronize());
  }

  std::string text_;
  Variant variant_;
  CUmodule original_ = nullptr;
  CUmodule transformed_ = nullptr;
  CUdeviceptr heap_ = 0;
  CUdeviceptr control_ = 0;
  CUdeviceptr records_ = 0;
  CUdeviceptr outside_ = 0;
};

/// A kernel with the parameters of those in kernels.cu. r holds the thread's id in the block, and
/// o the address of its word of `out`.
std::string kernelWith(const std::string& code, const std::string& functions = "") {
  return formatted(R"(.version 8.0
    .target sm_80
    .address_size 64
    .extern .shared .align 4 .b8 dynamic[];
    {}
    .entry k(.param .u64 in, .param .u64 out, .param .u32 n) {{
      .reg .pred p; .reg .b32 r, s, t; .reg .b64 o, x;
      mov.u32 r, %tid.x; mov.u32 s, %ctaid.x; mad.lo.u32 s, s, {}, r;
      ld.param.u64 o, [out]; mad.wide.u32 o, s, 4, o;
      {}
    }})",
                   functions, kThreads, code);
}

TEST_F(PtxExecution, RoundTripComputesTheSame) {
  for (const KernelManifest& kernel : transform({.wrapping = Wrapping::None})) {
    EXPECT_EQ(runTransformed(kernel), runOriginal(kernel.name)) << kernel.name;
  }
}

TEST_F(PtxExecution, BothReplicasComputeTheSame) {
  for (const Variant& variant : {Variant{}, Variant{.twinInputs = true},
                                 Variant{.wrapping = Wrapping::Grid, .stagger = true}}) {
    for (const KernelManifest& kernel : transform(variant)) {
      SCOPED_TRACE(kernel.name);
      const Words expected = runOriginal(kernel.name);
      EXPECT_EQ(runTransformed(kernel), expected);
      EXPECT_EQ(mirrorOfOut(), expected);
      EXPECT_EQ(fingerprints(0), fingerprints(1));
      EXPECT_EQ(slot(layout::kEscaped), 0U);
    }
  }
}

TEST_F(PtxExecution, APlantedFaultChangesOnlyTheShadow) {
  for (const KernelManifest& kernel : transform({.plantFault = true})) {
    SCOPED_TRACE(kernel.name);
    const Words expected = runOriginal(kernel.name);
    EXPECT_EQ(runTransformed(kernel), expected);
    EXPECT_NE(fingerprints(0), fingerprints(1));
  }
}

TEST_F(PtxExecution, TheShadowCanDropItsStores) {
  use(kernelWith("st.global.u32 [o], 0;"));
  shadowStores = false;
  EXPECT_EQ(runTransformed(transform({}).at(0))[0], 0U);
  EXPECT_NE(mirrorOfOut()[0], 0U);
  EXPECT_EQ(fingerprints(0), fingerprints(1));
}

// A stuck bit of an address then moves one of the two stores, whichever value it is stuck at.
TEST_F(PtxExecution, TheProbesOfStoresDifferInEveryAddressBitWithinTwoMebibytes) {
  constexpr uint64_t kWordBits = (2 << 20) - 4;
  use(kernelWith("st.global.u32 [o], 0;"));
  shadowStores = false;
  runTransformed(transform({}).at(0));
  const std::map<CUdeviceptr, uint32_t> words = probedWords();
  ASSERT_FALSE(words.empty());
  auto last = words.rbegin();
  for (const auto& [address, value] : words) {
    EXPECT_EQ(last->second, ~value);
    EXPECT_EQ((last->first ^ address) & kWordBits, kWordBits);
    ++last;
  }
}

TEST_F(PtxExecution, OnlyAtomicsThatDependOnOrderAreBounded) {
  for (const auto& [type, end] : {std::pair{"f32", 1U}, std::pair{"u32", 0U}}) {
    use(kernelWith(formatted("red.global.add.{} [o], r;", type)));
    runTransformed(transform({.boundAtomics = true}).at(0));
    EXPECT_EQ(slot(layout::kEndAtomicPage), end) << type;
    EXPECT_EQ(slot(layout::kFirstAtomicPage), end == 0 ? 0U : ~0U) << type;
  }
}

TEST(PtxLoads, AreReadOnlyOnlyWhereNothingWritesTheirAllocation) {
  const auto markedLoads = [](const char* from, const Variant& variant) {
    const std::string code = formatted("ld.global.u32 r, [{}]; st.global.u32 [b], r;", from);
    return compilePtx(moduleWith(code), variant).code.find("ld.global.nc") != std::string::npos;
  };
  EXPECT_TRUE(markedLoads("a", {}));
  EXPECT_FALSE(markedLoads("b+4", {}));
  EXPECT_FALSE(markedLoads("a", {.twinInputs = true}));
  EXPECT_FALSE(markedLoads("a", {.wrapping = Wrapping::Grid}));
}

TEST_F(PtxExecution, FindsTheWriterOfAByte) {
  use(kernelWith("sub.s64 x, o, 8; st.global.u32 [x+8], r;"));
  watchedWord = 3 * kThreads;
  runTransformed(transform({.instrument = Instrument::Locate}).at(0));
  EXPECT_EQ(slot(layout::kWatchedGroup), 3U + 1);
}

TEST_F(PtxExecution, AWriteOutsideTheHeapHappensOnceAndIsReported) {
  use(kernelWith("mov.b64 {s, t}, o; mov.b64 x, {s, t}; red.global.add.u32 [x], 1;"));
  outInHeap = false;
  EXPECT_EQ(runTransformed(transform({}).at(0))[0], 1U);
  EXPECT_EQ(slot(layout::kEscaped), 1U);
}

TEST_F(PtxExecution, WhatPtxLeavesUndefinedIsZero) {
  for (const char* code :
       {"st.global.u32 [o], t;",
        ".shared .align 4 .b8 tile[1000]; ld.shared.u32 t, [tile+996]; st.global.u32 [o], t;",
        "ld.shared.u8 t, [dynamic+386]; st.global.u32 [o], t;",
        ".local .align 4 .b8 stack[28]; ld.local.u32 t, [stack+24]; st.global.u32 [o], t;",
        "alloca.u64 x, 28; ld.local.u32 t, [x+24]; st.global.u32 [o], t;",
        "setp.eq.u32 p, r, 1; @p ret; shfl.sync.down.b32 t, 9, 1, 31, -1; st.global.u32 [o], t;"}) {
    use(kernelWith(code));
    EXPECT_EQ(runTransformed(transform({}).at(0))[0], 0U) << code;
    EXPECT_EQ(fingerprints(0), fingerprints(1)) << code;
  }
}

TEST_F(PtxExecution, AFunctionCanIndexItsParameter) {
  use(kernelWith(
      "{ .param .align 4 .b8 both[8]; st.param.b32 [both], 11; st.param.b16 [both+4], 22;"
      "and.b32 s, r, 1; call (t), pick, (both, s); } st.global.u32 [o], t;",
      ".func (.reg .b32 v) pick(.param .align 4 .b8 words[8], .reg .b32 i) {"
      ".reg .b64 a; mov.b64 a, words; mad.wide.u32 a, i, 4, a; ld.param.u32 v, [a]; }"));
  const Words words = runTransformed(transform({}).at(0));
  EXPECT_THAT(Words(words.begin(), words.begin() + 3), testing::ElementsAre(11, 22, 11));
}

// Two of these would not fit on the stack.
TEST_F(PtxExecution, TheStackIsFreedAfterEachCallAndEachBlock) {
  const std::string allocate = "setp.ne.u32 p, r, 0; @!p alloca.u64 x, 300000;";
  use(kernelWith("call deep; call deep;" + allocate + "st.global.u32 [o], r;",
                 ".func deep() { .reg .pred p; .reg .b32 r; .reg .b64 x; mov.u32 r, %tid.x;" +
                     allocate + "}"));
  EXPECT_EQ(runTransformed(transform({}).at(0)), runOriginal("k"));
}

TEST_F(PtxExecution, JumpTablesKeepTheirTargets) {
  use(kernelWith(
      "list: .branchtargets one, two, one; rem.u32 s, r, 3; mov.u32 t, 5; brx.idx s, list;"
      "one: add.u32 t, t, s; two: st.global.u32 [o], t;"));
  EXPECT_EQ(runTransformed(transform({}).at(0)), runOriginal("k"));
}

}  // namespace
}  // namespace twofold
