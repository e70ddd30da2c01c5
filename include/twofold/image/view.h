// Images, and views of pixels that lie elsewhere.
#pragma once

#include <vector>

#include <twofold/image/expression.h>

namespace twofold::image {

/// Refers to pixels. A copy refers to the same ones, but `=` writes them. T may be const.
template <class OfSpace, class T = uint8_t>
class View {
 public:
  using Node = View;
  using Space = OfSpace;
  using Storage = std::remove_const_t<T>;
  static_assert(Storable<Storage>, "channels are uint8_t, uint16_t, int16_t or float");
  static constexpr detail::Traits kTraits{.isExact = true};

  /// Of the program's memory, which the context's agent must be able to reach. The stride is in
  /// bytes; 0 stands for rows without padding.
  View(const Context& context, T* data, Size size, int64_t stride = 0)
      : surface_(detail::Surface::wrap(context, data, size, kPixelBytes, stride, alignof(T))) {}
  View(const View&) = default;

  /// Rounds to the nearest, ties to even, and saturates. It waits for the kernel only if the
  /// program's own memory takes part. Throws UsageError if sizes or contexts differ.
  template <Operand E>
  void assign(const E& operand, offload::KernelName name = std::source_location::current()) const {
    static_assert(!std::is_const_v<T>, "a view of const pixels cannot be assigned to");
    const auto node = inSpace(detail::toNode(operand));
    detail::commonSize(size(), node.size());
    detail::Evaluation evaluation(surface_.context, &surface_, name);
    detail::launchAssignment<Storage>(evaluation, node.lower(evaluation, true), surface_);
    evaluation.end();
  }
  /// Records and planted faults call its kernels `image`.
  template <Operand E>
  View& operator=(const E& operand) {
    assign(operand, "image");
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it then writes what it reads
  View& operator=(const View& other) {
    assign(other, "image");
    return *this;
  }

  /// Exchanges what the two refer to, and writes no pixel.
  void swap(View& other) noexcept { std::swap(surface_, other.surface_); }

  Size size() const { return surface_.size; }
  int64_t stride() const { return surface_.stride; }
  /// For kernels of the context's queue. That of an Image on the GPU is not for the host.
  T* data() const { return reinterpret_cast<T*>(surface_.data); }
  /// Filters take its edges for those of the picture. Throws UsageError unless it lies within.
  View region(int x, int y, Size part) const { return View(surface_.region(x, y, part)); }

  // These copy from and to any memory of the host, and wait. The stride is as above.
  void upload(const Storage* from, int64_t stride = 0) const {
    static_assert(!std::is_const_v<T>, "a view of const pixels cannot be written");
    surface_.copyFrom(onHost(from, stride));
  }
  void download(Storage* to, int64_t stride = 0) const { onHost(to, stride).copyFrom(surface_); }
  std::vector<Storage> download() const {
    std::vector<Storage> channels(surface_.rowBytes() / sizeof(T) * size().height);
    download(channels.data());
    return channels;
  }

  // As a node.
  const Context* context() const { return &surface_.context; }
  auto lower(detail::Evaluation& evaluation, bool atSamePlace) const {
    return detail::Pixels<Space, Storage>(evaluation.read(surface_, atSamePlace));
  }

 protected:
  static constexpr size_t kPixelBytes = sizeof(T) * Space::kChannels;

  explicit View(detail::Surface surface) : surface_(std::move(surface)) {}

 private:
  template <class Source>
  static auto inSpace(const Source& source) {
    detail::requireSpace<Space, typename Source::Space>();
    if constexpr (std::is_void_v<typename Source::Storage>) {
      return detail::Constant<Space, Storage, Space::kChannels>{
          detail::valuesOf<Space::kChannels>([&](int channel) {
            return static_cast<float>(detail::toStorage<Storage>(source.value[channel]));
          })};
    } else {
      return source;
    }
  }

  detail::Surface onHost(const Storage* data, int64_t stride) const {
    return detail::Surface::wrap(surface_.context, data, size(), kPixelBytes, stride, alignof(T));
  }

  detail::Surface surface_;
};

/// Pixels in the memory of the context's agent, at first zeros. They last as long as the image, a
/// view of it or an expression with it. Throws UsageError unless each side is 1 to kMaxSide.
template <class Space, class T = uint8_t>
class Image : public View<Space, T> {
  using Base = View<Space, T>;

 public:
  Image(const Context& context, Size size)
      : Base(detail::Surface::allocate(context, size, Base::kPixelBytes)) {}
  // NOLINTNEXTLINE(performance-move-constructor-init): a view is only ever copied
  Image(Image&& other) noexcept : Base(other) {}

  using Base::operator=;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Image& operator=(const Image& other) {
    Base::operator=(other);
    return *this;
  }
  /// Takes the other's pixels in place of its own.
  Image& operator=(Image&& other) noexcept {
    this->swap(other);
    return *this;
  }
};

template <class Space, class T>
void swap(View<Space, T>& one, View<Space, T>& other) noexcept {
  one.swap(other);
}

/// A view of a cv::Mat, which must outlive it. Throws UsageError if it has another type.
template <class Space, class T = uint8_t, class Mat>
View<Space, T> wrap(const Context& context, const Mat& mat) {
  using Storage = std::remove_const_t<T>;
  // CV_8U, CV_16U, CV_16S and CV_32F.
  constexpr int kDepth = std::same_as<Storage, uint8_t>    ? 0
                         : std::same_as<Storage, uint16_t> ? 2
                         : std::same_as<Storage, int16_t>  ? 3
                                                           : 5;
  detail::requireValid({mat.cols, mat.rows});
  detail::require(mat.channels() == Space::kChannels,
                  "the matrix has another number of channels than the colour space");
  detail::require(mat.depth() == kDepth, "the matrix has another depth than the view's storage");
  return {context,
          reinterpret_cast<T*>(mat.data),
          {mat.cols, mat.rows},
          static_cast<int64_t>(mat.step[0])};
}

}  // namespace twofold::image

// The general std::swap would assign, and so lose the pixels of its first argument.
namespace std {
using twofold::image::swap;  // NOLINT(bugprone-std-namespace-modification)
}
