#include <twofold/image.h>

#include "bench/image/pipelines.h"

namespace twofold::bench {
using namespace image;
using enum Pipeline;
namespace {

template <class T>
void runPrimitive(Pipeline pipeline, Images<T>& images) {
  auto& [in, other, out] = images;
  switch (pipeline) {
    case Add: out = in + other; break;
    case Multiply: out = in * other; break;
    case Divide: out = in / other; break;
    case AbsDiff: out = absDiff(in, other); break;
    case Min: out = min(in, other); break;
    case Max: out = max(in, other); break;
    default: throw Error("the case is not a primitive");
  }
}

}  // namespace

void runFused(Pipeline pipeline, Images<float> images) { runPrimitive(pipeline, images); }

void runFused(Pipeline pipeline, Images<uint8_t> images) {
  auto& [in, other, out] = images;
  switch (pipeline) {
    case FillNumber: out = 128; break;
    case FillColour: out = Colour<RGB>(128, 256, 0); break;
    case Copy: out = in; break;
    case And: out = in & other; break;
    case Brighten: out = min(in * kBrightening, 255); break;
    case Desaturate: out = convert<RGB>(convert<HSV>(in) * Colour<HSV>(1, 0, 1)); break;
    case Downsample: out = resize(in, out.size()); break;
    case Box3: out = box<3>(in); break;
    case Box5: out = box<5>(in); break;
    case Box9: out = box<9>(in); break;
    case Gaussian5: out = gaussian<5>(in); break;
    case UnsharpRgb: out = in + (in - gaussian<5>(in)) * kSharpening; break;
    case UnsharpYCrCb: {
      const auto colours = convert<YCrCb>(in);
      const auto luma = channel<0>(colours);
      out = convert<RGB>(withChannel<0>(colours, luma + (luma - gaussian<5>(luma)) * kSharpening));
      break;
    }
    default: runPrimitive(pipeline, images);
  }
}

}  // namespace twofold::bench
