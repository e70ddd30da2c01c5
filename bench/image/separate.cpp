#include <twofold/image.h>

#include "bench/image/pipelines.h"

namespace twofold::bench {
using namespace image;
namespace {

/// A view keeps the pixels alive, and unlike an image it can be captured by a std::function.
template <class Space, class T = uint8_t>
View<Space, T> imageLike(const View<RGB>& model) {
  return Image<Space, T>(*model.context(), model.size());
}

template <class Space>
auto sharpening(const View<RGB>& model) {
  return
      [blurred = imageLike<Space>(model), detail = imageLike<Space, int16_t>(model),
       scaled = imageLike<Space, int16_t>(model)](const View<Space>& in, View<Space>& out) mutable {
        blurred = gaussian<5>(in);
        detail = in - blurred;
        scaled = detail * kSharpening;
        out = in + scaled;
      };
}

}  // namespace

std::function<void()> prepareSeparate(Pipeline pipeline, const Images<uint8_t>& images) {
  const View<RGB>& in = images.first;
  View<RGB> out = images.output;
  switch (pipeline) {
    case Pipeline::Brighten:
      return [=, scaled = imageLike<RGB>(in)]() mutable {
        scaled = in * kBrightening;
        out = min(scaled, 255);
      };
    case Pipeline::Desaturate:
      return [=, colours = imageLike<HSV>(in), masked = imageLike<HSV>(in)]() mutable {
        colours = convert<HSV>(in);
        masked = colours * Colour<HSV>(1, 0, 1);
        out = convert<RGB>(masked);
      };
    case Pipeline::UnsharpRgb:
      return [=, sharpen = sharpening<RGB>(in)]() mutable { sharpen(in, out); };
    case Pipeline::UnsharpYCrCb:
      return [=, sharpen = sharpening<Grey>(in), colours = imageLike<YCrCb>(in),
              luma = imageLike<Grey>(in), sharp = imageLike<Grey>(in),
              merged = imageLike<YCrCb>(in)]() mutable {
        colours = convert<YCrCb>(in);
        luma = channel<0>(colours);
        sharpen(luma, sharp);
        merged = withChannel<0>(colours, sharp);
        out = convert<RGB>(merged);
      };
    default: return nullptr;
  }
}

}  // namespace twofold::bench
