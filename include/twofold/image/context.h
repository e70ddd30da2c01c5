// Where images live and pipelines run, and all of their handling that needs no template.
#pragma once

#include <map>
#include <mutex>

#include <twofold/offload/queue.h>

namespace twofold::image {

inline constexpr int kMaxSide = 65'500;

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

namespace detail {
class Evaluation;
struct ContextState;
}  // namespace detail

/// A queue, and the temporary images of its pipelines. Copies refer to the same.
class TWOFOLD_API Context {
 public:
  explicit Context(offload::Agent agent = offload::Agent::preferred(), Scheme scheme = Scheme::None)
      : Context(agent, Options{.scheme = scheme}) {}
  Context(offload::Agent agent, const Options& options);
  // Without moves, so that none is ever empty.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;

  offload::Queue& queue() const;
  bool operator==(const Context&) const = default;

 private:
  friend class detail::Evaluation;

  std::shared_ptr<detail::ContextState> state_;
};

namespace detail {

/// An image without its type.
struct TWOFOLD_API Surface {
  /// Of zeros.
  static Surface allocate(const Context& context, Size size, size_t pixelBytes);
  /// A stride of 0 stands for rows without padding.
  static Surface wrap(const Context& context, const void* data, Size size, size_t pixelBytes,
                      int64_t stride, size_t alignment);

  Surface region(int x, int y, Size part) const;
  /// Waits for the copy, and for all that came before.
  void copyFrom(const Surface& source) const;
  size_t rowBytes() const { return size.width * pixelBytes; }
  /// From the first pixel to the end of the last.
  size_t spanBytes() const { return (size.height - 1) * stride + rowBytes(); }

  Context context;
  /// Null if the program owns the pixels.
  std::shared_ptr<void> owner;
  std::byte* data;
  Size size;
  size_t pixelBytes;
  int64_t stride;
};

/// Throws UsageError with the text unless the condition holds.
TWOFOLD_API void require(bool condition, const char* text);
TWOFOLD_API void requireValid(Size size);
/// An empty size is that of a constant, which fits any. Throws UsageError if they differ.
TWOFOLD_API Size commonSize(Size left, Size right);

/// The launches for one assignment or reduction.
class TWOFOLD_API Evaluation {
 public:
  /// A reduction has no output.
  Evaluation(const Context& context, const Surface* output, offload::KernelName name);
  ~Evaluation();

  offload::Queue& queue() const { return context_.queue(); }
  offload::KernelName name() const { return name_; }

  /// The input, or a copy of it if the output would overwrite it before it is read.
  Surface read(const Surface& input, bool onlyAtSamePlace);
  /// Its contents are undefined, and it lasts until the next evaluation.
  Surface temporary(Size size, size_t pixelBytes);
  /// Calls `compute` with a temporary, unless it has done so for this key already.
  Surface once(const void* key, Size size, size_t pixelBytes,
               const std::function<void(const Surface&)>& compute);
  /// Waits if the program's own memory took part, since it may use or free that next.
  void end();

 private:
  std::byte* scratch(size_t bytes);

  Context context_;
  std::unique_lock<std::mutex> lock_;
  const Surface* output_;
  offload::KernelName name_;
  std::map<const void*, Surface> computed_;
  size_t scratchInUse_ = 0;
  bool usesProgramsMemory_;
};

}  // namespace detail
}  // namespace twofold::image
