// The fatbin reader against what nvcc writes.
#include "ptx/fatbin.h"

#include <cstring>
#include <random>

#include <gmock/gmock.h>

#include "ptx/module_state.h"
#include "support/files.h"
#include "support/installation.h"
#include "twofold/error.h"

namespace twofold::ptx {
namespace {

using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;

constexpr size_t kFirstEntry = 16;

std::string built(const std::string& name) {
  return readFile(installedFile("tests/cuda-files/" + name));
}

uint64_t flagsOf(const std::string& fatbin) {
  uint64_t flags = 0;
  std::memcpy(&flags, &fatbin[kFirstEntry + 40], sizeof flags);
  return flags;
}

TEST(Fatbin, NvccUsesEachCompression) {
  EXPECT_EQ(flagsOf(built("advance.plain.fatbin")) & 0xA000, 0U);
  EXPECT_EQ(flagsOf(built("advance.lz4.fatbin")) & 0xA000, 0x2000U);
  EXPECT_EQ(flagsOf(built("advance.zstd.fatbin")) & 0xA000, 0x8000U);
}

TEST(Fatbin, GivesTheBestPtxThatTheDeviceCanRun) {
  const std::string fatbin = built("architectures.fatbin");
  EXPECT_EQ(ptxIn(fatbin, 75), std::nullopt);
  EXPECT_THAT(ptxIn(fatbin, 80), Optional(HasSubstr(".target sm_80\n")));
  EXPECT_THAT(ptxIn(fatbin, 89), Optional(HasSubstr(".target sm_80\n")));
  EXPECT_THAT(ptxIn(fatbin, 90), Optional(HasSubstr(".target sm_90a\n")));
  EXPECT_THAT(ptxIn(fatbin, 103), Optional(HasSubstr(".target sm_100f\n")));
  EXPECT_THAT(ptxIn(fatbin, 120), Optional(HasSubstr(".target sm_80\n")));
}

TEST(Fatbin, MayHoldOnlyMachineCode) {
  EXPECT_EQ(ptxIn(built("machine_code.fatbin"), 90), std::nullopt);
  EXPECT_THAT(cubinIn(built("machine_code.fatbin"), 90), Optional(HasSubstr(".text.advance")));
}

TEST(Fatbin, GivesMachineCodeOnlyForItsGeneration) {
  EXPECT_NE(cubinIn(built("architectures.fatbin"), 89), std::nullopt);
  EXPECT_EQ(cubinIn(built("architectures.fatbin"), 80), std::nullopt);
  EXPECT_EQ(cubinIn(built("architectures.fatbin"), 90), std::nullopt);
}

TEST(ModuleState, HasTheVariablesThatKernelsCanWrite) {
  const auto variables = testing::UnorderedElementsAre(ModuleState::Variable{"counter", true},
                                                       ModuleState::Variable{"table", false});
  EXPECT_THAT(stateOfCubin(built("module_state.cubin")).variables, variables);
  EXPECT_THAT(stateOfPtx(built("module_state.ptx")).variables, variables);
  EXPECT_THAT(stateOfCubin(built("machine_code.cubin")).variables, testing::IsEmpty());
}

TEST(ModuleState, HasTheKernelsThatPrintOrAllocate) {
  EXPECT_THAT(stateOfCubin(built("module_state.cubin")).kernelsThatCallOut,
              testing::ElementsAre("allocates", "prints"));
  EXPECT_TRUE(stateOfCubin(built("module_state.cubin")).callsOut("counts"));
  EXPECT_FALSE(stateOfCubin(built("machine_code.cubin")).callsOut("advance"));
  EXPECT_TRUE(stateOfPtx(built("module_state.ptx")).callsOut("prints"));
  EXPECT_FALSE(stateOfPtx(built("advance.ptx")).callsOut("advance"));
}

TEST(ModuleState, SaysWhichKernelsDependOnOrderAndWhichMayWait) {
  const std::vector<std::pair<KernelTraits, std::vector<const char*>>> expected{
      {{}, {"integers", "sharedIntegers", "longMaxima", "plainFloats", "streams", "blockFence"}},
      {{.dependsOnOrder = true},
       {"floats", "doubles", "halves", "sharedFloats", "exchanges", "sharedTickets"}},
      {{.mayWait = true},
       {"pollsVolatile", "pollsUncached", "pollsBehindFence", "pollsAcquiring", "pollsAnywhere"}},
      {{.dependsOnOrder = true, .mayWait = true},
       {"floatsWithResult", "swaps", "tickets", "pollsAtomically"}}};
  for (const std::string form : {"ptx", "75.cubin", "80.cubin", "90.cubin", "120.cubin"}) {
    const ModuleState state = (form == "ptx" ? stateOfPtx : stateOfCubin)(built("atomics." + form));
    for (const auto& [traits, kernels] : expected) {
      for (const char* kernel : kernels)
        EXPECT_EQ(state.traitsOf(kernel), traits) << kernel << " in " << form;
    }
  }
}

TEST(ModuleState, GivesAKernelTheTraitsOfFunctionsThatItMayCall) {
  for (const ModuleState& state :
       {stateOfPtx(built("atomics.linkable.ptx")), stateOfCubin(built("atomics.linkable.cubin"))})
    EXPECT_EQ(state.traitsOf("calls"), (KernelTraits{.dependsOnOrder = true, .mayWait = true}));
}

TEST(ModuleState, IsRefusedIfItsCubinIsCutShort) {
  const std::string cubin = built("module_state.cubin");
  EXPECT_THROW(stateOfCubin(cubin.substr(0, cubin.size() / 2)), UsageError);
}

TEST(Image, IsSizedByItsHeaderOrTerminator) {
  for (const auto& [name, kind] : {std::pair("architectures.fatbin", ImageKind::Fatbin),
                                   std::pair("machine_code.cubin", ImageKind::Cubin),
                                   std::pair("advance.ptx", ImageKind::Ptx)}) {
    const std::string bytes = built(name);
    const std::string followed = bytes + '\0' + "something else";
    EXPECT_EQ(imageAt(followed.data()).kind, kind) << name;
    EXPECT_EQ(imageAt(followed.data()).bytes.size(), bytes.size()) << name;
  }
  EXPECT_EQ(imageAt("").bytes, "");
  EXPECT_EQ(imageAt(nullptr).bytes, "");
}

TEST(Image, IsFoundBehindTheRuntimesWrapper) {
  const std::string fatbin = built("advance.zstd.fatbin");
  const struct {
    uint32_t magic;
    uint32_t version;
    const char* data;
  } wrapper{0x466243B1, 1, fatbin.data()};
  EXPECT_EQ(imageAt(&wrapper).kind, ImageKind::Fatbin);
  EXPECT_EQ(imageAt(&wrapper).bytes, fatbin);
}

TEST(Fatbin, DamageIsLocated) {
  std::string fatbin = built("advance.zstd.fatbin");
  const auto read = [&] { ptxIn(fatbin, 90); };
  fatbin[kFirstEntry + 56] ^= 1;
  EXPECT_THAT(read, ThrowsMessage<UsageError>(HasSubstr("does not decompress")));
  fatbin[kFirstEntry + 56 + 5] = 1;
  EXPECT_THAT(read, ThrowsMessage<UsageError>(HasSubstr("byte 16: the size of compressed PTX")));
  fatbin[kFirstEntry + 8 + 7] = -1;
  EXPECT_THAT(read, ThrowsMessage<UsageError>(HasSubstr("byte 16: an entry's size")));
}

class Compression : public testing::TestWithParam<std::string> {
 protected:
  const std::string fatbin = built("advance." + GetParam() + ".fatbin");
};

TEST_P(Compression, GivesTheSameText) {
  EXPECT_THAT(ptxIn(fatbin, 90),
              Optional(AllOf(HasSubstr(".entry advance("), testing::ContainsRegex("\\}\n*$"))));
  EXPECT_EQ(ptxIn(fatbin, 90), ptxIn(built("advance.plain.fatbin"), 90));
}

TEST_P(Compression, IsRefusedIfCutShortAnywhere) {
  for (size_t size = 0; size < fatbin.size(); ++size) {
    const std::string part = fatbin.substr(0, size);
    EXPECT_THAT([&] { ptxIn(part, 90); },
                ThrowsMessage<UsageError>(HasSubstr("at byte " + std::to_string(size))));
  }
}

TEST_P(Compression, IsReadOrRefusedAfterRandomDamage) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must recur
  std::mt19937 random(7);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string damaged = fatbin;
    // Every other trial aims at the headers.
    const size_t reach = trial % 2 == 0 ? damaged.size() : kFirstEntry + 64;
    for (int hit = 0; hit <= trial % 3; ++hit)
      damaged[random() % reach] = static_cast<char>(random());
    try {
      const std::optional<std::string> text = ptxIn(damaged, 90);
      EXPECT_TRUE(!text || text->find('\0') == std::string::npos) << trial;
    } catch (const UsageError& error) {
      EXPECT_THAT(error.what(), HasSubstr("at byte")) << trial;
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Compression, testing::Values("plain", "lz4", "zstd"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace twofold::ptx
