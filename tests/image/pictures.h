// Real photographs, and the way between OpenCV's matrices and Twofold's images.
#pragma once

#include <filesystem>

#include <opencv2/imgproc.hpp>
#include <twofold/image.h>

#include "offload/on_agent.h"

namespace twofold::image::test {

using offload::Agent;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// From Debian's python3-imageio and python-matplotlib-data, or the folder TWOFOLD_PHOTOGRAPHS.
inline std::vector<std::filesystem::path> photographPaths() {
  std::vector<std::filesystem::path> paths{
      "/usr/lib/python3/dist-packages/imageio/resources/images/chelsea.png",
      "/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg"};
  if (const auto folder = environmentValue("TWOFOLD_PHOTOGRAPHS")) {
    for (std::filesystem::path& path : paths) path = *folder / path.filename();
  }
  return paths;
}

template <class Space, class T>
cv::Mat toMat(const View<Space, T>& view) {
  cv::Mat mat(view.size().height, view.size().width,
              CV_MAKETYPE(cv::DataType<T>::depth, Space::kChannels));
  view.download(mat.ptr<T>());
  return mat;
}

inline const std::vector<cv::Mat>& photographs() {
  static const std::vector<cv::Mat> all = [] {
    std::vector<cv::Mat> mats;
    for (const auto& path : photographPaths())
      mats.push_back(toMat(readImage<RGB>(Context(Agent::cpu()), path)));
    return mats;
  }();
  return all;
}

/// A part of a photograph, which is mirrored where it is too small.
inline cv::Mat cutOut(Size size, int left = 120) {
  cv::Mat mat;
  const cv::Mat source = photographs().front()(cv::Rect(left, 90, 300, 100)).clone();
  cv::copyMakeBorder(source, mat, 0, size.height, 0, size.width, cv::BORDER_REFLECT);
  return mat(cv::Rect(0, 0, size.width, size.height)).clone();
}

inline testing::AssertionResult agree(const cv::Mat& found, const cv::Mat& expected,
                                      double tolerance = 0) {
  if (found.size() != expected.size() || found.type() != expected.type())
    return testing::AssertionFailure() << "the sizes or the types differ";
  if (!cv::checkRange(found)) return testing::AssertionFailure() << "a value is not finite";
  const double distance = cv::norm(found, expected, cv::NORM_INF);
  if (distance <= tolerance) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "they are up to " << distance << " apart at " << found.cols << " x " << found.rows;
}

class InContext : public offload::test::OnAgent {
 protected:
  void SetUp() override {
    OnAgent::SetUp();
    context = Context(agent);
  }

  template <class Space = RGB, class T = uint8_t>
  Image<Space, T> imageOf(const cv::Mat& mat) const {
    Image<Space, T> image(context, {mat.cols, mat.rows});
    image.upload(mat.ptr<T>(), static_cast<int64_t>(mat.step[0]));
    return image;
  }

  template <class T = uint8_t, Expression E>
  cv::Mat compute(const E& expression) const {
    Image<typename E::Space, T> result(context, expression.size());
    result = expression;
    return toMat(result);
  }

  Context context{Agent::cpu()};
};

}  // namespace twofold::image::test
