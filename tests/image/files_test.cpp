// PNG and JPEG files, and the example, which reads and writes them.
#include "support/files.h"

#include "image/pictures.h"
#include "support/installation.h"
#include "support/subprocess.h"

namespace twofold::image::test {
namespace {

namespace fs = std::filesystem;
using cv::Mat;
using testing::AllOf;

class InFolder : public InContext {
 protected:
  std::string pathOf(const std::string& name) const { return folder_.path() / name; }

 private:
  TemporaryDirectory folder_;
};

class Files : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    if (agent.isGpu()) GTEST_SKIP() << "it is the same for every agent";
  }

  static const fs::path& samples() {
    static const TemporaryDirectory folder;
    if (!fs::is_empty(folder.path())) return folder.path();
    const SubprocessResult result =
        run({{"/usr/bin/python3", SOURCE_DIRECTORY "/tests/image/write_samples.py",
              photographPaths().front(), folder.path()}});
    EXPECT_EQ(result.status, 0) << result.errors;
    return folder.path();
  }

  void expectRefusal(const std::string& path, const std::string& cause) const {
    EXPECT_THAT([&] { readImage<RGB>(context, path); },
                ThrowsMessage<UsageError>(AllOf(HasSubstr(path), HasSubstr(cause))));
  }
};

TEST_F(Files, AllKindsReadAsInPillow) {
  int count = 0;
  for (const auto& entry : fs::directory_iterator(samples() / "good")) {
    const fs::path& path = entry.path();
    if (path.extension() == ".rgb") continue;
    SCOPED_TRACE(path);
    ++count;
    std::string bytes = readFile(path.string() + ".rgb");
    const Mat found = toMat(readImage<RGB>(context, path));
    ASSERT_EQ(found.total() * 3, bytes.size());
    EXPECT_TRUE(agree(found, Mat(found.size(), CV_8UC3, bytes.data())));

    Mat other;
    cv::cvtColor(found, other, cv::COLOR_RGB2GRAY);
    EXPECT_TRUE(agree(toMat(readImage<Grey>(context, path)), other, 1));
    cv::cvtColor(found, other, cv::COLOR_RGB2RGBA);
    EXPECT_TRUE(agree(toMat(readImage<RGBA>(context, path)), other));
  }
  EXPECT_EQ(count, 20);
  EXPECT_EQ(readImage<RGB>(context, samples() / "good/turned-6.jpg").size(), (Size{19, 45}));
}

TEST_F(Files, WhatIsWrittenReadsBack) {
  for (const Size size : {Size{1, 1}, Size{45, 19}}) {
    const Mat picture = cutOut(size);
    writeImage(pathOf("a.JPG"), imageOf(picture), 100);
    EXPECT_GT(cv::PSNR(toMat(readImage<RGB>(context, pathOf("a.JPG"))), picture), 35);

    const Mat four = cutOut({4 * size.width, size.height}).reshape(4);
    writeImage(pathOf("a.png"), imageOf<RGBA>(four));
    EXPECT_TRUE(agree(toMat(readImage<RGBA>(context, pathOf("a.png"))), four));
    writeImage(pathOf("a.png"), imageOf<Grey>(picture.reshape(1)));
    EXPECT_TRUE(agree(toMat(readImage<Grey>(context, pathOf("a.png"))), picture.reshape(1)));
  }
}

TEST_F(Files, AFailedWriteLeavesTheOldFile) {
  const Image<RGBA> image(context, {2, 2});
  replaceFile(pathOf("a.jpg"), "old");
  const auto writing = [&](const char* name) {
    return [&, name] { writeImage(pathOf(name), image); };
  };
  EXPECT_THAT(writing("a.jpg"), ThrowsMessage<UsageError>(HasSubstr("JPEG has no alpha")));
  EXPECT_THAT(writing("a.bmp"), ThrowsMessage<UsageError>(HasSubstr("must end in .png")));
  EXPECT_THAT(writing("no/a.png"), ThrowsMessage<UsageError>(HasSubstr("No such file")));
  EXPECT_EQ(readFile(pathOf("a.jpg")), "old");
}

TEST_F(Files, OversizedAndForeignOnesAreRefused) {
  const fs::path bad = samples() / "bad";
  expectRefusal(bad / "huge.png", "it has 60000 x 60000 pixels");
  expectRefusal(bad / "huge.jpg", "it has 60000 x 60000 pixels");
  expectRefusal(bad / "wide.png", "it has 2000000 x 1 pixels");
  expectRefusal(bad / "few-rows.png", "Not enough image data");
  expectRefusal(bad / "many-rows.png", "Too much image data");
  expectRefusal(bad / "few-rows.jpg", "premature end");
  expectRefusal(bad / "cmyk.jpg", "CMYK");
  expectRefusal(bad / "other.png", "neither PNG nor JPEG");
  expectRefusal(bad / "missing.png", "No such file");
  expectRefusal(bad, "directory");
}

TEST_F(Files, NoneThatIsCutShortIsRead) {
  for (const char* name : {"RGB.png", "interlaced.png", "turned-6.jpg", "progressive.jpg"}) {
    const std::string whole = readFile(samples() / "good" / name);
    for (size_t length = 0; length < whole.size(); length += length + 20 < whole.size() ? 7 : 1) {
      replaceFile(pathOf(name), whole.substr(0, length));
      expectRefusal(pathOf(name), length == 0 ? "it is empty" : "cannot read");
    }
  }
}

TEST_F(Files, NoPngWithAFlippedBitIsRead) {
  const std::string whole = readFile(samples() / "good/P.png");
  for (size_t index = 0; index < whole.size(); ++index) {
    std::string damaged = whole;
    damaged[index] = static_cast<char>(damaged[index] ^ 1 << index % 8);
    replaceFile(pathOf("a.png"), damaged);
    expectRefusal(pathOf("a.png"), "cannot read");
  }
}

using Example = InFolder;

TEST_F(Example, RecoversFromItsFaultAndServesEachFrame) {
  if (agent.units() < 2) GTEST_SKIP() << "twins need two cores";
  // So far ahead that no loaded machine is late.
  replaceFile(pathOf("plan.toml"), R"(format = 1
    stream = [{name = "a", fps = 1, deadline = "9 s"}, {name = "b", fps = 1, deadline = "9 s"}]
    gpu = {scheme = "diverse", power = "1 W", batches = [{size = 1, time = "1 ms"}]})");
  writeImage(pathOf("scene.png"), imageOf(cutOut({40, 16})));
  const auto perceive = [&](const char* output) {
    return run({{installedFile("bin/perception"), pathOf("plan.toml"), pathOf("scene.png"),
                 pathOf(output)}});
  };
  const SubprocessResult result = perceive("last.png");
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
  EXPECT_THAT(
      result.output,
      HasSubstr("4 frames, 0 late, 0 wrong, 0 unprotected; faults: 1 planted, 1 recovered"));
  const Mat last = toMat(readImage<RGB>(context, pathOf("last.png")));
  Mat isRed;
  cv::inRange(last, cv::Scalar(255, 0, 0), cv::Scalar(255, 0, 0), isRed);
  EXPECT_THAT(cv::countNonZero(isRed), AllOf(testing::Gt(0), testing::Lt(30 * 16)));
  EXPECT_THAT(perceive("scene.png").errors, HasSubstr("would overwrite the scene"));
}

}  // namespace
}  // namespace twofold::image::test
