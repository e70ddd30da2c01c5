// Each operator against OpenCV. The tolerances are those of docs/images.md.
#include "image/pictures.h"

namespace twofold::image::test {
namespace {

using cv::Mat;

Mat converted(const Mat& mat, int code) {
  Mat result;
  cv::cvtColor(mat, result, code);
  return result;
}

Mat stored(const Mat& mat, int depth, double scale = 1) {
  Mat result;
  mat.convertTo(result, depth, scale);
  return result;
}

Mat blurred(const Mat& mat, int side, double sigma = 0) {
  Mat result;
  cv::GaussianBlur(mat, result, {side, side}, sigma);
  return result;
}

Mat resized(const Mat& mat, Size size, int sampling = cv::INTER_LINEAR) {
  Mat result;
  cv::resize(mat, result, {size.width, size.height}, 0, 0, sampling);
  return result;
}

constexpr std::array<std::pair<Border::Mode, int>, 5> kBorders{
    {{Border::Mirror, cv::BORDER_REFLECT_101},
     {Border::Reflect, cv::BORDER_REFLECT},
     {Border::Replicate, cv::BORDER_REPLICATE},
     {Border::Wrap, cv::BORDER_WRAP},
     {Border::Constant, cv::BORDER_CONSTANT}}};

class Agreement : public InContext {
 protected:
  std::vector<Mat> pictures() const {
    // The last two take several strips and groups, across and down.
    constexpr std::array<Size, 7> kSizes{
        {{1, 1}, {2, 1}, {1, 5}, {3, 3}, {33, 19}, {1027, 2}, {5, 71}}};
    std::vector<Mat> all;
    all.reserve(kSizes.size());
    for (const Size size : kSizes) all.push_back(cutOut(size));
    // The fake driver would take minutes for whole photographs.
    if (!agent.name().starts_with("Fake"))
      all.insert(all.end(), photographs().begin(), photographs().end());
    return all;
  }
};

TEST_F(Agreement, Arithmetic) {
  for (const Mat& left : pictures()) {
    // Saturation gives it many zeros.
    const Mat right = cutOut({left.cols, left.rows}, 10) - cv::Scalar::all(90);
    const Image a = imageOf(left);
    const Image b = imageOf(right);
    EXPECT_TRUE(agree(compute(a + b), left + right));
    EXPECT_TRUE(agree(compute(b - a), right - left));
    EXPECT_TRUE(agree(compute(a * b / 100), left.mul(right, 0.01), 1));
    EXPECT_TRUE(agree(compute(a / b), left / right));
    EXPECT_TRUE(agree(compute((a & b) ^ (~a | b)), (left & right) ^ (~left | right)));
    Mat distance;
    cv::absdiff(right, left, distance);
    EXPECT_TRUE(agree(compute(max(min(a, b), absDiff(b, a))),
                      cv::max(Mat(cv::min(left, right)), distance)));
  }
}

TEST_F(Agreement, WordsAndFloats) {
  for (const Mat& picture : pictures()) {
    const Mat words = stored(picture, CV_16U, 200);
    const Mat floats = stored(picture, CV_32F, 77.5);
    const auto mixed = imageOf<RGB, uint16_t>(words) * 3 - imageOf<RGB, float>(floats) * 2 - 40'000;
    const Mat expected = stored(words, CV_32F, 3) - floats * 2 - cv::Scalar::all(40'000);
    EXPECT_TRUE(agree(compute<uint16_t>(mixed), stored(expected, CV_16U)));
    EXPECT_TRUE(agree(compute<int16_t>(mixed), stored(expected, CV_16S)));
  }
}

TEST_F(Agreement, ThresholdAndSelect) {
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    Mat expected;
    cv::threshold(picture, expected, 100, 255, cv::THRESH_BINARY);
    Mat green;
    cv::extractChannel(picture, green, 1);
    expected.setTo(cv::Scalar(1, 2, 3), green >= 130);
    EXPECT_TRUE(
        agree(compute(select(channel<1>(in) >= 130, Colour<RGB>(1, 2, 3), threshold(in, 100))),
              expected));
  }
}

TEST_F(Agreement, ColourSpaces) {
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    EXPECT_TRUE(agree(compute(convert<Grey>(in)), converted(picture, cv::COLOR_RGB2GRAY), 1));
    EXPECT_TRUE(agree(compute(convert<RGBA>(imageOf<BGR>(picture))),
                      converted(picture, cv::COLOR_BGR2RGBA)));

    const Mat lumaAndChroma = converted(picture, cv::COLOR_RGB2YCrCb);
    EXPECT_TRUE(agree(compute(convert<YCrCb>(in)), lumaAndChroma, 1));
    EXPECT_TRUE(agree(compute(convert<RGB>(imageOf<YCrCb>(lumaAndChroma))),
                      converted(lumaAndChroma, cv::COLOR_YCrCb2RGB), 1));

    const Mat hsv = converted(picture, cv::COLOR_RGB2HSV);
    const Mat found = compute(convert<HSV>(in));
    Mat distance;
    cv::absdiff(found, hsv, distance);
    // A hue of 179 lies next to one of 0.
    distance = cv::min(distance, Mat(cv::Scalar(180, 255, 255) - distance));
    EXPECT_LE(cv::norm(distance, cv::NORM_INF), 1);
    EXPECT_LT(cv::norm(found.reshape(1, static_cast<int>(found.total())).col(0), cv::NORM_INF),
              180);
    EXPECT_TRUE(
        agree(compute(convert<RGB>(imageOf<HSV>(hsv))), converted(hsv, cv::COLOR_HSV2RGB), 1));
  }
}

TEST_F(Agreement, AFusedPipelineIsThatOfOpenCvInFloat) {
  for (const Mat& picture : pictures()) {
    const Mat floats = stored(picture, CV_32F, 1.0 / 255);
    Mat hsv = converted(floats, cv::COLOR_RGB2HSV);
    cv::multiply(hsv, cv::Scalar(0.5, 0.25, 1), hsv);
    const Mat faded = converted(hsv, cv::COLOR_HSV2RGB);
    const auto fade = convert<HSV>(imageOf<RGB, float>(floats)) * Colour<HSV, float>(0.5, 0.25, 1);
    EXPECT_TRUE(agree(compute<float>(convert<RGB>(fade)), faded, 1e-5));

    std::vector<Mat> planes;
    cv::split(converted(floats, cv::COLOR_RGB2YCrCb), planes);
    planes[0] = planes[0] * 2.5 - blurred(planes[0], 5) * 1.5;
    Mat sharp;
    cv::merge(planes, sharp);
    const auto colours = convert<YCrCb>(imageOf(picture));
    const auto luma = channel<0>(colours);
    EXPECT_TRUE(agree(
        compute(convert<RGB>(withChannel<0>(colours, luma + (luma - gaussian<5>(luma)) * 1.5))),
        stored(converted(sharp, cv::COLOR_YCrCb2RGB), CV_8U, 255), 1));
  }
}

TEST_F(Agreement, AllBorders) {
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    for (const auto& [mode, inOpenCv] : kBorders) {
      SCOPED_TRACE(inOpenCv);
      // OpenCV's filters do not know them all.
      Mat padded;
      cv::copyMakeBorder(picture, padded, 3, 3, 3, 3, inOpenCv, cv::Scalar::all(200));
      const cv::Rect inner(3, 3, picture.cols, picture.rows);
      EXPECT_TRUE(agree(compute(gaussian<7>(in, 0, {mode, 200})), blurred(padded, 7)(inner), 1));
      // Here a lane is a whole pixel.
      Mat mean;
      cv::blur(converted(padded, cv::COLOR_RGB2BGR), mean, {5, 3});
      EXPECT_TRUE(agree(compute(box<5, 3>(convert<BGR>(in), {mode, 200})), mean(inner), 1));
    }
  }
}

TEST_F(Agreement, Filters) {
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    const Mat grey = converted(picture, cv::COLOR_RGB2GRAY);
    const Image plane = imageOf<Grey>(grey);
    Mat expected;
    cv::Sobel(grey, expected, CV_16S, 1, 0);
    EXPECT_TRUE(agree(compute<int16_t>(sobelX(plane)), expected));
    cv::Sobel(grey, expected, CV_16S, 0, 1);
    EXPECT_TRUE(agree(compute<int16_t>(sobelY(plane)), expected));

    // The second is separable.
    float weights[2][3][5] = {{{0, 0.5, 0, 0, -0.25}, {0.1, 0, 1, 0, 0}, {0, 0, -0.5, 0.2, 0}},
                              {{0.1, 0.2, 0, -0.1, 0}, {0.3, 0.6, 0, -0.3, 0}, {0, 0, 0, 0, 0}}};
    for (auto& rows : weights) {
      cv::filter2D(picture, expected, -1, Mat(3, 5, CV_32F, &rows));
      EXPECT_TRUE(agree(compute(filter(in, rows)), expected, 1));
    }

    const auto brightest = [](const Window<3, 3>& around) {
      return std::max({around(-1, -1), around(0, 0), around(1, 0), around(0, 1)});
    };
    cv::dilate(picture, expected, cv::Mat_<uint8_t>({3, 3}, {1, 0, 0, 0, 1, 1, 0, 1, 0}), {-1, -1},
               1, cv::BORDER_REPLICATE);
    EXPECT_TRUE(agree(compute(stencil<3>(brightest, in, Border::Replicate)), expected));

    const Mat floats = stored(grey, CV_32F, 1.0 / 255);
    const Image reals = imageOf<Grey, float>(floats);
    EXPECT_TRUE(agree(compute<float>(gaussian<13>(gaussian<13>(reals), 2.5)),
                      blurred(blurred(floats, 13), 13, 2.5), 1e-5));
  }
}

TEST_F(Agreement, TheLongestAndThinnestWindows) {
  for (const Mat& picture : pictures()) {
    const Mat four = converted(picture, cv::COLOR_RGB2RGBA);
    const Image in = imageOf<RGBA>(four);
    Mat expected;
    cv::blur(four, expected, {31, 1});
    EXPECT_TRUE(agree(compute(box<31, 1>(in)), expected, 1));
    const Size wider{four.cols + 3, four.rows};
    cv::blur(resized(stored(four, CV_32F), wider), expected, {1, 31});
    EXPECT_TRUE(agree(compute(box<1, 31>(resize(in, wider))), stored(expected, CV_8U), 1));
  }
}

TEST_F(Agreement, Resizing) {
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    const auto [width, height] = in.size();
    for (const Size size : {Size{width * 3 / 4 + 1, height * 3 / 4 + 1},
                            Size{width + 6, height + 1}, Size{width / 5 + 1, 1}}) {
      EXPECT_TRUE(agree(compute(resize(in, size)), resized(picture, size), 1));
    }
    const Size wider{3 * width, height};
    EXPECT_TRUE(agree(compute(resize<Sampling::Nearest>(in, wider)),
                      resized(picture, wider, cv::INTER_NEAREST)));

    const Size half{width / 2 + 1, height / 2 + 1};
    EXPECT_TRUE(agree(compute(gaussian<3>(resize(gaussian<7>(in), half))),
                      stored(blurred(resized(blurred(stored(picture, CV_32F), 7), half), 3), CV_8U),
                      1));
  }
}

TEST_F(Agreement, Warps) {
  // OpenCV takes positions in steps of 1/32, which these weights keep to.
  Homography shear{{{0.75, 0.28125, -6.5}, {-0.125, 1.5, -3.25}, {0, 0, 1}}};
  Homography tilt{{{1.1, 0.1, -2}, {0.05, 0.9, 1}, {0.001, 0.002, 1}}};
  // A 64th of a pixel in each direction, between black and white.
  constexpr double kSteps = 8;
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    const Size size{std::min(picture.cols, 400) + 9, picture.rows + 2};
    const auto warped = [&](Homography& map, int border) {
      Mat result;
      cv::warpPerspective(picture, result, Mat(3, 3, CV_32F, &map.matrix),
                          {size.width, size.height}, cv::INTER_LINEAR + cv::WARP_INVERSE_MAP,
                          border, cv::Scalar::all(50));
      return result;
    };
    for (const auto& [mode, inOpenCv] : kBorders)
      EXPECT_TRUE(agree(compute(warp(in, size, shear, {mode, 50})), warped(shear, inOpenCv), 1))
          << inOpenCv;
    EXPECT_TRUE(agree(compute(warp(in, size, tilt, {Border::Constant, 50})),
                      warped(tilt, cv::BORDER_CONSTANT), kSteps));

    const cv::Point2f centre = cv::Point2f(cv::Point(picture.cols - 1, picture.rows - 1)) / 2;
    Mat turned;
    cv::warpAffine(picture, turned, cv::getRotationMatrix2D(centre, 30, 1), picture.size());
    EXPECT_TRUE(agree(compute(rotate(in, 30)), turned, kSteps));
  }
}

TEST_F(Agreement, StatisticsAndHistograms) {
  for (const Mat& picture : pictures()) {
    const Image in = imageOf(picture);
    Mat slopes;
    cv::Sobel(picture, slopes, CV_32F, 1, 0);
    const auto totals = statistics(sobelX(in));
    const auto counts = histogram(in);
    const auto someCounts = histogram(in, {.count = 5, .low = 60, .high = 140});
    for (int channel = 0; channel < 3; ++channel) {
      Mat plane;
      cv::extractChannel(slopes, plane, channel);
      double least = 0;
      double most = 0;
      cv::minMaxLoc(plane, &least, &most);
      EXPECT_EQ(totals[channel].min, least);
      EXPECT_EQ(totals[channel].max, most);
      EXPECT_EQ(totals[channel].sum, cv::sum(plane)[0]);
      EXPECT_NEAR(totals[channel].mean, cv::mean(plane)[0], 1e-9);

      const auto counted = [&](int bins, float low, float high) {
        Mat found;
        cv::calcHist(std::vector{picture}, {channel}, Mat(), found, {bins}, {low, high});
        return std::vector<uint32_t>(found.begin<float>(), found.end<float>());
      };
      EXPECT_EQ(counts[channel], counted(256, 0, 256));
      EXPECT_EQ(someCounts[channel], counted(5, 60, 140));
    }
  }
}

}  // namespace
}  // namespace twofold::image::test
