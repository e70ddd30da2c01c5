// What the compiler says about each argument. A write that it misses would go unchecked.
#include <gmock/gmock.h>

#include "compile.h"

namespace twofold {
namespace {

KernelManifest manifestOfBody(const std::string& body, const std::string& options = "") {
  const KernelManifest manifest = manifestOf(
      "kernel void k(global int* a, global int* b, int n) { size_t i = get_global_id(0);" + body +
          "}",
      options);
  EXPECT_EQ(manifest.refusal, "") << body;
  return manifest;
}

// For a and b: Read, Written, Droppable, Atomic, Order-dependent.
std::string usesIn(const std::string& body, const std::string& options = "") {
  std::string text;
  for (const ArgumentInfo& argument : manifestOfBody(body, options).arguments) {
    if (argument.kind != ArgumentKind::Buffer) continue;
    text += text.empty() ? "a:" : " b:";
    if (argument.read) text += 'R';
    if (argument.written) text += 'W';
    if (argument.droppable) text += 'D';
    if (argument.atomic) text += 'A';
    if (argument.orderDependent) text += 'O';
  }
  return text;
}

TEST(Manifest, OnlyAPureOutputIsDroppable) {
  EXPECT_EQ(usesIn("a[i] = b[i];"), "a:WD b:R");
  EXPECT_EQ(usesIn("a[i] += b[i];"), "a:RW b:R");
  EXPECT_EQ(usesIn("a[i] = n;"), "a:WD b:");
}

TEST(Manifest, AChosenPointerWritesBothBuffers) {
  EXPECT_EQ(usesIn("(n ? a : b)[i] = 1;"), "a:W b:W");
  EXPECT_EQ(usesIn("(n ? a : a + 1)[i] = 1;"), "a:WD b:");
}

TEST(Manifest, FollowsAddressesThroughIntegersArraysAndLoops) {
  EXPECT_EQ(usesIn("*(global int*)((ulong)b + 4 * i) = a[i];"), "a:R b:WD");
  EXPECT_EQ(usesIn("global int* p[2] = {a, b}; p[n][i] = 1;"), "a:W b:W");
  EXPECT_EQ(usesIn("global int* p = a; while (n--) { p[i] = 1; p = b; }"), "a:W b:W");
  EXPECT_EQ(usesIn("a[(b + i) - b] = 1;"), "a:WD b:");
  EXPECT_EQ(usesIn("int* p = a; p[i] = b[i];", "-cl-std=CL2.0"), "a:WD b:R");
}

TEST(Manifest, SeesWhatBuiltInsWrite) {
  EXPECT_EQ(usesIn("vstore2(vload2(i, b), i, a);"), "a:WD b:R");
  EXPECT_EQ(usesIn("vstore_half(1.0f, i, (global half*)b);"), "a: b:WD");
  EXPECT_EQ(usesIn("a[i] = frexp((float)n, b + i);"), "a:WD b:WD");
  EXPECT_EQ(usesIn("int e; a[i] = frexp((float)n, &e);"), "a:WD b:");
  EXPECT_EQ(usesIn("local int t[8]; event_t e = async_work_group_copy(t, b, 8, 0);"
                   "wait_group_events(1, &e); e = async_work_group_copy(a, t, 8, 0);"
                   "wait_group_events(1, &e);"),
            "a:WD b:R");
  EXPECT_EQ(usesIn("prefetch(b, 4); a[i] = 1;"), "a:WD b:");
}

TEST(Manifest, SeesStructureCopies) {
  EXPECT_EQ(usesIn("struct S { int w[99]; }; *(global struct S*)a = *(global struct S*)b;"),
            "a:WD b:R");
}

TEST(Manifest, PathOnWhichAValueIsUnsetStays) {
  EXPECT_EQ(usesIn("float x; if (n) x = i; else a[i] = 1; b[i] = sqrt(x);"), "a:WD b:WD");
}

TEST(Manifest, StoringOneLaneReadsNothing) {
  EXPECT_EQ(usesIn("((global int4*)a)[i].y = n;"), "a:WD b:");
  EXPECT_EQ(usesIn("((global int4*)a)[i].y += n;"), "a:RW b:");
}

TEST(Manifest, AtomicsOfOneKindEndTheSameInAnyOrder) {
  EXPECT_EQ(usesIn("atomic_inc(a); atomic_sub(a + 1, n); atomic_max(b, n);"), "a:WDA b:WDA");
  EXPECT_EQ(usesIn("atomic_inc(a); atomic_max(a, n);"), "a:WDAO b:");
  EXPECT_EQ(usesIn("atomic_xchg(a, (int)i);"), "a:WDAO b:");
}

TEST(Manifest, NotesWhatAKernelObserves) {
  const KernelManifest plain = manifestOfBody("a[i] = get_global_size(0);");
  EXPECT_FALSE(plain.observesGroups);
  EXPECT_FALSE(plain.inspectsAlignment);
  EXPECT_FALSE(plain.prints);
  EXPECT_TRUE(manifestOfBody("a[i] = get_local_id(0);").observesGroups);
  EXPECT_TRUE(manifestOfBody("a[i] = (size_t)b % 16;").inspectsAlignment);
  EXPECT_TRUE(manifestOfBody("printf(\"%d\", n);").prints);
}

TEST(Manifest, DescribesEveryKindOfParameter) {
  const KernelManifest manifest = manifestOf(R"(
      typedef struct { int x[3]; } S;
      kernel __attribute__((reqd_work_group_size(8, 4, 1)))
      void k(global float4* out, constant int* table, local int* scratch, S settings,
             read_only image2d_t image, sampler_t sampler) {
        *out = read_imagef(image, sampler, (int2)(*table, settings.x[1]));
      })");
  EXPECT_EQ(manifest.refusal, "");
  std::vector<ArgumentKind> kinds;
  kinds.reserve(manifest.arguments.size());
  for (const ArgumentInfo& argument : manifest.arguments) kinds.push_back(argument.kind);
  using enum ArgumentKind;
  EXPECT_THAT(kinds, testing::ElementsAre(Buffer, Buffer, Local, Value, Image, Sampler));
  EXPECT_EQ(manifest.arguments.at(3).name, "settings");
  EXPECT_THAT(manifest.requiredGroupSize, testing::ElementsAre(8, 4, 1));
}

std::vector<SiteKind> sitesOf(Variant variant, uint32_t generation = 9) {
  CompileRequest request =
      requestFor("kernel void k(global int* out) { out[get_global_id(0)] = 1; }");
  request.target.generation = generation;
  request.variant = variant;
  request.variant.injection = Injection::Transient;
  return compileOrThrow(request).kernels.front().sites;
}

TEST(Injection, HasSitesInTheProtectionAndInEachWritesOperands) {
  const std::vector<SiteKind> bare =
      sitesOf({.wrapping = Wrapping::Grid, .instrument = Instrument::None, .bare = true});
  using enum SiteKind;
  EXPECT_THAT(bare, testing::ElementsAre(Integer, Address, StoredValue, StoreAddress));
  EXPECT_GT(sitesOf({}).size(), 10 * bare.size());
}

// From generation 8 on, one lane writes for its warp; before it, each lane has the same one write.
TEST(Injection, HasNoSiteForAWriteThatALaneDoesNotReallyMake) {
  EXPECT_EQ(std::ranges::count(sitesOf({}, 9), SiteKind::StoredValue),
            std::ranges::count(sitesOf({}, 7), SiteKind::StoredValue));
}

TEST(Injection, TakesEveryConstructOfTheLanguage) {
  for (const Injection injection : {Injection::Transient, Injection::Stuck, Injection::Memory}) {
    CompileRequest request = requestFor(embedded::languageKernels(), Architecture::X86);
    request.variant.injection = injection;
    const CompileResult result = compileOrThrow(request);
    for (const KernelManifest& kernel : result.kernels)
      EXPECT_EQ(kernel.refusal, "") << kernel.name;
  }
}

}  // namespace
}  // namespace twofold
