// Whatever the driver's compiler defines or decides, a protected kernel computes what the
// unprotected one does. No case states a value, so they hold for any driver.
#include <algorithm>

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <twofold/session.h>

#include "device/devices.h"
#include "own_cache.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using Words = std::vector<uint32_t>;

constexpr size_t kWords = 96;

struct Program {
  /// Goes before the kernel.
  std::string head;
  /// Has the buffer `out`, the pointer `next` into it, and the float `one`.
  std::string body;
  std::string options;
  std::function<void()> afterBuild = [] {};
};

struct Outcome {
  Words words = Words(kWords);
  std::string refusal;
};

Outcome execute(const Program& program, Scheme scheme) {
  Session session({.scheme = scheme});
  const Kernel kernel = session.createKernel(
      formatted("#define PUT(value) *next++ = (value)\n#define PUT_FLOAT(x) PUT(as_uint(x))\n{}\n"
                "kernel void k(global uint* out, float one) {{\nglobal uint* next = out;\n{}\n}}\n",
                program.head, program.body),
      "k", program.options);
  program.afterBuild();
  const Buffer out = session.createBuffer(kWords * sizeof(uint32_t));
  session.launch(kernel, {{1}, {1}}, {out, 1.0F});
  Outcome outcome;
  session.read(out, std::as_writable_bytes(std::span(outcome.words)));
  session.finish();
  outcome.refusal = session.record().kernels.at(0).unprotectedReason.value_or("");
  return outcome;
}

/// Gives the reason if it was not protected.
std::string expectSameResult(const Program& program) {
  const Words expected = execute(program, Scheme::None).words;
  EXPECT_NE(std::ranges::max(expected), 0U) << "the kernel wrote nothing";
  const Outcome outcome = execute(program, Scheme::Diverse);
  EXPECT_EQ(outcome.words, expected);
  return outcome.refusal;
}

void expectProtected(const Program& program) { EXPECT_EQ(expectSameResult(program), ""); }

std::string branchesOn(const std::vector<std::string>& conditions) {
  std::string text;
  for (const std::string& condition : conditions)
    text += formatted("#if {}\nPUT(2);\n#else\nPUT(1);\n#endif\n", condition);
  return text;
}

class SameProgram : public testing::Test {
 protected:
  void SetUp() override {
    try {
      if (openDevice("")->info().units < 2) GTEST_SKIP() << "the device has one compute unit";
    } catch (const UsageError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::string includeOption() const { return "-I " + directory.path().string(); }

  TemporaryDirectory directory;
};

TEST_F(SameProgram, MacrosReachedIndirectly) {
  replaceFile(directory.path() / "alias.h", "#define IN_HEADER (__SSE2__ + __NV_CL_C_VERSION)\n");
  expectProtected(
      {.head = R"(
#include "alias.h"
#define ALIAS __SSE2__
#define GLUE(a, b) a##b
#define HAS_SSE2 defined(__SSE2__))",
       .body = branchesOn({"ALIAS", "GLUE(__SS, E2__)", "GLUE(__NV_CL, _C_VERSION)", "IN_HEADER",
                           "GIVEN", "HAS_SSE2", "__S\\\nSE__", "/* a\ncomment */ __MMX__"}),
       .options = includeOption() + " -DGIVEN=__x86_64__"});
}

TEST_F(SameProgram, MacrosThatOnlyOneCompilerDefines) {
  expectProtected({.body = branchesOn({"defined __SPIRV__", "__SPIRV64__", "defined(__GNUC__)",
                                       "defined sin", "defined as_float", "defined(linux)", "unix",
                                       "defined IMG_RO_AQ", "defined M_PI_H", "CL_VERSION_3_0",
                                       "__clang_major__ > 20", "defined __has_constexpr_builtin",
                                       "defined __has_embed", "defined __OPTIMIZE__",
                                       "__OPENCL_C_VERSION__ >= 200", "defined __opencl_c_int64"}) +
                           "PUT_FLOAT(sin(one));"});
}

TEST_F(SameProgram, ConditionalsBehindOthers) {
  expectProtected({.body = R"(
#ifdef __SPIRV__
#error no driver is this
#elif !defined(__clang__)
  PUT(1);
#elif __clang_major__ < 22
#ifndef __linux__
  PUT(2);
#elif __SSE2__
  PUT(3);
#endif
#endif
  PUT(4);)"});
}

TEST_F(SameProgram, MacrosInCode) {
  expectProtected({.head = R"(
#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)
#define GLUE(a, b) a##b
#define JOIN(a, b) GLUE(a, b)
enum { is_1 = 5, is___SSE2__ = 6 };)",
                   .body = R"(
  PUT(sizeof TEXT(__SSE2__)); PUT(sizeof TEXT(__SPIRV__)); PUT(sizeof TEXT(__VERSION__));
  PUT(JOIN(is_, __SSE2__)); PUT(__LINE__); PUT(__COUNTER__ - __COUNTER__);
  PUT(JOIN(convert_, int)(one));
#ifdef __clang__
  PUT(__clang_major__); PUT(__clang_minor__); PUT(sizeof __clang_version__);
#endif)"});
}

TEST_F(SameProgram, AMacroInCodeThatOnlyTheDriverHas) {
  const bool isCpu = openDevice("")->info().isCpu;
  if (!isCpu) GTEST_SKIP() << "it knows such a macro only of PoCL";
  expectProtected({.body = "PUT(POCL_DEVICE_ADDRESS_BITS); PUT_FLOAT(sin(one));"});
}

TEST_F(SameProgram, TheStandardsConstants) {
  std::string body = "PUT(NULL == 0);";
  for (const char* name :
       {"NAN", "INFINITY", "HUGE_VALF", "MAXFLOAT", "FLT_MAX", "FLT_MIN", "FLT_EPSILON", "M_PI_F",
        "M_E_F", "M_SQRT2_F", "(float)M_PI", "(float)HUGE_VAL", "(float)DBL_EPSILON"})
    body += formatted("PUT_FLOAT({});\n", name);
  for (const char* name :
       {"FP_ILOGB0", "FP_ILOGBNAN", "INT_MIN", "UINT_MAX", "LONG_MAX", "CHAR_BIT", "FLT_DIG",
        "CLK_ADDRESS_CLAMP", "CLK_FILTER_LINEAR", "CLK_NORMALIZED_COORDS_TRUE", "CLK_RGBA",
        "CLK_FLOAT", "CLK_GLOBAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE", "__OPENCL_VERSION__", "true"})
    body += formatted("PUT((uint){});\n", name);
  expectProtected({.body = body});
}

TEST_F(SameProgram, FeatureTests) {
  expectProtected(
      {.head = R"(
#define ATTRIBUTE counted_by
#define HAS(name) __has_builtin(name)
#ifndef __has_constexpr_builtin
#define __has_constexpr_builtin(name) 7
#endif)",
       .body = branchesOn({"__has_builtin(__builtin_ia32_rdtscp)", "HAS(__builtin_clzg)",
                           "__has_builtin(__nvvm_read_ptx_sreg_tid_x)",
                           "__has_builtin(__builtin_expect)", "__has_attribute(ATTRIBUTE)",
                           "__has_attribute(always_inline)", "__has_extension(c_countof)",
                           "__has_feature(c_alignas)", "__has_warning(\"-Wnrvo\")",
                           "__is_identifier(__typeof_unqual__)"}) +
               "PUT(__has_builtin(__builtin_clzg)); PUT(__has_constexpr_builtin(__builtin_clz));"});
}

TEST_F(SameProgram, OptionsThatDefineWhatTheDriverDoes) {
  expectProtected({.body = branchesOn({"__SSE2__ == 5", "defined __FAST_RELAXED_MATH__",
                                       "defined __OPTIMIZE__"}) +
                           "PUT(__OPENCL_VERSION__); PUT(FLT_DIG); PUT(SUM);",
                   .options = "-D__SSE2__=5 -D __OPENCL_VERSION__=110 -DFLT_DIG=3 -cl-opt-disable "
                              "-DSUM=\"1 + 2\""});
}

TEST_F(SameProgram, TestsForFiles) {
  const auto flag = directory.path() / "flag.h";
  const std::string body = branchesOn({"__has_include(\"flag.h\")", "__has_include(<absent.h>)"});
  replaceFile(flag, "");
  const Words withFile = execute({.body = body, .options = includeOption()}, Scheme::None).words;
  const Outcome outcome = execute({.body = body,
                                   .options = includeOption(),
                                   .afterBuild = [&] { std::filesystem::remove(flag); }},
                                  Scheme::Diverse);
  EXPECT_EQ(outcome.words, withFile);
  EXPECT_EQ(outcome.refusal, "");
  expectProtected({.body = body, .options = includeOption() + " -DAGAIN"});
  expectSameResult({.body = branchesOn({"__has_include(<stdint.h>)", "__has_include(<opencl-c.h>)",
                                        "__has_include(\"/usr/include/stdio.h\")"})});
}

TEST_F(SameProgram, AFileThatAMacroNamesMustNotChange) {
  const auto header = directory.path() / "value.h";
  replaceFile(header, "#define VALUE 3\n");
  Program program{.head = "#define HEADER <value.h>\n#include HEADER",
                  .body = "PUT(VALUE);",
                  .options = includeOption()};
  expectProtected(program);
  program.afterBuild = [&] { replaceFile(header, "#define VALUE 4\n"); };
  const Outcome outcome = execute(program, Scheme::Diverse);
  EXPECT_EQ(outcome.words[0], 3);
  EXPECT_THAT(outcome.refusal, HasSubstr("changed after the program was built"));
}

TEST_F(SameProgram, WhatNoAnswerCanSettleIsListed) {
  EXPECT_THAT(expectSameResult({.body = "PUT(sizeof __FILE__);"}), HasSubstr("__FILE__"));
  for (const std::string call : {"__builtin_FILE()[0]", "__builtin_COLUMN()"})
    EXPECT_THAT(expectSameResult({.body = "PUT(" + call + ");"}), HasSubstr(call.substr(0, 14)));
  EXPECT_THAT(expectSameResult({.body = "{\n#pragma clang fp contract(fast)\nPUT_FLOAT(one);\n}"}),
              HasSubstr("pragma"));
}

TEST_F(SameProgram, AWarmStartAsksNothingAgain) {
  const test::OwnCache cache;
  const Program program{.body = branchesOn({"__SSE2__", "__has_builtin(__builtin_clzg)"})};
  const auto answerFiles = [&] {
    std::map<std::string, ino_t> files;
    for (const auto& entry : std::filesystem::directory_iterator(cache.folder())) {
      struct stat status{};
      if (entry.path().filename().string().starts_with("macros-") &&
          stat(entry.path().c_str(), &status) == 0)
        files[entry.path()] = status.st_ino;
    }
    return files;
  };
  const Outcome cold = execute(program, Scheme::Diverse);
  const auto stored = answerFiles();
  EXPECT_EQ(stored.size(), 1);
  setenv("TWOFOLD_COMPILER", "/missing", 1);
  const Outcome warm = execute(program, Scheme::Diverse);
  unsetenv("TWOFOLD_COMPILER");
  EXPECT_EQ(warm.refusal, "");
  EXPECT_EQ(warm.words, cold.words);
  EXPECT_EQ(answerFiles(), stored);
}

constexpr const char* kConstants = R"(
  float x = 1.1f, y = 2.3f, z = 2.53f, tiny = 1e-20f, zero = 0;
  const float fixed = 1.1f;
  float table[2] = {1.1f, 2.3f};
  float2 pair = (float2)(x, y);
  int eleven = 11;
  PUT_FLOAT(x * y - 2.53f); PUT_FLOAT(z - x * y); PUT_FLOAT(x * 2.3f - z * one);
  PUT_FLOAT(1.1f * 2.3f - z); PUT_FLOAT(fixed * 2.3f - z); PUT_FLOAT(-(x * y) + z);
  PUT_FLOAT(table[0] * table[1] - z); PUT_FLOAT(factors[0] * factors[1] - z);
  PUT_FLOAT(first() * 2.3f - z); PUT_FLOAT(rest(1.1f, 2.3f)); PUT_FLOAT((pair * pair.yx - z).y);
  PUT_FLOAT(eleven * 0.23f - z); PUT_FLOAT((x + zero) * (y / 1) - z);
  float product = x * y;
  PUT_FLOAT(product - z); PUT_FLOAT(x / y); PUT_FLOAT(tiny * tiny); PUT_FLOAT(mad(x, y, -z));
  double wide = 1.1, wider = 2.3;
  PUT_FLOAT((float)(wide * wider - 2.53));)";

constexpr const char* kConstantsHead = R"(
constant float factors[] = {1.1f, 2.3f};
float first(void) { return 1.1f; }
float rest(float a, float b) { return a * b - 2.53f; })";

TEST_F(SameProgram, ConstantsAreFoldedByTheDriver) {
  for (const char* options : {"", "-cl-opt-disable", "-cl-denorms-are-zero", "-cl-mad-enable"}) {
    SCOPED_TRACE(options);
    expectProtected({.head = kConstantsHead, .body = kConstants, .options = options});
  }
  for (const char* setting : {"ON", "OFF"}) {
    SCOPED_TRACE(setting);
    expectProtected({.head = formatted("#pragma OPENCL FP_CONTRACT {}{}", setting, kConstantsHead),
                     .body = kConstants});
  }
}

// The driver sums an unrolled loop in another order than one that it unrolls itself.
TEST_F(SameProgram, ShortLoopsRoundAsTheDriverDecides) {
  for (const char* options : {"", "-cl-no-signed-zeros", "-cl-fast-relaxed-math"}) {
    SCOPED_TRACE(options);
    expectProtected(
        {.head = "constant float kData[] = {1.1f, .23f, 7.7f, .013f, 3.3f, .91f, 1.7f, .3f};",
         .body = R"(
  const constant float* data = kData + (int)one;
  for (int first = 0; first < 2; ++first) {
    float dot = -0.0f, sum = 0, mean = 0;
    for (int k = 0; k < 4; ++k) dot += data[first + k] * data[first + k + 1];
    for (int k = 0; k < 6; ++k) sum += data[first + k] / (k + 2);
    for (int k = 0; k < 6; ++k) mean += data[first + k];
    PUT_FLOAT(dot); PUT_FLOAT(sum); PUT_FLOAT(mean);
  })",
         .options = options});
  }
}

TEST_F(SameProgram, ContractionIsSwitchedWithinAKernel) {
  expectProtected({.head = R"(
float byDefault(float a, float b) { return a * b - 2.53f; }
float apart(float a, float b) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b - 2.53f;
}
float fused(float a, float b) {
#pragma OPENCL FP_CONTRACT ON
  const float product = a * a;
  return (a * b - 2.53f) + (product - 1.21f) + (-(b * b) + 5.29f);
})",
                   .body = R"(
  const float x = 1.1f * one, y = 2.3f * one;
  PUT_FLOAT(byDefault(x, y)); PUT_FLOAT(apart(x + 1, y)); PUT_FLOAT(fused(x + 2, y));
  PUT_FLOAT(apart(byDefault(x + 3, y), y));
  float sum = x;
  for (int step = 0; step < 9 * one; ++step) {
#pragma clang fp contract(off)
    sum = sum * y - x;
  }
  PUT_FLOAT(sum); PUT_FLOAT(fused(x, y));)"});
}

TEST_F(SameProgram, AFourthDimension) {
  expectProtected({.body = R"(
  PUT(9); PUT(get_num_groups(3)); PUT(get_local_size(4)); PUT(get_global_size(3));
  PUT(get_global_id(3)); PUT(get_group_id(3));
  for (uint dimension = 2; dimension < 5 * one; ++dimension) {
    PUT(get_num_groups(dimension)); PUT(get_local_size(dimension)); PUT(get_global_size(dimension));
  })"});
}

}  // namespace
}  // namespace twofold
