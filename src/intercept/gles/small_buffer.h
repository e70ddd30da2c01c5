// Stands in for a surface as the target of one context's drawing.
//
// Only the draw binding is redirected. The read binding stays with the surface, which present()
// brings up to date.
#pragma once

#include <array>
#include <atomic>

#include "intercept/gles/real.h"

namespace twofold::gles {

/// x, y, width and height.
using Box = std::array<GLint, 4>;

/// Its context and surface must be current. It leaves the program's state as it found it.
class SmallBuffer {
 public:
  SmallBuffer(EGLDisplay display, EGLSurface surface) : display_(display), surface_(surface) {}

  bool isActive() const { return isActive_; }
  /// Whether the program believes that it draws to the surface.
  bool isTarget() const { return isActive_ && programsTarget_ == 0; }

  /// Follows the wanted scale and the surface's size, starting from what the surface shows.
  void refit();
  /// Scales the picture up into the surface.
  void present();
  /// From now on the program draws to the surface itself. Says why, once.
  void giveUp(const char* reason);
  /// The same at the next refit(). For any thread.
  void giveUpSoon(const char* reason) { obstacle_ = reason; }

  /// Between these two, the context is as the program set it.
  void suspend();
  void resume();
  /// After suspend(). It needs only the context.
  void deleteObjects();

  // While it is active, these replace the driver's.
  void bindTarget(GLuint framebuffer);
  void setViewport(const Box& box);
  void setScissor(const Box& box);
  GLuint programsTarget() const { return programsTarget_; }
  const Box& viewport() const { return viewport_; }
  const Box& scissor() const { return scissor_; }

 private:
  struct Size {
    GLint width = 0;
    GLint height = 0;
    bool operator==(const Size&) const = default;
  };

  EGLint ofSurface(EGLint attribute) const;
  EGLint ofConfiguration(EGLint attribute) const;
  const char* findObstacle() const;
  bool createObjects();
  void copy(GLuint from, Size fromSize, GLuint to, Size toSize) const;
  Box inTarget(const Box& box) const;

  EGLDisplay display_;
  EGLSurface surface_;
  std::atomic<const char*> obstacle_ = nullptr;
  bool hasGivenUp_ = false;
  bool isActive_ = false;
  Size full_;
  Size small_;
  GLuint framebuffer_ = 0;
  /// Colour; depth and stencil.
  std::array<GLuint, 2> renderbuffers_{};
  GLuint programsTarget_ = 0;
  Box viewport_{};
  Box scissor_{};
};

}  // namespace twofold::gles
