// Input past a limit of docs/limits.md is refused, and the limit is named.
#include "cli/refusal.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::HasSubstr;

std::string repeated(const std::string& text, size_t count) {
  return join(Strings(count, text), "");
}

class Limits : public testing::Test {
 protected:
  std::string fileWith(const char* name, const std::string& text) const {
    replaceFile(directory_.path() / name, text);
    return directory_.path() / name;
  }

  static SubprocessResult runWith(const char* option, const std::string& file) {
    return runTwofold({"run", "--allow-unchecked", option, file, "--", "true"});
  }

 private:
  TemporaryDirectory directory_;
};

TEST_F(Limits, OnTheSizeOfAFile) {
  const auto huge = [&](const char* name, const char* beginning = "") {
    const std::string file = fileWith(name, beginning);
    std::filesystem::resize_file(file, uint64_t{1} << 36);
    return file;
  };
  expectRefusal(runTwofold({"compile", huge("k.cl")}), 125, "limit of 16 MiB");
  expectRefusal(runTwofold({"compile", huge("k.ptx")}), 125, "limit of 256 MiB");
  expectRefusal(runTwofold({"report", huge("r.json")}), 125, "limit of 1024 MiB");
  huge("c.json.trials", R"({"number":)");
  expectRefusal(runTwofold({"inject", "--report", fileWith("c.json", ""), "--", "true"}), 125,
                "limit of 1024 MiB");
  expectRefusal(runWith("--quarantine", huge("q.json")), 125, "limit of 16 MiB");
  expectRefusal(runWith("--config", huge("c.toml")), 125, "limit of 64 KiB");
  expectRefusal(runWith("--config", "/dev/zero"), 125, "limit of 64 KiB");
}

TEST_F(Limits, OnTheDepthOfJson) {
  const auto nested = [&](size_t depth, const std::string& rest) {
    return fileWith("n.json", formatted(R"({{"text": "\"{0}", "more": {0}{1}, "format": 1, {2}}})",
                                        repeated("[", depth - 1), repeated("]", depth - 1), rest));
  };
  const std::string run = R"("launches": {"total": 0, "protected": 0, "unprotected": 0},
                             "faults": {"detected": 0, "recovered": 0}, "kernels": [])";
  const std::string list = R"("quarantine": {})";
  EXPECT_EQ(runTwofold({"report", nested(64, run)}).status, 0);
  expectRefusal(runTwofold({"report", nested(65, run)}), 125, "limit of 64 levels");
  EXPECT_EQ(runWith("--quarantine", nested(64, list)).status, 0);
  expectRefusal(runWith("--quarantine", nested(65, list)), 125, "nested too deeply");
}

// In quadratic time, either would outlast the test.
TEST_F(Limits, OnTheWidthOfAQuarantineList) {
  const std::string start = R"({"format": 1, "quarantine": {}, )";
  EXPECT_EQ(runWith("--quarantine",
                    fileWith("q.json", start + R"("more": [)" + repeated("{},", 1'000'000) + "0]}"))
                .status,
            0);
  std::string keys = start;
  for (int key = 0; key < 400'000; ++key) keys += formatted(R"("{}": 0,)", key);
  expectRefusal(runWith("--quarantine", fileWith("q.json", keys + R"("end": 0})")), 125,
                "limit of 10000 keys");
}

TEST_F(Limits, OnTheDepthOfToml) {
  expectRefusal(runWith("--config", fileWith("c.toml", repeated("a.", 30'000) + "a = 1")), 125,
                "limit of 10000 dots");
  expectRefusal(runWith("--config", fileWith("c.toml", repeated("a.", 10'000) + "a = 1")), 125,
                "unknown key 'a'");
  expectRefusal(runWith("--config", fileWith("c.toml", "a = " + repeated("[", 60'000))), 125,
                "nested value depth of 256");
}

TEST_F(Limits, OnTheDepthOfOpenClC) {
  constexpr size_t kDepth = 200'000;
  const std::vector<std::pair<std::string, std::string>> cases{
      {repeated("{", kDepth), "exceeded maximum of 2048"},
      {"*p = " + repeated("(", kDepth), "nest"},
      {"*p = " + repeated("!", kDepth) + "*p;", "nests too deeply"},
      {repeated("if (*p) ", kDepth) + "*p = 1;", "nests too deeply"},
      {"\n#include \"k.cl\"\n", "#include nested too deeply"}};
  for (const auto& [body, cause] : cases) {
    const std::string start = body[0] == '\n' ? "" : "kernel void k(global int* p) {";
    const SubprocessResult result = runTwofold({"compile", fileWith("k.cl", start + body)});
    EXPECT_EQ(result.status, 125);
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace twofold::test
