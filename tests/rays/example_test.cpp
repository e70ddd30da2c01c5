// The program raytrace, as a user runs it.
#include "rays/kit.h"
#include "support/installation.h"
#include "support/subprocess.h"
#include "vision/image/codec.h"

namespace twofold::rays::test {
namespace {

using testing::ContainsRegex;

class Example : public testing::Test {
 protected:
  /// In the words, @ stands for the folder. It stays on the CPU.
  SubprocessResult raytrace(const std::string& words, EnvironmentChanges environment = {}) const {
    std::vector<std::string> command{installedFile("bin/raytrace")};
    for (const std::string& word : split(words, " "))
      command.push_back(word.starts_with('@') ? folder / word.substr(1) : word);
    environment["CUDA_VISIBLE_DEVICES"] = "";
    return run({command, environment});
  }

  std::string outputOf(const std::string& words, const EnvironmentChanges& environment = {}) const {
    const SubprocessResult result = raytrace(words, environment);
    EXPECT_EQ(result.status, 0) << result.errors;
    return result.output;
  }

  Folder folder;
  std::string model =
      folder.write("m.obj", "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3 4\nf 1 1 2\n");
};

TEST_F(Example, WritesEachViewAndTheTimeline) {
  for (const auto& [view, inside, outside] : {std::tuple{"normals", 255, 0},
                                              {"depth", 255, 0},
                                              {"silhouette", 255, 0},
                                              {"occlusion", 255, 255},
                                              {"heat", 0, 0},
                                              {"path", 173, 203}}) {
    EXPECT_THAT(
        outputOf(formatted("render @m.obj --size 4x4 --eye 0,0,2 --degrees 90 --view {} "
                           "--light 0,0,-9,0,1 --out @p.png --timeline @t.json",
                           view)),
        AllOf(HasSubstr("1 degenerate triangle left out"), ContainsRegex("intersect +cpu")));
    const codec::Picture picture = codec::readPicture(folder / "p.png", 3);
    ASSERT_THAT(picture.bytes, SizeIs(4 * 4 * 3));
    // The blue of the sixth pixel and of the first; the sixth has some red in every view.
    EXPECT_EQ(picture.bytes[17], inside) << view;
    EXPECT_EQ(picture.bytes[2], outside) << view;
    EXPECT_NE(picture.bytes[15], 0) << view;
  }
  EXPECT_THAT(readFile(folder / "t.json"), HasSubstr(R"({"name": "compact", "ph": "X")"));
}

TEST_F(Example, WritesTheLidarsPoints) {
  EXPECT_THAT(outputOf("lidar @m.obj --eye 0,0,-2 --size 2x1 --elevations 0,0 --out @p.ply"),
              HasSubstr("1 of 2 beams came back"));
  EXPECT_THAT(readFile(folder / "p.ply"),
              ContainsRegex("element vertex 1\n.*end_header\n[^ ]+ [^ ]+ 0\n$"));
  EXPECT_EQ(outputOf("lidar @m.obj --eye 0,0,-2 --size 2x1 --elevations 0,0 --out /dev/stdout"),
            readFile(folder / "p.ply"));
}

TEST_F(Example, NamesABestMappingThatItTakes) {
  const std::string output = outputOf("map --triangles 500 --size 8x8 --view depth");
  for (const char* name : kTraversalNames)
    EXPECT_THAT(output, HasSubstr(formatted("traversal={} ", name)));
  const std::string best = join(split(split(output, "'").at(1), " "), ",");
  EXPECT_THAT(outputOf("render @m.obj --size 2x2 --out @p.png --mapping " + best),
              HasSubstr("shade"));
}

TEST_F(Example, ReportsItsProtection) {
  if (Agent::cpu().units() < 2) GTEST_SKIP() << "twins need two cores";
  const std::string words = "render @m.obj --size 8x8 --view depth --out @p.png --scheme diverse";
  EXPECT_THAT(outputOf(words + " --fault kernel=shade"),
              AllOf(HasSubstr("5 launches protected, 0 not"), HasSubstr("1 fault, 1 recovered")));
  EXPECT_THAT(outputOf(words + " --fault kernel=shape"), HasSubstr("the fault was NOT planted"));
}

TEST_F(Example, TheGovernorSetsTheSizeOfTheFrames) {
  const EnvironmentChanges supplies{{"TWOFOLD_POWER_SUPPLY", folder / "supplies"}};
  const std::string words = "govern @m.obj --size 36x24 --view depth --out @p.png --seconds ";
  EXPECT_THAT(raytrace(words + "1", supplies).errors, HasSubstr("battery"));
  EXPECT_FALSE(std::filesystem::exists(folder / "p.png"));

  std::filesystem::create_directories(folder / "supplies/BAT0");
  for (const char* line : {"type Battery", "status Discharging", "energy_now 2000000",
                           "energy_full 50000000", "power_now 12000000"}) {
    folder.write("supplies/BAT0/" + split(line, " ")[0], split(line, " ")[1]);
  }
  // Ten minutes are left, and this user wants an hour.
  const std::string output = outputOf(words + "3 --wanted-minutes 60", supplies);
  const codec::Picture last = codec::readPicture(folder / "p.png", 3);
  EXPECT_LT(last.width, 36);
  EXPECT_THAT(output, HasSubstr(formatted("the last at {}x{}", last.width, last.height)));
}

TEST_F(Example, RefusesMistakesAndLosesNothing) {
  folder.write("bad.obj", "v 0 0 0\nf 1 2 3\n");
  folder.write("flat.obj", "v 0 0 0\nf 1 1 1\n");
  folder.write("wood.obj", "mtllib wood.mtl\n" + readFile(model));
  folder.write("wood.mtl", "newmtl wood\nmap_Kd wood.png\n");
  codec::writePicture(folder / "wood.png", {1, 1, 1, {7}});
  for (const auto& [words, cause] : std::vector<std::array<std::string, 2>>{
           {"paint", "no command 'paint'"},
           {"render @m.obj", "needs --out"},
           {"render @bad.obj --out @p.png", "bad.obj:2: there is no vertex 2"},
           {"render @flat.obj --out @p.png", "no triangle that a ray can hit"},
           {"render @m.obj --out @p.png --size 0x4", "'0' in --size"},
           {"render @m.obj --out @p.png --size 99999x4", "1 to 16384 columns"},
           {"render @m.obj --out @p.png --eye 1,2", "--eye takes 3 numbers"},
           {"render @m.obj --out @p.png --view x", "unknown view 'x'"},
           {"render @m.obj --out @p.png --range 1", "no option '--range'"},
           {"render @m.obj --out @p.png --mapping all=gpu", "there is none"},
           {"render @m.obj --out @p.png --timeline @./p.png", "need two files"},
           {"render @m.obj --out @none/p.png", "there is no folder"},
           {"render @m.obj --out @", "it is a folder"},
           {"render @m.obj --out @p.gif", "ends in .png"},
           {"render --out @p.png --timeline @m.obj", "which is not a timeline"},
           {"render --out @p.png --timeline @new.obj", "ends in .json"},
           {"lidar --out @m.obj", "which is not a point cloud"},
           {"lidar --out @new.obj", "ends in .ply"},
           {"render @m.obj --out @p.png --s 4", "no option '--s'"},
           {"render @m.obj -out @p.png", "no option '-o'"},
           {"govern @m.obj --out @p.png --gpu x", "--gpu is for --joules"},
           {"govern @m.obj --out @p.png --choices @c.csv --size 4x4", "not for --choices"},
           {"render @wood.obj --out @wood.png", "would overwrite the input"},
           {"lidar @m.obj --out @m.obj", "would overwrite the input"}}) {
    const SubprocessResult result = raytrace(words);
    EXPECT_EQ(result.status, 2) << words;
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "p.png"));
  EXPECT_THAT(readFile(model), testing::StartsWith("v -1"));
  EXPECT_THAT(codec::readPicture(folder / "wood.png", 1).bytes, ElementsAre(7));
}

#ifdef __AVX2__
TEST_F(Example, StopsOnAProcessorWithoutAvx2) {
  const SubprocessResult result =
      raytrace("--help", {{"GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2"}});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("-DTWOFOLD_RAYS_AVX2=OFF"));
}
#endif

}  // namespace
}  // namespace twofold::rays::test
