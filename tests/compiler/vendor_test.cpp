// Gives the printed code to compilers for devices that are not at hand. Nothing here is run.
#include <gmock/gmock.h>
#include <twofold/error.h>

#include "compile.h"
#include "support/files.h"
#include "support/subprocess.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kSmallKernel = R"(
    kernel void k(global const float* in, global float* out) {
      local float shared[64];
      shared[get_local_id(0)] = in[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[get_global_id(0)] = shared[63 - get_local_id(0)];
    })";

bool isInstalled(const std::string& program) {
  try {
    return run({.command = {program, "--help"}}).status != 127;
  } catch (const Error&) {
    return false;
  }
}

constexpr Variant kShuffling{
    .wrapping = Wrapping::Grid, .instrument = Instrument::None, .pairing = Pairing::LanesByShuffle};
constexpr Variant kThroughLocalMemory{.wrapping = Wrapping::Grid,
                                      .instrument = Instrument::None,
                                      .pairing = Pairing::LanesByLocalMemory};

std::string printedFor(Architecture architecture, std::string_view source,
                       const Variant& variant = {}) {
  CompileRequest request = requestFor(source, architecture);
  request.variant = variant;
  request.target.extensions.emplace_back("cl_khr_subgroup_shuffle");
  const CompileResult result = compileOrThrow(request);
  for (const KernelManifest& kernel : result.kernels) EXPECT_EQ(kernel.refusal, "") << kernel.name;
  return result.code;
}

std::string clangOutput(const std::string& code, const std::vector<std::string>& options) {
  Subprocess clang{.command = {"clang-22", "-x", "cl", "-cl-std=CL1.2", "-S", "-o", "-", "-"},
                   .input = code};
  clang.command.insert(clang.command.end(), options.begin(), options.end());
  const SubprocessResult result = run(clang);
  EXPECT_EQ(result.status, 0) << result.errors;
  return result.output;
}

// Without a CUDA toolkit clang would take a version of PTX that is too old.
std::string nvidiaAssembly(const std::string& code) {
  return clangOutput(code, {"--target=nvptx64-nvidia-nvcl", "-march=sm_80", "-O1", "-Xclang",
                            "-target-feature", "-Xclang", "+ptx70"});
}

std::string amdAssembly(const std::string& processor, const Variant& variant = {}) {
  return clangOutput(printedFor(Architecture::Amd, kSmallKernel, variant),
                     {"--target=amdgcn-amd-amdhsa", "-mcpu=" + processor, "-nogpulib", "-O1"});
}

class ThroughClang : public testing::Test {
 protected:
  void SetUp() override {
    if (!isInstalled("clang-22")) GTEST_SKIP() << "clang-22 is not installed";
  }
};

// The fields are those that __smid() reads in HIP's amd_device_functions.h.
TEST_F(ThroughClang, AmdReadsItsHardwareId) {
  EXPECT_THAT(amdAssembly("gfx90a"),
              testing::ContainsRegex(R"(s_getreg_b32 s[0-9]+, hwreg\(HW_REG_HW_ID, 8, 8\))"));
  EXPECT_THAT(amdAssembly("gfx942"), AllOf(HasSubstr("hwreg(HW_REG_XCC_ID, 0, 4)"),
                                           HasSubstr("hwreg(HW_REG_HW_ID, 8, 7)")));
  EXPECT_THAT(amdAssembly("gfx1100"), AllOf(HasSubstr("hwreg(HW_REG_HW_ID1, 10, 4)"),
                                            HasSubstr("hwreg(HW_REG_HW_ID1, 16, 1)"),
                                            HasSubstr("hwreg(HW_REG_HW_ID1, 18, 3)")));
}

TEST_F(ThroughClang, EachVendorPairsLanesByItsOwnShuffle) {
  for (const char* processor : {"gfx90a", "gfx1100"}) {
    EXPECT_THAT(amdAssembly(processor, kShuffling), HasSubstr("ds_bpermute_b32"));
    EXPECT_THAT(amdAssembly(processor, kThroughLocalMemory), Not(HasSubstr("ds_bpermute_b32")));
  }
  EXPECT_THAT(clangOutput(printedFor(Architecture::Arm, kSmallKernel, kShuffling),
                          {"--target=spir64", "-emit-llvm", "-O0"}),
              testing::ContainsRegex("call [^\n]*sub_group_shuffle_xor"));
}

TEST_F(ThroughClang, NvidiaPairsLanesWithoutLocalMemoryOrAFence) {
  const auto ptxFor = [](const Variant& variant) {
    return nvidiaAssembly(printedFor(Architecture::Nvidia,
                                     "kernel void k(global int* a) { a[get_global_id(0)] += 1; }",
                                     variant));
  };
  EXPECT_THAT(ptxFor(kShuffling), AllOf(HasSubstr("shfl.sync.bfly"), Not(HasSubstr(".shared")),
                                        Not(HasSubstr("membar"))));
  EXPECT_THAT(ptxFor(kThroughLocalMemory), AllOf(HasSubstr("st.shared"), Not(HasSubstr("shfl"))));
  EXPECT_THAT(ptxFor({.pairing = Pairing::Groups}),
              AllOf(HasSubstr("ld.volatile.global.b64"), HasSubstr("nanosleep")));
}

TEST_F(ThroughClang, ArmAcceptsTheWholeLanguageAndAsksForItsCore) {
  EXPECT_THAT(clangOutput(printedFor(Architecture::Arm, embedded::languageKernels()),
                          {"--target=spir64", "-emit-llvm", "-O0"}),
              testing::ContainsRegex("call [^\n]*arm_get_core_id"));
}

TEST_F(ThroughClang, NvidiaReadsItsSmAndKeepsInlinePtx) {
  const std::string code = printedFor(Architecture::Nvidia, R"(
      kernel void k(global float* a) {
        int lane;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 0x1f, 0xffffffff;"
                         : "=f"(a[lane]) : "f"(a[lane]), "r"(lane ^ 1));
      })");
  EXPECT_THAT(nvidiaAssembly(code), AllOf(HasSubstr(", %smid;"), HasSubstr(", %laneid;"),
                                          HasSubstr("shfl.sync.idx.b32")));
}

TEST(ThroughOcloc, IntelReadsItsStateRegisterAndShufflesItsLanes) {
  if (!isInstalled("ocloc")) GTEST_SKIP() << "ocloc is not installed (Debian: intel-opencl-icd)";
  const std::string code = printedFor(Architecture::Intel, kSmallKernel, kShuffling);
  EXPECT_THAT(code, HasSubstr("return intel_sub_group_shuffle_xor("));
  const TemporaryDirectory directory;
  const std::string path = directory.path();
  replaceFile(path + "/k.cl", code);
  const SubprocessResult result =
      run({.command = {"ocloc", "compile", "-device", "tgllp", "-file", path + "/k.cl", "-out_dir",
                       path},
           .environment = {{"IGC_ShaderDumpEnable", "1"}, {"IGC_DumpToCustomDir", path}}});
  ASSERT_EQ(result.status, 0) << result.output << result.errors;
  std::string assembly;
  for (const auto& file : std::filesystem::recursive_directory_iterator(directory.path())) {
    if (file.path().extension() == ".asm") assembly += readFile(file.path());
  }
  EXPECT_THAT(assembly, HasSubstr("sr0.0"));
}

}  // namespace
}  // namespace twofold
