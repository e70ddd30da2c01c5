// What Twofold reads from a kernel's code about its addresses, against nvcc's output.
#include <random>

#include <gmock/gmock.h>

#include "ptx/accesses/doubt.h"
#include "support/files.h"
#include "support/installation.h"
#include "twofold/error.h"

namespace twofold::ptx {
namespace {

constexpr uint64_t kPointer = 0x7f12'0000'0000;
constexpr uint64_t kVariableAddress = 0x7e00'0000'0000;

using Words = std::array<uint64_t, 7>;
constexpr Words kWords{kPointer, kPointer, 0, 0, 5, kPointer, kPointer};

WordKind kindOf(uint64_t word) {
  if (word == kVariableAddress) return WordKind::Variable;
  return word == kPointer ? WordKind::Pointer : WordKind::Number;
}

std::string built(const std::string& form) {
  return readFile(installedFile("tests/cuda-files/accesses." + form));
}

class Code : public testing::TestWithParam<std::string> {
 protected:
  Accesses accessesOf(const char* kernel) const {
    return GetParam() == "ptx" ? accessesOfPtx(code_, kernel)
                               : accessesOfMachineCode(code_, kernel);
  }
  std::optional<Doubt> doubtOf(const char* kernel, const Words& words = kWords) const {
    const Accesses accesses = accessesOf(kernel);
    EXPECT_NE(accesses, Accesses()) << kernel;
    return doubtAbout(accesses, words, kindOf);
  }
  static Words with(size_t index, uint64_t word) {
    Words words = kWords;
    words.at(index) = word;
    return words;
  }

 private:
  std::string code_ = built(GetParam());
};

TEST_P(Code, LeavesNoDoubtIfEachAddressIsAParameterPlusAnIndex) {
  for (const char* kernel :
       {"strides", "asksForNull", "asksFlag", "asksFlagToGather", "choosesParameter",
        "picksParameter", "choosesShared", "aligns", "divides", "asserts", "switches",
        "copiesAhead", "readsVariable", "gathersNarrow", "gathersWide"})
    EXPECT_EQ(doubtOf(kernel), std::nullopt) << kernel;
}

// Only in machine code is the stack followed.
TEST_P(Code, FollowsParametersThroughTheStack) {
  EXPECT_EQ(doubtOf("listsParameters").has_value(), GetParam() == "ptx");
}

TEST_P(Code, ShowsEachOtherWayToAnAddress) {
  for (const char* kernel : {"follows",
                             "followsToRead",
                             "followsToCopy",
                             "followsWithOffset",
                             "followsUnlessNull",
                             "followsLater",
                             "followsVariable",
                             "followsConstant",
                             "followsShared",
                             "followsStack",
                             "followsNeighbour",
                             "followsExchanged",
                             "decodes",
                             "decodesParameter",
                             "expands",
                             "rebases",
                             "followsPairOnStack",
                             "followsBytesOnStack",
                             "followsLarger",
                             "followsByPlaceInShared",
                             "followsByPlaceInVariable",
                             "followsByPlaceInParameter",
                             "followsMatrix",
                             "untagsWithOffset",
                             "untagsUnlessBased",
                             "expandsBesideParameter",
                             "callsFollower",
                             "callsUnknown",
                             "isNotThere"})
    EXPECT_EQ(doubtOf(kernel), Doubt::StrayAddress) << kernel;
}

TEST_P(Code, ShowsWhichParametersMustBePointers) {
  constexpr uint64_t kEncoded = kPointer + 1;
  EXPECT_EQ(doubtOf("strides", with(0, kEncoded)), Doubt::StrayAddress);
  EXPECT_EQ(doubtOf("asksForNull", with(2, kEncoded)), Doubt::StrayAddress);
  EXPECT_EQ(doubtOf("choosesParameter", with(6, kEncoded)), Doubt::StrayAddress);
  EXPECT_EQ(doubtOf("choosesParameter", with(5, kEncoded)), std::nullopt);
}

TEST_P(Code, ShowsWritesToVariables) {
  EXPECT_EQ(doubtOf("writesVariable"), Doubt::WritesVariable);
  EXPECT_EQ(doubtOf("choosesVariable"), Doubt::WritesVariable);
  EXPECT_EQ(doubtOf("strides", with(0, kVariableAddress)), Doubt::WritesVariable);
  EXPECT_EQ(doubtOf("picksParameter", with(6, kVariableAddress)), Doubt::WritesVariable);
  EXPECT_EQ(doubtOf("strides", with(1, kVariableAddress)), std::nullopt);
}

TEST_P(Code, ShowsAnIndexThatCouldReachAnyAllocation) {
  EXPECT_TRUE(hasWideIndex(accessesOf("gathersWide")));
  for (const char* kernel : {"gathersNarrow", "strides", "stridesByConstant", "divides"})
    EXPECT_FALSE(hasWideIndex(accessesOf(kernel))) << kernel;
}

INSTANTIATE_TEST_SUITE_P(Forms, Code,
                         testing::Values("ptx", "75.cubin", "80.cubin", "90.cubin", "100.cubin",
                                         "120.cubin", "linkable.cubin"),
                         [](const auto& test) {
                           return test.param.substr(0, test.param.find('.'));
                         });

TEST(MachineCode, IsReadOrRefusedAfterRandomDamage) {
  const std::string sound = built("90.cubin");
  const Accesses expected = accessesOfMachineCode(sound, "switches");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it is to repeat
  std::set<std::string> outcomes;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = sound;
    for (int flip = 0; flip < 100; ++flip) damaged[random() % damaged.size()] = char(random());
    try {
      outcomes.insert(accessesOfMachineCode(damaged, "switches") == expected ? "same" : "other");
    } catch (const UsageError&) {
      outcomes.insert("refused");
    }
  }
  EXPECT_THAT(outcomes, testing::ElementsAre("other", "refused", "same"));
}

}  // namespace
}  // namespace twofold::ptx
