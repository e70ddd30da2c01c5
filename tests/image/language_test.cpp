// What expressions mean, how they fuse, whose memory they use, and what they refuse.
#include <twofold/offload/memory.h>

#include "image/pictures.h"
#include "support/subprocess.h"

namespace twofold::image::test {
namespace {

using cv::Mat;
using offload::FineVector;
using testing::IsEmpty;

constexpr Size kOdd{45, 19};

class Language : public InContext {
 protected:
  template <class T>
  Image<Grey, T> rowOf(const std::vector<T>& values) const {
    return imageOf<Grey, T>(Mat(values).t());
  }

  uint64_t launchesOf(const std::function<void()>& work) const {
    const auto launches = [&] {
      context.queue().finish();
      const RunRecord record = context.queue().record();
      return record.protectedLaunches + record.unprotectedLaunches;
    };
    const uint64_t before = launches();
    work();
    return launches() - before;
  }
};

void expectRefusal(const std::function<void()>& work, const std::string& cause) {
  EXPECT_THAT(work, ThrowsMessage<UsageError>(HasSubstr(cause)));
}

template <class Space, class T>
auto desaturated(const View<Space, T>& in) {
  return convert<Space>(convert<HSV>(in) * Colour<HSV>(1, 0, 1));
}

template <class Space, class T>
auto sharpened(const View<Space, T>& in) {
  return in * 2 - box<3>(in);
}

Mat sharpenedByOpenCv(const Mat& in) {
  Mat out;
  cv::filter2D(in.clone(), out, -1,
               cv::Mat_<float>({3, 3}, {-1, -1, -1, -1, 17, -1, -1, -1, -1}) / 9);
  return out;
}

TEST_F(Language, AnAssignmentRoundsToEvenAndSaturates) {
  const Image in = rowOf<float>({0.5, 1.5, 2.5, 254.5, 255.5, -0.6, 1e30, -1e30, INFINITY, NAN});
  Image<Grey> bytes(context, in.size());
  bytes = in;
  EXPECT_THAT(bytes.download(), ElementsAre(0, 2, 2, 254, 255, 0, 255, 0, 255, 0));
  Image<Grey, int16_t> words(context, in.size());
  words = in;
  EXPECT_THAT(words.download(), ElementsAre(0, 2, 2, 254, 256, -1, 32767, -32768, 32767, -32768));
  bytes = 300;
  EXPECT_THAT(bytes.download(), Each(255));
}

TEST_F(Language, AnImageStartsAsZeros) {
  EXPECT_THAT(Image<RGB>(context, {150, 41}).download(), Each(0));
}

TEST_F(Language, OnlyAsSaturatesWithinAnExpression) {
  const Image in = rowOf<uint8_t>({10, 200});
  Image<Grey> out(context, in.size());
  out = in + in - in;
  EXPECT_THAT(out.download(), ElementsAre(10, 200));
  out = as<uint8_t>(in + in) - in;
  EXPECT_THAT(out.download(), ElementsAre(10, 55));
}

TEST_F(Language, EachQuotientOfBytesIsRoundedCorrectly) {
  Mat dividends(256, 256, CV_8U);
  dividends.forEach<uint8_t>([](uint8_t& value, const int* place) { value = place[0]; });
  const Mat divisors = dividends.t();
  EXPECT_TRUE(
      agree(compute(imageOf<Grey>(dividends) / imageOf<Grey>(divisors)), dividends / divisors));
}

TEST_F(Language, UsersDefineOperators) {
  Image<RGB> in(context, {2, 1});
  in.upload(std::array<uint8_t, 6>{1, 4, 9, 16, 25, 36}.data());
  const auto roots =
      mapChannels([](float value, float gain) { return gain * std::sqrt(value); }, in, 10);
  const auto spread = mapPixels<Grey>(
      [](Colour<RGB, float> colour) { return Colour<Grey, float>(colour[2] + colour[0]); }, roots);
  Image<Grey> out(context, {2, 1});
  out = warp(spread, {2, 1}, [](float x, float y) { return Position{1 - x, y}; });
  EXPECT_THAT(out.download(), ElementsAre(100, 40));

  const auto sum = [](int& total, int other) { total += other; };
  const auto countLarge = [](int& total, float value) { total += value > 5 ? 1 : 0; };
  EXPECT_THAT(reduce(in, 0, countLarge, sum), ElementsAre(1, 1, 2));
}

TEST_F(Language, AnExpressionIsOneKernelAndASharedPartOneMore) {
  const Image in = imageOf(cutOut(kOdd));
  Image<RGB> out(context, kOdd);
  EXPECT_EQ(launchesOf([&] { out = desaturated(in); }), 1U);
  EXPECT_EQ(launchesOf([&] { out = sharpened(in); }), 1U);
  EXPECT_EQ(launchesOf([&] { statistics(desaturated(in)); }), 1U);

  const auto smooth = box<3>(in);
  EXPECT_EQ(launchesOf([&] { out = smooth * smooth / 200; }), 1U);
  const Mat fused = toMat(out);
  const auto once = shared(smooth);
  for (int assignment = 0; assignment < 2; ++assignment) {
    EXPECT_EQ(launchesOf([&] { out = once * once / 200; }), 2U);
    EXPECT_TRUE(agree(toMat(out), fused));
  }
}

TEST_F(Language, OnlyProductsOfAColumnAndARowAreSplit) {
  std::array<float, 3> across{};
  std::array<float, 2> down{};
  ASSERT_TRUE(detail::separate(std::array{1.F, 2.F, -1.F, 3.F, 6.F, -3.F}, across, down));
  EXPECT_FLOAT_EQ(down[0] * across[2], -1);
  EXPECT_FALSE(detail::separate(std::array{1.F, 2.F, -1.F, 3.F, 6.F, -3.001F}, across, down));
}

TEST_F(Language, AnExpressionKeepsItsImagesAlive) {
  const auto expression = sharpened(imageOf(cutOut(kOdd)));
  const Image other = imageOf(cutOut(kOdd, 0));
  EXPECT_TRUE(agree(compute(expression), sharpenedByOpenCv(cutOut(kOdd))));
}

TEST_F(Language, AMatrixIsUsedInPlaceAtAnyAlignment) {
  const Mat picture = cutOut({64, 12});
  FineVector<uint8_t> input(picture.datastart, picture.dataend);
  FineVector<uint8_t> output(input.size());
  const Mat in(picture.size(), CV_8UC3, input.data());
  Mat out(picture.size(), CV_8UC3, output.data());
  for (const int left : {0, 1, 4, 16}) {
    const cv::Rect part(left, 2, 41, 9);
    const auto from = wrap<RGB, const uint8_t>(context, in(part));
    auto to = wrap<RGB>(context, out(part));
    EXPECT_EQ(to.data(), out(part).data);
    out = cv::Scalar::all(7);
    Mat expected = out.clone();

    to = sharpened(from);
    sharpenedByOpenCv(in(part)).copyTo(expected(part));
    EXPECT_TRUE(agree(out, expected));
    to = desaturated(from);
    compute(desaturated(imageOf(in(part)))).copyTo(expected(part));
    EXPECT_TRUE(agree(out, expected));
  }
}

TEST_F(Language, PointersAndCopiesMayHaveAnyStride) {
  FineVector<float> pixels{1, 2, -1, 3, 4};
  const View<Grey, float> view(context, pixels.data(), {2, 2}, 3 * sizeof(float));
  Image<Grey> image(context, {3, 3});
  image.region(1, 1, {2, 2}) = view;
  image.region(0, 0, {1, 2}).upload(std::array<uint8_t, 3>{8, 99, 9}.data(), 2);
  std::vector<uint8_t> copy(11, 7);
  image.download(copy.data(), 4);
  EXPECT_THAT(copy, ElementsAre(8, 0, 0, 7, 9, 1, 2, 7, 0, 3, 4));
}

TEST_F(Language, OnlyTheCpuReachesAnOrdinaryMatrix) {
  Mat mat = cutOut(kOdd);
  auto view = wrap<RGB>(context, mat);
  const Image in = imageOf(mat);
  if (agent.isGpu()) return expectRefusal([&] { view = sharpened(in); }, "the GPU cannot reach");
  view = sharpened(in);
  EXPECT_TRUE(agree(mat, sharpenedByOpenCv(cutOut(kOdd))));
}

TEST_F(Language, AnOutputMayOverlapItsInputs) {
  const Mat picture = cutOut({300, 37});
  Image image = imageOf(picture);
  image = sharpened(image);
  EXPECT_TRUE(agree(toMat(image), sharpenedByOpenCv(picture)));

  const Mat grey = compute(desaturated(imageOf(picture)));
  image.upload(picture.data);
  image = desaturated(image);
  EXPECT_TRUE(agree(toMat(image), grey));

  image.upload(picture.data);
  image.region(1, 1, {299, 36}) = desaturated(image.region(0, 0, {299, 36}));
  Mat shifted = picture.clone();
  grey(cv::Rect(0, 0, 299, 36)).copyTo(shifted(cv::Rect(1, 1, 299, 36)));
  EXPECT_TRUE(agree(toMat(image), shifted));

  image.upload(picture.data);
  image = rotate<Sampling::Nearest>(image, 180);
  cv::flip(picture, shifted, -1);
  EXPECT_TRUE(agree(toMat(image), shifted));
}

TEST_F(Language, MismatchedImagesAreRefusedAndTheOutputStays) {
  const Mat picture = cutOut(kOdd);
  Image out = imageOf(picture);
  const Image<RGB> small(context, {45, 18});
  expectRefusal([&] { out + small; }, "images differ in size: 45 x 19 and 45 x 18");
  expectRefusal([&] { out = sharpened(small); }, "images differ in size: 45 x 19 and 45 x 18");
  expectRefusal([&] { out = sharpened(Image<RGB>(Context(agent), kOdd)); }, "different contexts");
  EXPECT_TRUE(agree(toMat(out), picture));
}

TEST_F(Language, EmptyAndImpossibleImagesAreRefused) {
  const Image<RGB> in(context, kOdd);
  for (const Size size : {Size{0, 0}, Size{5, 0}, Size{-1, 5}, Size{kMaxSide + 1, 1}}) {
    const std::string cause = formatted("cannot have {} x {} pixels", size.width, size.height);
    expectRefusal([&] { Image<RGB>(context, size); }, cause);
    expectRefusal([&] { resize(in, size); }, cause);
    expectRefusal([&] { in.region(0, 0, size); }, cause);
  }
  expectRefusal([&] { in.region(1, 0, kOdd); }, "lies outside");
  expectRefusal([&] { wrap<RGB>(context, Mat()); }, "cannot have 0 x 0 pixels");
  expectRefusal([&] { wrap<Grey>(context, cutOut(kOdd)); }, "another number of channels");
  expectRefusal([&] { wrap<RGB, float>(context, cutOut(kOdd)); }, "another depth");
  expectRefusal([&] { wrap<Grey>(context, Mat(std::vector{2, 2, 2}, CV_8U)); }, "cannot have");

  FineVector<float> pixels(8);
  using Floats = View<Grey, float>;
  expectRefusal([&] { Floats(context, nullptr, {2, 2}); }, "is null");
  expectRefusal([&] { Floats(context, pixels.data(), {2, 2}, 4); }, "does not fit rows of 8 bytes");
  expectRefusal([&] { Floats(context, pixels.data(), {2, 2}, -8); }, "does not fit");
  expectRefusal([&] { Floats(context, pixels.data(), {2, 2}, 9); }, "multiples of 4");
}

TEST_F(Language, SenselessParametersAreRefused) {
  const Image<RGB> in(context, kOdd);
  expectRefusal([&] { gaussian<3>(in, -1); }, "sigma is -1");
  expectRefusal([&] { filter(in, {{1, NAN, 1}}); }, "must be finite");
  expectRefusal([&] { rotate(in, INFINITY); }, "must be finite");
  expectRefusal([&] { histogram(desaturated(in), {.count = 0}); }, "1 to 2048 bins");
  expectRefusal([&] { histogram(desaturated(in), {.low = 256}); }, "low below high");
}

TEST_F(Language, MixedColourSpacesDoNotCompile) {
  if (agent.isGpu()) GTEST_SKIP() << "it is the same for every agent";
  const std::string source = SOURCE_DIRECTORY;
  const SubprocessResult result =
      run({{CXX_COMPILER, "-std=c++20", "-DTWOFOLD_OFFLOAD", "-I" + source + "/include",
            "-fsyntax-only", source + "/tests/image/refused_expressions.cc"}});
  const std::vector<std::string> errors{
      "RGB, twofold::image::HSV[^\n]*colour spaces differ: bring one side to the other",
      "HSV, twofold::image::Grey[^\n]*colour spaces differ",
      "YCrCb, twofold::image::HSV[^\n]*colour spaces differ",
      "RGB, twofold::image::YCrCb[^\n]*colour spaces differ",
      "bitwise operators need whole numbers",
      "a window has odd sides",
      "the colour space has no such channel",
      "a view of const pixels cannot be assigned to",
      "files hold Grey, RGB or RGBA"};
  for (const std::string& error : errors)
    EXPECT_THAT(result.errors, testing::ContainsRegex("error: [^\n]*" + error));
  EXPECT_THAT(result.errors, HasSubstr(formatted("\n{} errors generated", errors.size())));
}

class Protection : public Language {
 protected:
  void SetUp() override {
    Language::SetUp();
    if (agent.units() < 2) GTEST_SKIP() << "twins need two cores";
  }

  RunRecord checkedRecord() const {
    context.queue().finish();
    RunRecord record = context.queue().record();
    for (const KernelRecord& kernel : record.kernels)
      EXPECT_EQ(kernel.unprotectedReason, std::nullopt);
    return record;
  }
};

TEST_F(Protection, NoSchemeChangesAResult) {
  const Mat picture = cutOut({70, 21});
  const auto pipeline = [&] {
    Image image = imageOf(picture);
    image = sharpened(image);
    image = desaturated(image);
    return toMat(image);
  };
  const Mat expected = pipeline();
  for (const Scheme scheme : {Scheme::Diverse, Scheme::DiverseFull, Scheme::Twice,
                              Scheme::IntraPermute, Scheme::InterFp}) {
    SCOPED_TRACE(static_cast<int>(scheme));
    context = Context(agent, scheme);
    EXPECT_TRUE(agree(pipeline(), expected));
    EXPECT_TRUE(agree(pipeline(), expected));
    const RunRecord record = checkedRecord();
    EXPECT_EQ(record.protectedLaunches, 4U);
    EXPECT_THAT(record.faults, IsEmpty());
  }
}

TEST_F(Protection, AFlipInAnAssignmentOrAReductionIsRecovered) {
  const Mat picture = cutOut(kOdd);
  const auto results = [&] {
    const Image in = imageOf(picture);
    return std::tuple(std::vector<uint8_t>(compute(sharpened(in)).reshape(1, 1)),
                      statistics(desaturated(in), "sums")[0].sum,
                      histogram(desaturated(in), {}, "counts"));
  };
  const auto expected = results();
  for (const std::string kernel : {"image", "sums", "counts"}) {
    context = Context(agent, {.fault = "replica=0,bit=5,kernel=" + kernel});
    EXPECT_EQ(results(), expected);
    const RunRecord record = checkedRecord();
    ASSERT_EQ(record.faults.size(), 1U) << kernel;
    EXPECT_EQ(record.faults[0].kernel, kernel);
    EXPECT_TRUE(record.faults[0].recovered);
  }
}

TEST_F(Protection, AFaultThatIsNotRecoveredGivesNoPicture) {
  context = Context(agent, {.fault = "bit=5", .onMismatch = Policy::Stop});
  EXPECT_THROW(compute(sharpened(imageOf(cutOut(kOdd)))), FaultDetected);
}

TEST_F(Language, SwappingViewsLosesNoPixels) {
  const Image<Grey> ones = rowOf<uint8_t>({1, 1});
  const Image<Grey> twos = rowOf<uint8_t>({2, 2});
  View<Grey> front = ones;
  View<Grey> back = twos;
  std::swap(front, back);
  EXPECT_EQ(front.data(), twos.data());
  EXPECT_THAT(back.download(), testing::Each(1));
  std::ranges::swap(front, back);
  EXPECT_EQ(front.data(), ones.data());
  EXPECT_THAT(back.download(), testing::Each(2));
}

}  // namespace
}  // namespace twofold::image::test
