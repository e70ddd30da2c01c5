// The cases of the suite image in the fewest calls of OpenCV. Temporaries are allocated once.
#if __has_include(<opencv2/imgproc.hpp>)
#include <opencv2/imgproc.hpp>

#include "bench/image/job.h"

using twofold::bench::Job;

void twofoldPrepare(const Job& job, std::function<void()>& run) {
  using namespace twofold::bench;
  using enum Pipeline;
  cv::setNumThreads(job.threads);
  const auto matOf = [&](const Plane& plane) {
    return cv::Mat(plane.height, plane.width, job.isFloat ? CV_32FC3 : CV_8UC3, plane.data,
                   plane.stride);
  };
  run = [pipeline = job.pipeline, in = matOf(job.first), other = matOf(job.second),
         out = matOf(job.output), converted = cv::Mat(), blurred = cv::Mat(), luma = cv::Mat(),
         zeros = cv::Mat(cv::Mat::zeros(job.first.height, job.first.width, CV_8U))]() mutable {
    const auto sharpen = [&](const cv::Mat& from, cv::Mat& to) {
      cv::GaussianBlur(from, blurred, {5, 5}, 0);
      cv::addWeighted(from, 1 + kSharpening, blurred, -kSharpening, 0, to);
    };
    switch (pipeline) {
      case FillNumber: out = cv::Scalar::all(128); break;
      case FillColour: out = cv::Scalar(128, 255, 0); break;
      case Copy: in.copyTo(out); break;
      case Add: cv::add(in, other, out); break;
      case Multiply: cv::multiply(in, other, out); break;
      case Divide: cv::divide(in, other, out); break;
      case And: cv::bitwise_and(in, other, out); break;
      case AbsDiff: cv::absdiff(in, other, out); break;
      case Min: cv::min(in, other, out); break;
      case Max: cv::max(in, other, out); break;
      case Brighten: in.convertTo(out, -1, kBrightening); break;
      case Desaturate:
        cv::cvtColor(in, converted, cv::COLOR_RGB2HSV);
        // Faster than cv::multiply by a scalar.
        cv::insertChannel(zeros, converted, 1);
        cv::cvtColor(converted, out, cv::COLOR_HSV2RGB);
        break;
      case Downsample: cv::resize(in, out, out.size()); break;
      case Box3: cv::blur(in, out, {3, 3}); break;
      case Box5: cv::blur(in, out, {5, 5}); break;
      case Box9: cv::blur(in, out, {9, 9}); break;
      case Gaussian5: cv::GaussianBlur(in, out, {5, 5}, 0); break;
      case UnsharpRgb: sharpen(in, out); break;
      case UnsharpYCrCb:
        cv::cvtColor(in, converted, cv::COLOR_RGB2YCrCb);
        cv::extractChannel(converted, luma, 0);
        sharpen(luma, luma);
        cv::insertChannel(luma, converted, 0);
        cv::cvtColor(converted, out, cv::COLOR_YCrCb2RGB);
        break;
    }
  };
}
#endif
