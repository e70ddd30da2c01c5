// Each reason to refuse a kernel, next to a near twin that must be accepted.
#include <gmock/gmock.h>

#include "compile.h"
#include "runtime/kernels/compiler_client.h"

namespace twofold {
namespace {

using testing::HasSubstr;

std::string kernelWith(const std::string& body) {
  return "kernel void k(global int* a, global int* b, ulong n, local int* t) {"
         "size_t i = get_global_id(0);" +
         body + "}";
}

void expectRule(const std::string& reason, const std::string& refused, const std::string& accepted,
                const std::string& options = "") {
  EXPECT_THAT(manifestOf(kernelWith(refused), options).refusal, HasSubstr(reason)) << refused;
  EXPECT_EQ(manifestOf(kernelWith(accepted), options).refusal, "") << accepted;
}

std::string refusalOn(Architecture architecture, const std::string& body,
                      Wrapping wrapping = Wrapping::SelfPlaced) {
  CompileRequest request = requestFor(kernelWith(body), architecture);
  request.variant.wrapping = wrapping;
  return compileOrThrow(request).kernels.front().refusal;
}

TEST(Verdict, ResultOfAnAtomic) {
  expectRule("result of atomic_inc", "b[i] = atomic_inc(a);", "int unused = atomic_inc(a);");
}

TEST(Verdict, ReadingWhatAtomicsUpdate) {
  expectRule("reads a while updating it", "atomic_add(a, a[1]);", "atomic_add(a, b[1]);");
}

TEST(Verdict, ExchangeInLocalMemory) {
  expectRule("leaves in local memory", "atomic_xchg(t, (int)i);", "atomic_xchg(t, 1);");
}

TEST(Verdict, WaitingOnOtherGroups) {
  expectRule("as volatile", "while (!*(volatile global int*)a); a[i] = 1;",
             "a[i] = *(volatile global int*)b;");
}

TEST(Verdict, StoringAnAddress) {
  expectRule("stores an address", "a[i] = (size_t)b;", "a[i] = (size_t)b & 15;");
  expectRule("stores an address", "a[i] = (size_t)t;", "a[i] = (t + i) - t;");
  expectRule("stores an address", "float x; a[i] = (size_t)&x;", "float x; a[i] = modf(i, &x);");
  const std::string item = "local struct { char tag; long value; } item;";
  expectRule("stores an address", item + "a[i] = (size_t)&item.value;",
             item + "a[i] = (local char*)&item.value - (local char*)&item;");
  const std::string arrays = "global int* p[2] = {a, b}; long x[2] = {1, 2};";
  expectRule("stores an address", arrays + "x[n] = (long)p[n]; a[i] = x[i];",
             arrays + "p[n][i] = x[i];");
}

TEST(Verdict, AnAddressInsideAStructure) {
  for (const std::string layout : {"", "__attribute__((aligned(16)))", "__attribute__((packed))"}) {
    const std::string pairs = "typedef struct " + layout +
                              " { int words[3]; global int* p; int last; } S;"
                              "S s[4] = {}; s[n].p = b; s[n].last = i; s[n].words[b[0]] = 1;";
    expectRule("stores an address", pairs + "((global S*)a)[i] = s[i];",
               pairs + "a[i] = s[i].last + s[i].words[b[1]] + *s[i].p;");
  }
  const std::string halves = "union { global int* p[2]; int w[4]; } u; u.p[n] = b; int w[4] = {};";
  expectRule("stores an address", halves + "a[i] = u.w[i];",
             halves + "w[n] = 1; a[i] = w[i] + *u.p[i];");
}

TEST(Verdict, ChangingAStructureThatPoclShares) {
  const auto refusal = [](Architecture architecture, const std::string& body) {
    const std::string source =
        "typedef struct { float x[4]; } S; void bump(S* s) { ++s->x[1]; }"
        "float bumped(S s) { return ++s.x[0]; }"
        "kernel void k(global float* out, S s, int n) {" +
        body + "*out = s.x[n]; }";
    return compileOrThrow(requestFor(source, architecture)).kernels.front().refusal;
  };
  for (const char* change : {"s.x[0] = n;", "bump(&s);", "modf(*out, &s.x[2]);"}) {
    EXPECT_THAT(refusal(Architecture::X86, change), HasSubstr("takes by value")) << change;
    EXPECT_EQ(refusal(Architecture::Nvidia, change), "") << change;
  }
  EXPECT_EQ(refusal(Architecture::X86, "S own = s; bump(&own); out[1] = own.x[n] + bumped(s);"),
            "");
}

TEST(Verdict, PointerOfUnknownOrigin) {
  const std::string reason = "not one of its arguments";
  expectRule(reason, "**(global int* global*)a = 1;", "b[*(global long*)a] = 1;");
  expectRule(reason, "*(global int*)n = 1;", "*(global int*)((ulong)a + n) = 1;");
  expectRule(reason, "*(i ? a : (global int*)n) = 1;", "*(i ? a : b) = 1;");
}

TEST(Verdict, OrderingDifferentBuffers) {
  expectRule("orders the addresses", "a[i] = a < b;", "a[i] = a + i < a + n || a == b;");
}

TEST(Verdict, GenericPointerThatMayReachABuffer) {
  expectRule("generic pointer", "int* p = a; if (n) p = t; *p = 1;",
             "int* p = a; if (n) p = t; b[i] = *p;", "-cl-std=CL2.0");
}

TEST(Verdict, InlineAssembly) {
  const auto with = [](const std::string& instruction) {
    return "int r; __asm__ volatile(\"" + instruction + "\" : \"=r\"(r) : \"r\"(b[i])); a[i] = r;";
  };
  const std::string reason = "inline assembly";
  expectRule(reason, with("mov.u32 %0, %%clock;"), with("mov.u32 %0, %%laneid;"));
  expectRule(reason, with("ld.shared.u32 %0, [%1];"), with("brev.b32 %0, %1;"));
  expectRule(reason, with("add.cc.u32 %0, %1, 1;"), with("add.u32 %0, %1, 1;"));
  expectRule(reason, with("not.b32 %0, %1; trap;"),
             with("shfl.sync.idx.b32 %0, %1, 3, 0x1f, 0xffffffff;"));
}

TEST(Verdict, CodeThatCannotBeSeenOrInlined) {
  const std::string call = kernelWith("a[i] = f(n);");
  EXPECT_THAT(manifestOf("int f(int x);" + call).refusal, HasSubstr("calls f"));
  EXPECT_THAT(manifestOf("int f(int x) { return x ? f(x - 1) : 0; }" + call).refusal,
              HasSubstr("recursive"));
  EXPECT_EQ(manifestOf("inline int f(int x) { return x; }" + call).refusal, "");
}

TEST(Verdict, ProgramScopeVariable) {
  const std::string use = kernelWith("a[i] = g[n];");
  EXPECT_THAT(manifestOf("global int g[2];" + use, "-cl-std=CL2.0").refusal,
              HasSubstr("program-scope variable g"));
  EXPECT_EQ(manifestOf("constant int g[2] = {1, 2};" + use, "-cl-std=CL2.0").refusal, "");
}

TEST(Verdict, AWaitIsRefusedEvenWithALogAndARetryIsNot) {
  const auto refusalOf = [](const std::string& body) {
    CompileRequest request = requestFor(
        "kernel void k(volatile global int* f, global int* o) { local int s; " + body + " }",
        Architecture::Nvidia);
    request.variant.logging = Logging::Varying;
    return compileOrThrow(request).kernels.front().refusal;
  };
  for (const char* wait :
       {"while (*f == 0) ++*o;", "while (atomic_cmpxchg(f, 1, 2 + (++*o & 3)) != 1) {}",
        "do { barrier(1); if (get_local_id(0) == 0) s = *f; barrier(1); } while (s == 0); *o = 1;",
        "for (;;) { int v = *f; if (v && atomic_cmpxchg(f, v, v - 1) == v) break; }",
        "while (*o == 0) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "for (int i = 0; i < get_num_groups(0); i += o[i] != 0) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "for (int i = 0; i < 999; mem_fence(2)) for (i = 0; i < 999 && o[i];) ++i;",
        "while (atomic_dec(f) <= 0) atomic_inc(f);", "while (atomic_xchg(f, 1)) {} ++*o; *f = 0;"})
    EXPECT_THAT(refusalOf(wait), HasSubstr("it loops on memory")) << wait;
  for (const char* retry :
       {"int v; do v = *f; while (atomic_cmpxchg(f, v, v * 3) != v);",
        "int seen = *f, v; do seen = atomic_cmpxchg(f, v = seen, seen * 3); while (seen != v);",
        "for (int i = 1; i != 0; i = o[i]) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "for (int i = 0; i < o[0]; ++i) { ++o[1 + i]; mem_fence(CLK_LOCAL_MEM_FENCE); }",
        "for (int i = 0; i < get_global_id(0); ++i) { if (*o) *o += i; mem_fence(2); }",
        "for (int i; (i = atomic_inc(f)) < 99;) o[i] = i;",
        "for (int i = *o; atomic_cmpxchg(f + i % 64, 0, 7) != 0;) ++i;"})
    EXPECT_EQ(refusalOf(retry), "") << retry;
  EXPECT_THAT(
      manifestOf("kernel void k(volatile global int* f, global int* o) { while (!*f) ++*o; }")
          .refusal,
      HasSubstr("it loops on memory"));
}

TEST(Verdict, ReadingAnImageThatItWrites) {
  const auto refusalOf = [](const std::string& colour) {
    CompileRequest request = requestFor(
        "kernel void k(read_write image2d_t m, read_only image2d_t other) {"
        "write_imagef(m, (int2)0, read_imagef(" +
            colour + ", (int2)1)); }",
        Architecture::Nvidia, "-cl-std=CL3.0");
    request.target.extensions.emplace_back("__opencl_c_read_write_images");
    return compileOrThrow(request).kernels.front().refusal;
  };
  EXPECT_THAT(refusalOf("m"), HasSubstr("reads and writes the image m"));
  EXPECT_EQ(refusalOf("other"), "");
  EXPECT_EQ(manifestOf("kernel void k(read_only image2d_t m, global float4* a) {"
                       "*a = read_imagef(m, (int2)0); }")
                .refusal,
            "");
}

TEST(Verdict, ArrayOfEventsIsNoReason) {
  const std::string body = R"(
      event_t events[2];
      for (int k = 0; k < 2; ++k) events[k] = async_work_group_copy(t + k, b + k, 1, 0);
      wait_group_events(2, events);)";
  EXPECT_EQ(manifestOf(kernelWith(body)).refusal, "");
}

TEST(Verdict, UnreachableBranchIsNoReason) {
  EXPECT_EQ(manifestOf(kernelWith("if (n > 4) __builtin_unreachable(); a[i] = n;")).refusal, "");
}

TEST(Verdict, EarlyReturnBeforeABarrierNeedsAVotingBarrier) {
  const std::string barrier = "barrier(CLK_LOCAL_MEM_FENCE); a[i] = 1;";
  const std::string divergent = "if (i > n) return;" + barrier;
  EXPECT_EQ(refusalOn(Architecture::Nvidia, divergent), "");
  for (const Architecture architecture :
       {Architecture::X86, Architecture::Intel, Architecture::Amd, Architecture::Arm}) {
    EXPECT_THAT(refusalOn(architecture, divergent), HasSubstr("may skip a barrier"));
  }
  EXPECT_EQ(refusalOn(Architecture::X86, divergent, Wrapping::Grid), "");
  EXPECT_EQ(refusalOn(Architecture::X86, "if (get_group_id(0) > n) return;" + barrier), "");
}

TEST(Verdict, BarrierInALoopNeedsAUniformCount) {
  const auto loop = [](const std::string& ending) {
    return "while (n > 0) { n /= 2; barrier(CLK_LOCAL_MEM_FENCE); if (i < n) {" + ending + "} }";
  };
  EXPECT_THAT(refusalOn(Architecture::X86, loop("t[i] = --n;")), HasSubstr("may skip a barrier"));
  EXPECT_EQ(refusalOn(Architecture::X86, loop("t[i] = n;")), "");
}

TEST(Verdict, OneRefusalLeavesTheOtherKernels) {
  const CompileResult result =
      compileOrThrow(requestFor("kernel void refused(global int* a) { a[1] = atomic_inc(a); }"
                                "kernel void accepted(global int* a) { a[1] = 1; }"));
  ASSERT_EQ(result.kernels.size(), 2U);
  EXPECT_THAT(result.code, HasSubstr("void accepted("));
  EXPECT_THAT(result.code, testing::Not(HasSubstr("refused")));
}

TEST(Verdict, SyntaxErrorNamesItsLine) {
  const CompileResult result = runCompiler(requestFor("\nkernel void k() { missing = 1; }"));
  EXPECT_THAT(result.error, HasSubstr("program.cl:2:"));
  EXPECT_TRUE(result.kernels.empty());
}

}  // namespace
}  // namespace twofold
