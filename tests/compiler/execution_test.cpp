// Runs kernels unprotected and under each transformation, and compares what they wrote bit for bit.
#include <algorithm>
#include <map>
#include <random>

#include <gmock/gmock.h>
#include <twofold/session.h>

#include "compile.h"
#include "device/devices.h"
#include "support/text.h"

namespace twofold {
namespace {

using Words = std::vector<uint32_t>;

constexpr size_t kItems = 768;
constexpr size_t kInputWords = 16;
// Enough for a CPU to choose fingerprints under Scheme::Diverse.
constexpr size_t kOutputWords = 512;

struct Setup {
  const char* name;
  Options options;
};

const std::array<Setup, 3> kProtectedSetups{
    {{"diverse", {.scheme = Scheme::Diverse}},
     {"diverse, self-placed", {.scheme = Scheme::Diverse, .placement = Placement::Self}},
     {"diverse-full", {.scheme = Scheme::DiverseFull}}}};

const std::array<Setup, 4> kMultithreadingSetups{
    {{"intra-lds", {.scheme = Scheme::IntraLds}},
     {"intra-permute", {.scheme = Scheme::IntraPermute}},
     {"inter", {.scheme = Scheme::Inter}},
     {"inter-fp", {.scheme = Scheme::InterFp, .hash = Hash::Crc32}}}};

// PoCL takes long to compile these, so a slow test asks for them.
std::span<const Setup> setups() {
  if (environmentValue("TEST_MULTITHREADING")) return kMultithreadingSetups;
  return kProtectedSetups;
}

struct Job {
  std::string kernel;
  std::string source{embedded::languageKernels()};
  std::string buildOptions;
  /// Adds to `in` and `out`.
  std::function<void(Session&, std::vector<Argument>&)> moreArguments;
  /// How many of each work-item's words are defined.
  size_t definedWords = kOutputWords;
};

struct Outcome {
  Words output;
  RunRecord record;
};

Buffer randomBuffer(Session& session, size_t count) {
  Words words(count);
  std::ranges::generate(words, std::mt19937(count));
  const Buffer buffer = session.createBuffer(count * sizeof(uint32_t));
  session.write(buffer, std::as_bytes(std::span(words)));
  return buffer;
}

Outcome execute(const Job& job, const Options& options) {
  Session session(options);
  Words output(kItems * kOutputWords);
  const Buffer out = session.createBuffer(output.size() * sizeof(uint32_t));
  std::vector<Argument> arguments{randomBuffer(session, kItems * kInputWords), out};
  if (job.moreArguments) job.moreArguments(session, arguments);
  session.launch(session.createKernel(job.source, job.kernel, job.buildOptions),
                 {{48, 8, 2}, {16, 2, 1}}, arguments);
  session.read(out, std::as_writable_bytes(std::span(output)));
  session.finish();
  for (size_t index = 0; index < output.size(); ++index) {
    if (index % kOutputWords >= job.definedWords) output[index] = 0;
  }
  return {output, session.record()};
}

// Empty if they are equal. The place in a work-item's output tells which line of the kernel it is.
std::string differences(const Words& expected, const Words& actual) {
  std::map<size_t, std::string> byWord;
  for (size_t index = 0; index < expected.size(); ++index) {
    if (expected[index] == actual[index]) continue;
    byWord.emplace(index % kOutputWords,
                   formatted("word {} of item {} is {:#x}, not {:#x}\n", index % kOutputWords,
                             index / kOutputWords, actual[index], expected[index]));
  }
  std::string text;
  for (const auto& [word, line] : byWord) text += line;
  return text;
}

std::string refusalIn(const RunRecord& record) {
  return record.kernels.at(0).unprotectedReason.value_or("");
}

void expectProtectedResult(const Job& job, const Options& options, const Words& expected) {
  const Outcome outcome = execute(job, options);
  EXPECT_EQ(outcome.record.protectedLaunches, 1U) << refusalIn(outcome.record);
  EXPECT_EQ(differences(expected, outcome.output), "");
}

void expectSameResults(const Job& job) {
  const Words expected = execute(job, {.scheme = Scheme::None}).output;
  ASSERT_NE(std::ranges::max(expected), 0U) << "the kernel wrote nothing";
  for (const Setup& setup : setups()) {
    SCOPED_TRACE(setup.name);
    expectProtectedResult(job, setup.options, expected);
  }
}

class Execution : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device_ = openDevice("")->info();
    } catch (const UsageError& error) {
      GTEST_SKIP() << error.what();
    }
    if (device_.units < 2) GTEST_SKIP() << "the device has one compute unit";
  }

  const Target& target() const { return device_.target; }

 private:
  DeviceInfo device_;
};

TEST_F(Execution, IntegersOfEveryWidth) { expectSameResults({"integers"}); }
TEST_F(Execution, FloatsAndTheirBuiltIns) { expectSameResults({"floats"}); }
TEST_F(Execution, ProductsAreFusedAsInTheSource) { expectSameResults({"contraction"}); }
TEST_F(Execution, ProductsStayApartUnderThePragma) { expectSameResults({"no_contraction"}); }
TEST_F(Execution, VectorsAndUnions) { expectSameResults({"vectors"}); }
TEST_F(Execution, StructuresTablesAndPointers) { expectSameResults({"aggregates"}); }
TEST_F(Execution, ControlFlow) { expectSameResults({"control"}); }
TEST_F(Execution, WorkItemsPartBehindABarrier) { expectSameResults({"parting"}); }
TEST_F(Execution, IdsBarriersAndAsyncCopies) { expectSameResults({"groups"}); }

TEST_F(Execution, UnusedAtomicsUnderOpenCl11) {
  expectSameResults({.kernel = "atomics",
                     .source = R"(
      kernel void atomics(global const uint* in, global uint* out) {
        const uint word = in[(get_global_id(2) * 8 + get_global_id(1)) * 48 + get_global_id(0)];
        atomic_inc(&out[word & 7]);
        atomic_sub(&out[8], word);
        atomic_max(&out[9], word);
        atomic_min((global int*)&out[10], (int)word);
        atomic_xor(&out[11], word);
      })",
                     .buildOptions = "-cl-std=CL1.1"});
}

TEST_F(Execution, UndefinedValuesRaiseNoAlarm) {
  expectSameResults({.kernel = "undefined", .definedWords = 3});
}

TEST_F(Execution, EveryKindOfParameter) {
  struct Settings {
    int8_t step;
    std::array<int64_t, 3> offsets;
  };
  const auto more = [](Session& session, std::vector<Argument>& arguments) {
    arguments.insert(arguments.end(),
                     {Settings{-3, {1, -5'000'000'000, 7}}, int8_t{-9},
                      std::array{1.0F, 2.5F, 3.0F, 4.75F}, LocalMemory{32 * sizeof(uint32_t)},
                      randomBuffer(session, 16), randomBuffer(session, kItems)});
  };
  expectSameResults({.kernel = "parameters", .moreArguments = more});
}

TEST_F(Execution, HalfArithmetic) {
  if (std::ranges::count(target().extensions, "cl_khr_fp16") == 0) {
    GTEST_SKIP() << "the device lacks cl_khr_fp16";
  }
  expectSameResults({"halves"});
}

TEST_F(Execution, InlinePtx) {
  if (target().architecture != Architecture::Nvidia) GTEST_SKIP() << "needs an NVIDIA GPU";
  expectSameResults({.kernel = "shuffled", .source = R"(
      kernel void shuffled(global const uint* in, global uint* out) {
        const size_t i = (get_global_id(2) * 8 + get_global_id(1)) * 48 + get_global_id(0);
        uint lane, value;
        __asm__("mov.u32 %0, %%laneid;" : "=r"(lane));
        __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 0x1f, 0xffffffff;"
                         : "=r"(value) : "r"(in[i]), "r"(lane ^ 5));
        out[i] = value;
      })"});
}

// OpenCL leaves this undefined, so it is launched only where it is known to work. Elsewhere
// Verdict.EarlyReturnBeforeABarrierNeedsAVotingBarrier shows the refusal.
TEST_F(Execution, EarlyReturnBeforeABarrier) {
  if (target().architecture != Architecture::Nvidia || target().generation < 7) {
    GTEST_SKIP() << "needs an NVIDIA GPU of compute capability 7 or later";
  }
  expectSameResults({.kernel = "early", .source = R"(
      kernel void early(global const uint* in, global uint* out) {
        local uint shared[32];
        const size_t i = (get_global_id(2) * 8 + get_global_id(1)) * 48 + get_global_id(0);
        const uint lane = get_local_id(1) * 16 + get_local_id(0);
        const uint active = 1 + get_group_id(0) * 11;
        if (lane >= active) return;
        shared[lane] = in[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = shared[active - 1 - lane];
        for (uint round = 1; round < 6; ++round) {
          if (in[i] % 8 == round) return;
          if (round % 2) barrier(CLK_LOCAL_MEM_FENCE);
          out[i] += round;
        }
      })"});
}

}  // namespace
}  // namespace twofold
