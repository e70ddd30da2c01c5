// `twofold compile`.
#include "cli/refusal.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kSource = R"(
kernel void blend(global float* out, global const float* in, global float* sum) {
  size_t i = get_global_id(0);
  out[i] = in[i];
  sum[i] += in[i];
}
kernel void draw(global int* counter, global int* out) { out[atomic_inc(counter)] = 1; }
kernel void poll(volatile global int* flag) { while (*flag == 0) {} *flag = 2; }
)";

class Compile : public testing::Test {
 protected:
  SubprocessResult compile(const std::string& source, const Strings& options = {}) const {
    replaceFile(file, source);
    return runTwofold(Strings{"compile", file} + options);
  }

  TemporaryDirectory directory;
  std::string file = directory.path() / "my kernels.cl";
};

TEST_F(Compile, PrintsTheCodeAndExplainsEachKernel) {
  const SubprocessResult result = compile(kSource);
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, HasSubstr("blend("));
  EXPECT_THAT(result.errors, HasSubstr("kernel blend can be protected by diverse\n"));
  EXPECT_THAT(result.errors, ContainsRegex("out +written +the shadow hashes its stores and drops"));
  EXPECT_THAT(result.errors, ContainsRegex("in +read +shared by both replicas"));
  EXPECT_THAT(result.errors, ContainsRegex("sum +read and written +the shadow works on a mirror"));
  EXPECT_THAT(
      result.errors,
      ContainsRegex("counter +updated by atomics +the shadow takes what it reads from a log"));
  EXPECT_THAT(result.errors, HasSubstr("kernel poll cannot be protected: it loops on memory"));
}

TEST_F(Compile, ExplainsTheChosenScheme) {
  EXPECT_THAT(compile(kSource, {"--scheme", "diverse-full"}).errors,
              ContainsRegex("in +read +the shadow reads a mirror"));
  EXPECT_EQ(compile(kSource, {"--scheme", "twice"}).output, kSource);
}

TEST_F(Compile, ReadsTheTargetsUnitId) {
  EXPECT_THAT(compile(kSource, {"--target", "nvidia"}).output, HasSubstr("smid"));
  EXPECT_THAT(compile(kSource, {"--target", "x86"}).output, HasSubstr("rdtscp"));
}

TEST_F(Compile, WritesToAFile) {
  const std::string output = directory.path() / "out.cl";
  const SubprocessResult result = compile(kSource, {"-o", output});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "");
  EXPECT_EQ(readFile(output), compile(kSource).output);
}

TEST_F(Compile, TakesMacrosAndIncludes) {
  const TemporaryDirectory includes;
  replaceFile(includes.path() / "far.h", "#define FAR 4000\n");
  replaceFile(directory.path() / "near.h", "#define NEAR 300\n");
  const SubprocessResult result = compile(
      "#include <far.h>\n#include \"near.h\"\n"
      "kernel void k(global int* p) { *p = FAR + NEAR + GIVEN + OPTION; }",
      {"-I", includes.path(), "-DGIVEN=10 + 10", "--build-options=-DOPTION=1"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("4321"));
}

TEST_F(Compile, NamesTheLineOfAnError) {
  const SubprocessResult result = compile("\nkernel void k(global int* p) { *p = nothing; }");
  EXPECT_EQ(result.status, 125);
  EXPECT_EQ(result.output, "");
  EXPECT_THAT(result.errors, ContainsRegex("my kernels.cl:2:[0-9]+: error: .*'nothing'"));
}

TEST_F(Compile, RefusesWhatItCannotUse) {
  expectRefusal(runTwofold({"compile", file}), 125, file);
  expectRefusal(runTwofold({"compile", directory.path()}), 125, directory.path());
  expectRefusal(compile(""), 125, "holds no kernel");
  expectRefusal(compile(kSource, {"--target", "vax"}), 125, "unknown target 'vax'");
  expectRefusal(compile(kSource, {"-o", file + "/out.cl"}), 125, "out.cl");
  expectRefusal(compile(kSource, {"-o", file}), 125, "would overwrite the source");
  EXPECT_EQ(readFile(file), kSource);
}

}  // namespace
}  // namespace twofold::test
