// The options and the file that choose schemes.
#include "cli/refusal.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Schemes : public testing::Test {
 protected:
  std::string save(const char* name, const std::string& text) const {
    const std::string path = directory_.path() / name;
    replaceFile(path, text);
    return path;
  }

 private:
  TemporaryDirectory directory_;
};

// The program would print.
void expectRefusedAtOnce(const Strings& options, const std::string& text) {
  for (const char* command : {"run", "inject"})
    expectRefusal(runTwofold(Strings{command} + options + Strings{"--", "echo", "ran"}), 125, text);
}

TEST_F(Schemes, WrongOptionsNameTheChoices) {
  expectRefusedAtOnce({"--scheme", "intra"}, "intra-lds, intra-permute, inter, inter-fp, auto");
  expectRefusedAtOnce({"--scheme", "inter-fp", "--hash", "md5"}, "choose from default, xor, crc32");
  for (const char* every : {"0", "-1", "2.5", "99999999999"})
    expectRefusedAtOnce({"--scheme", "inter-fp", "--fp-every", every},
                        "must be a number from 1 to");
  expectRefusedAtOnce({"--scheme", "auto", "--coverage", "all"},
                      "transient, before-commit, permanent");
  expectRefusedAtOnce({"--scheme", "inter", "--hash", "xor"},
                      "only for the schemes inter-fp and auto");
  expectRefusedAtOnce({"--coverage", "transient"}, "only for the scheme auto");
  expectRefusedAtOnce({"--config", "/no/such.toml"}, "/no/such.toml");
  expectRefusal(runTwofold({"inject", "--scheme", "auto", "--", "echo", "ran"}), 125,
                "only 'twofold run'");
}

TEST_F(Schemes, AMalformedConfigurationNamesThePlace) {
  const std::string rule = "[[kernel]]\nmatch = 'k'\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {rule + "scheme = 'triple'",
            "c.toml:3:10: unknown scheme 'triple'; choose from diverse,"},
           {rule + "scheme = inter", "c.toml:3:"},
           {rule + "scheme = 7", "c.toml:3:10: scheme must be text"},
           {rule + "shceme = 'inter'",
            "c.toml:3:1: unknown key 'shceme'; choose from match, scheme"},
           {rule + "scheme = 'inter-fp'\nhash = 'sum'", "c.toml:4:8: unknown hash 'sum'"},
           {rule + "scheme = 'inter-fp'\nfp-every = 0", "c.toml:4:12: fp-every is '0'"},
           {rule + "scheme = 'inter'\nfp-every = 2", "c.toml:1:1: hash and fp-every are only for"},
           {"\n" + rule, "c.toml:2:1: the rule has no scheme"},
           {"[[kernel]]\nmatch = \"a\\nb\"\nscheme = 'none'", "c.toml:2:9: match must be"},
           {"[kernel]\nmatch = 'k'", "c.toml:1:2: start each rule with [[kernel]]"},
           {"format = 2\n" + rule, "c.toml:1:10: this version of Twofold reads only format = 1"},
           {"[[accept]]\nmatch = 'k'", "c.toml:1:1: the rule has no because"},
           {"[[accept]]\nmatch = 'k'\nbecause = ' '", "c.toml:3:11: because must give the reason"},
           {"[[accept]]\nreason = 'k'",
            "c.toml:2:1: unknown key 'reason'; choose from match, because"},
           {"[[.kernel]]", "c.toml:1:3:"},
           {"# nothing", "holds no rule"},
           {std::string(100'000, '#'), "c.toml"}}) {
    expectRefusedAtOnce({"--config", save("c.toml", text)}, message);
  }
}

TEST_F(Schemes, AConfigurationReachesTheProgram) {
  const std::string configuration =
      save("c.toml",
           "\xEF\xBB\xBF"
           "format = 1\r\n[[kernel]]\r\nmatch = 'adv*'\r\nscheme = 'inter-fp'\r\nhash = 'crc32'\r\n"
           "fp-every = 2\r\n\r\n[[kernel]]  # The rest.\r\nmatch = '*'\r\nscheme = 'none'\r\n");
  const ProtectedRun result =
      runProtected({"--config", configuration}, client({"OverwrittenByKernel"}));
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels,
              testing::UnorderedElementsAre(
                  AllOf(listed("advance", 2), testing::Field(&ListedKernel::scheme, "inter-fp")),
                  listed("add", 1, "the configuration leaves it out")));
}

TEST_F(Schemes, RequireAllLetsOnlyAnAcceptedKernelRunUnprotected) {
  const auto acceptOnly = [&](const std::string& name) {
    const std::string configuration =
        save("c.toml", "[[accept]]\nmatch = '" + name + "'\nbecause = 'the host checks it'");
    return runProtected({"--require-all", "--config", configuration}, client({"UsedAtomicResult"}));
  };
  const ProtectedRun accepted = acceptOnly("draw*");
  EXPECT_EQ(accepted.status, 0);
  EXPECT_EQ(accepted.verdict, "partly_checked");
  EXPECT_THAT(accepted.notes,
              testing::ElementsAre("'draw*' is accepted as unprotected: the host checks it"));
  const ProtectedRun other = acceptOnly("advance");
  EXPECT_EQ(other.status, 87);
  EXPECT_THAT(other.notes,
              testing::ElementsAre(testing::HasSubstr("matched no unprotected kernel")));
  EXPECT_THAT(other.errors,
              testing::EndsWith(
                  "--require-all gives status 87: 1 launch was neither protected nor accepted\n"));
}

TEST_F(Schemes, ARuleThatMatchesNoKernelIsNamed) {
  const std::string configuration =
      save("c.toml",
           "format = 1\n[[kernel]]\nmatch = 'advanse'\nscheme = 'diverse-full'\n"
           "[[kernel]]\nmatch = 'adv*'\nscheme = 'twice'\n");
  EXPECT_THAT(runProtected({"--config", configuration}, client({"InPlace"})).notes,
              testing::ElementsAre("the rule for 'advanse' matched no kernel that ran"));
}

TEST_F(Schemes, CompileGivesEachKernelItsOwnAndExplainsAFallback) {
  const std::string source = save("k.cl", R"(
      kernel void plain(global int* a) { a[get_global_id(0)] = 1; }
      kernel void in_step(global int* a) { local volatile int s; s = 1; a[0] = s; }
      kernel void grouped(global int* a) { a[get_global_id(0)] = 2; }
      kernel void debug(global int* a) { a[0] = 3; })");
  const std::string configuration = save("c.toml",
                                         "[[kernel]]\nmatch = 'group*'\nscheme = "
                                         "'inter'\n[[kernel]]\nmatch = 'debug'\nscheme = 'none'");
  const SubprocessResult result =
      runTwofold({"compile", source, "--scheme", "intra-permute", "--config", configuration});
  ASSERT_EQ(result.status, 0) << result.errors;
  for (const char* line :
       {"kernel plain can be protected by intra-permute",
        "kernel in_step falls back from intra-permute to diverse: it trusts the lanes of a warp",
        "kernel in_step can be protected by diverse", "kernel grouped can be protected by inter\n",
        "kernel debug cannot be protected: the configuration leaves it out"}) {
    EXPECT_THAT(result.errors, HasSubstr(line));
  }
  EXPECT_THAT(result.output, AllOf(HasSubstr("shfl.sync.bfly"), HasSubstr("void in_step("),
                                   HasSubstr("mailboxes"), Not(HasSubstr("void debug("))));
}

}  // namespace
}  // namespace twofold::test
