// The cases of the suite image in Halide, with Twofold's arithmetic. They are scheduled by hand, in
// parallel strips with sliding windows, and compiled for this CPU before they are timed.
#if __has_include(<Halide.h>)
#include <Halide.h>

#include "bench/image/job.h"

namespace twofold::bench {
namespace {

using namespace Halide;

constexpr int kVector = 32;
constexpr int kStripRows = 32;

class Builder {
 public:
  explicit Builder(const Job& job)
      : job_(job),
        type_(job.isFloat ? Float(32) : UInt(8)),
        // What treats all channels alike is fastest on rows of single channels.
        isFlat_(job.pipeline != Pipeline::FillColour && job.pipeline != Pipeline::Desaturate &&
                job.pipeline != Pipeline::Downsample && job.pipeline != Pipeline::UnsharpYCrCb),
        in_(bufferOf(job.first)),
        other_(bufferOf(job.second)),
        out_(bufferOf(job.output)) {}

  std::function<void()> build() {
    Expr value = define();
    if (value.type() != type_) value = cast<uint8_t>(clamp(value, 0.0F, 255.0F) + 0.5F);
    result_(x_, y_, c_) = value;
    result_.output_buffer().dim(0).set_stride(isFlat_ ? 1 : 3).dim(2).set_stride(1);
    result_.bound(c_, 0, isFlat_ ? 1 : 3).reorder(c_, x_, y_).unroll(c_).vectorize(x_, kVector);
    result_.split(y_, strip_, y_, kStripRows).parallel(strip_);
    result_.compile_jit();
    return [result = result_, out = out_]() mutable { result.realize(out); };
  }

 private:
  Buffer<> bufferOf(const Plane& plane) const {
    const std::array<halide_dimension_t, 3> shape{
        {{0, plane.width * (isFlat_ ? 3 : 1), isFlat_ ? 1 : 3},
         {0, plane.height, static_cast<int>(plane.stride / type_.bytes())},
         {0, isFlat_ ? 1 : 3, 1}}};
    return Buffer<>(type_, plane.data, 3, shape.data());
  }

  Expr real(const Expr& x, const Expr& y, const Expr& c) { return cast<float>(in_(x, y, c)); }
  Expr byChannel(const Expr& red, const Expr& green, const Expr& blue) {
    return mux(c_, {red, green, blue});
  }
  static Expr mirrored(const Expr& position, int extent) {
    return clamp(select(position < 0, -position, position >= extent, 2 * extent - 2 - position,
                        likely(position)),
                 0, extent - 1);
  }

  /// `source(x, y)` is asked only for places within the image.
  Expr blur(const std::function<Expr(Expr, Expr)>& source, const std::vector<float>& weights) {
    const int step = isFlat_ ? 3 : 1;
    const int width = job_.first.width;
    const int radius = static_cast<int>(weights.size() / 2);
    const Expr folded = mirrored(x_ / step, width) * step + x_ % step;
    const Expr x =
        clamp(select(x_ < 0 || x_ >= width * step, folded, likely(x_)), 0, width * step - 1);
    Func padded;
    Func across;
    padded(x_, y_) = source(x, mirrored(y_, job_.first.height));
    const auto weighted = [&](const std::function<Expr(int)>& tap) {
      Expr sum = weights[0] * tap(-radius);
      for (int i = 1; i <= 2 * radius; ++i) sum += weights[i] * tap(i - radius);
      return sum;
    };
    across(x_, y_) = weighted([&](int i) -> Expr { return padded(x_ + i * step, y_); });
    across.store_at(result_, strip_).compute_at(result_, y_).vectorize(x_, kVector);
    padded.compute_at(across, y_).vectorize(x_, kVector);
    return weighted([&](int i) -> Expr { return across(x_, y_ + i); });
  }

  Expr blurInput(const std::vector<float>& weights) {
    return blur([&](const Expr& x, const Expr& y) { return real(x, y, 0); }, weights);
  }
  Expr box(int side) { return blurInput(std::vector(side, 1 / static_cast<float>(side))); }

  Expr desaturate() {
    const Expr red = real(x_, y_, 0);
    const Expr green = real(x_, y_, 1);
    const Expr blue = real(x_, y_, 2);
    const Expr value = max(red, green, blue);
    const Expr range = value - min(red, green, blue);
    const Expr sixths = select(value == red, green - blue, value == green, 2 * range + blue - red,
                               4 * range + red - green);
    // As in Twofold, the mask is known only at run time.
    const std::array mask{Param<float>("hue", 1), Param<float>("saturation", 0),
                          Param<float>("value", 1)};
    Expr turns = sixths / (range + 1e-18F) * (1.0F / 6) * mask[0] - 0.5F;
    turns -= round(turns);
    const Expr top = value * mask[2];
    const Expr chroma = top * (range / (value + 1e-18F) * mask[1]);
    const Expr share =
        byChannel(2 - 6 * abs(turns), abs(6 * turns + 1) - 1, abs(6 * turns - 1) - 1);
    return top - chroma * clamp(share, 0.0F, 1.0F);
  }

  Expr downsample() {
    const auto placeOf = [](const Var& position, int from, int to) {
      return (position + 0.5F) * (static_cast<float>(from) / static_cast<float>(to)) - 0.5F;
    };
    const Expr x = placeOf(x_, job_.first.width, job_.output.width);
    const Expr y = placeOf(y_, job_.first.height, job_.output.height);
    const Expr left = clamp(cast<int>(x), 0, job_.first.width - 2);
    const Expr top = clamp(cast<int>(y), 0, job_.first.height - 2);
    Func down;
    down(x_, y_, c_) = lerp(real(x_, top, c_), real(x_, top + 1, c_), y - top);
    down.compute_at(result_, y_).reorder(c_, x_, y_).unroll(c_).vectorize(x_, kVector);
    return lerp(down(left, y_, c_), down(left + 1, y_, c_), x - left);
  }

  Expr sharpenLuma(const std::vector<float>& weights) {
    const auto lumaAt = [&](const Expr& x, const Expr& y) {
      return 0.299F * real(x, y, 0) + 0.587F * real(x, y, 1) + 0.114F * real(x, y, 2);
    };
    const Expr luma = lumaAt(x_, y_);
    const Expr red = (real(x_, y_, 0) - luma) * 0.713F;
    const Expr blue = (real(x_, y_, 2) - luma) * 0.564F;
    return luma + (luma - blur(lumaAt, weights)) * kSharpening +
           byChannel(1.403F * red, -0.714F * red - 0.344F * blue, 1.773F * blue);
  }

  Expr define() {
    using enum Pipeline;
    const std::vector gaussian{0.0625F, 0.25F, 0.375F, 0.25F, 0.0625F};
    Expr first = in_(x_, y_, c_);
    const Expr second = other_(x_, y_, c_);
    const Expr wide = cast(job_.isFloat ? type_ : UInt(16), first);
    switch (job_.pipeline) {
      case FillNumber: return cast<uint8_t>(128);
      case FillColour: return cast<uint8_t>(byChannel(128, 255, 0));
      case Copy: return first;
      case Add: return job_.isFloat ? first + second : saturating_cast(type_, wide + second);
      case Multiply: return job_.isFloat ? first * second : saturating_cast(type_, wide * second);
      case Divide:
        return job_.isFloat ? first / second : select(second == 0, 0, cast<float>(first) / second);
      case And: return first & second;
      case AbsDiff: return absd(first, second);
      case Min: return min(first, second);
      case Max: return max(first, second);
      case Brighten: return first * kBrightening;
      case Desaturate: return desaturate();
      case Downsample: return downsample();
      case Box3: return box(3);
      case Box5: return box(5);
      case Box9: return box(9);
      case Gaussian5: return blurInput(gaussian);
      case UnsharpRgb: return first + (first - blurInput(gaussian)) * kSharpening;
      case UnsharpYCrCb: return sharpenLuma(gaussian);
    }
    throw twofold::Error("Halide has no such case");
  }

  Job job_;
  Type type_;
  bool isFlat_;
  Buffer<> in_, other_, out_;
  Var x_, y_, c_, strip_;
  Func result_;
};

}  // namespace
}  // namespace twofold::bench

void twofoldPrepare(const twofold::bench::Job& job, std::function<void()>& run) try {
  setenv("HL_NUM_THREADS", std::to_string(job.threads).c_str(), 1);
  run = twofold::bench::Builder(job).build();
} catch (const Halide::Error& error) {
  throw twofold::Error(error.what());
}
#endif
