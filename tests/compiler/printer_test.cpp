// How the printed code reads, and what in its spelling tells the driver something.
#include <gmock/gmock.h>

#include "compile.h"
#include "runtime/kernels/compiler_client.h"

namespace twofold {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Without the numbers that make names unique.
std::string printed(const std::string& body) {
  CompileRequest request = requestFor(
      "kernel void k(global float* a, global float4* v, int n, float x, float y) {\n" + body + "}");
  request.variant = {.wrapping = Wrapping::Grid, .instrument = Instrument::None};
  const std::string code = compileOrThrow(request).code;
  std::string plain;
  for (size_t index = 0; index < code.size(); ++index) {
    if (code[index] == '_' && std::isdigit(code[index + 1]) != 0) {
      index = code.find_first_not_of("0123456789", index + 1);
    }
    plain += code.at(index);
  }
  return plain;
}

TEST(Printer, LoopReadsLikeItsSource) {
  const std::string code = printed("for (int k = 0; k < n; ++k) a[k] = x;");
  EXPECT_THAT(code, HasSubstr("while (k < n) {"));
  EXPECT_THAT(code, HasSubstr("a[(long)k] = x;"));
  EXPECT_THAT(code, HasSubstr("k = k + 1;"));
  EXPECT_THAT(code, HasSubstr("__global float4* v"));
}

TEST(Printer, InvertsOnlyComparisonsThatHaveNoNan) {
  EXPECT_THAT(printed("if (n < 3) return; *a = 1;"), HasSubstr("if (n >= 3)"));
  EXPECT_THAT(printed("if (x < y) return; *a = 1;"), HasSubstr("if (!(x < y))"));
}

TEST(Printer, UsesMayAliasOnlyWhereTypesMix) {
  EXPECT_THAT(printed("local float t[8]; t[n] = x; *a = t[1];"), Not(HasSubstr("may_alias")));
  EXPECT_THAT(printed("union { float f[8]; int i[8]; } u; u.f[n] = x; *a = u.i[1];"),
              HasSubstr("may_alias"));
}

TEST(Printer, BackwardOffsetIsSigned) {
  EXPECT_THAT(printed("*(a - get_global_id(0)) = x;"), HasSubstr("a[(long)"));
  EXPECT_THAT(printed("*(a + get_global_id(0)) = x;"), HasSubstr("a[get_global_id(0)]"));
}

TEST(Printer, ProductStandsInASumOnlyIfItDidInTheSource) {
  EXPECT_THAT(printed("*a = y - x * x;"), HasSubstr("= y - (x * x);"));
  EXPECT_THAT(printed("float p = x * x; *a = y - p;"), HasSubstr("= y - p;"));
  EXPECT_THAT(printed("a[0] = y - x * x; a[1] = y + x * x;"), HasSubstr("= y + (x * x);"));
}

TEST(Printer, KeepsTheContractionPragma) {
  for (const std::string mode : {"ON", "OFF"}) {
    const std::string pragma = "#pragma OPENCL FP_CONTRACT " + mode + "\n";
    EXPECT_THAT(printed(pragma + "*a = x * x + y;"), HasSubstr(pragma));
    EXPECT_THAT(printed("// " + pragma + "*a = x * x + y;"), Not(HasSubstr("FP_CONTRACT")));
  }
}

TEST(Printer, KeepsTheUnrollPragma) {
  EXPECT_THAT(printed("#pragma unroll 4\nfor (int k = 0; k < n; ++k) a[k] = x;"),
              ContainsRegex("#pragma unroll 4\n *while"));
}

TEST(Printer, TakesTheConstantsOfNvidiasDriver) {
  CompileRequest request = requestFor(
      "constant float top[] = {INFINITY, NAN};"
      "kernel void k(global double* out, int n) { *out = top[n] + HUGE_VAL * CLK_RGBA; out[1] = "
      "CLK_RGBA; }");
  request.asksDriver = true;
  request.source.deviceMacros = {
      {"INFINITY", "__int_as_float(0x7f800000)"},
      {"NAN", "__int_as_float(0x7fffffff)"},
      {"HUGE_VAL", "((union { unsigned long __l; double __d; }){ 0x7ff0000000000000UL }).__d"},
      {"CLK_RGBA", std::nullopt}};
  EXPECT_THAT(runCompiler(request).questions, testing::ElementsAre("(int)CLK_RGBA"));
  request.source.deviceMacros["(int)CLK_RGBA"] = "(4321)";
  const std::string code = compileOrThrow(request).code;
  EXPECT_THAT(code, testing::HasSubstr("2139095040, 2147483647"));
  EXPECT_THAT(code, testing::HasSubstr("4321.0"));
}

TEST(Printer, DriverGetsOnlyTheOptionsThatStillMatter) {
  const auto optionsFor = [](const std::string& options) {
    return compileOrThrow(requestFor("kernel void k() {}", Architecture::X86, options))
        .buildOptions;
  };
  EXPECT_THAT(optionsFor("-D N=1 -Werror -cl-std=CL1.1 -cl-mad-enable"),
              testing::ElementsAre("-w", "-cl-mad-enable"));
  EXPECT_THAT(optionsFor("-ffp-contract=off"), testing::Contains("-ffp-contract=off"));
  EXPECT_THAT(optionsFor("-cl-std=CL2.0"), testing::Contains("-cl-std=CL2.0"));
}

}  // namespace
}  // namespace twofold
