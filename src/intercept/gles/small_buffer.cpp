#include "intercept/gles/small_buffer.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string_view>
#include <tuple>

#include "intercept/gles/scale.h"

namespace twofold::gles {
namespace {

GLuint binding(GLenum name) {
  GLint object = 0;
  REAL(glGetIntegerv)(name, &object);
  return object;
}

GLint rounded(double value) {
  constexpr double kFarthest = 1 << 29;
  return static_cast<GLint>(std::lround(std::clamp(value, -kFarthest, kFarthest)));
}

}  // namespace

EGLint SmallBuffer::ofSurface(EGLint attribute) const {
  EGLint value = 0;
  REAL(eglQuerySurface)(display_, surface_, attribute, &value);
  return value;
}

EGLint SmallBuffer::ofConfiguration(EGLint attribute) const {
  const std::array wanted{EGL_CONFIG_ID, ofSurface(EGL_CONFIG_ID), EGL_NONE};
  EGLConfig configuration = nullptr;
  EGLint value = 0;
  REAL(eglChooseConfig)(display_, wanted.data(), &configuration, 1, &value);
  REAL(eglGetConfigAttrib)(display_, configuration, attribute, &value);
  return value;
}

const char* SmallBuffer::findObstacle() const {
  const auto* version = reinterpret_cast<const char*>(REAL(glGetString)(GL_VERSION));
  if (!version || !std::string_view(version).starts_with("OpenGL ES 3"))
    return "the context is not one of OpenGL ES 3";
  if (ofConfiguration(EGL_SAMPLE_BUFFERS) != 0) return "the surface is multisampled";
  if (ofConfiguration(EGL_RED_SIZE) > 8) return "the surface has over 8 bits a colour";
  if (ofSurface(EGL_RENDER_BUFFER) == EGL_SINGLE_BUFFER) return "the surface has no back buffer";
  return nullptr;
}

void SmallBuffer::refit() {
  if (hasGivenUp_) return;
  const double scale = wantedScale();
  if (scale == 1) {
    suspend();
    deleteObjects();
    return;
  }
  const Size full{ofSurface(EGL_WIDTH), ofSurface(EGL_HEIGHT)};
  const Size small{std::max(1, rounded(full.width * scale)),
                   std::max(1, rounded(full.height * scale))};
  const char* obstacle = obstacle_;
  if (!obstacle && isActive_ && full == full_ && small == small_) return;
  if (!obstacle) obstacle = findObstacle();
  if (!obstacle) {
    suspend();
    deleteObjects();
    full_ = full;
    small_ = small;
    if (!createObjects()) obstacle = "the driver cannot draw to a smaller buffer";
  }
  if (obstacle) {
    giveUp(obstacle);
    return;
  }
  // A program may redraw only what has changed.
  copy(0, full_, framebuffer_, small_);
  resume();
}

bool SmallBuffer::createObjects() {
  const GLuint programsRenderbuffer = binding(GL_RENDERBUFFER_BINDING);
  const GLuint programsFramebuffer = binding(GL_DRAW_FRAMEBUFFER_BINDING);
  REAL(glGenFramebuffers)(1, &framebuffer_);
  REAL(glGenRenderbuffers)(2, renderbuffers_.data());
  REAL(glBindFramebuffer)(GL_DRAW_FRAMEBUFFER, framebuffer_);
  const auto attach = [&](GLuint renderbuffer, GLenum attachment, GLenum format) {
    REAL(glBindRenderbuffer)(GL_RENDERBUFFER, renderbuffer);
    REAL(glRenderbufferStorage)(GL_RENDERBUFFER, format, small_.width, small_.height);
    REAL(glFramebufferRenderbuffer)(GL_DRAW_FRAMEBUFFER, attachment, GL_RENDERBUFFER, renderbuffer);
  };
  GLenum colour = ofConfiguration(EGL_ALPHA_SIZE) > 0 ? GL_RGBA8 : GL_RGB8;
  if (ofSurface(EGL_GL_COLORSPACE) == EGL_GL_COLORSPACE_SRGB) colour = GL_SRGB8_ALPHA8;
  attach(renderbuffers_[0], GL_COLOR_ATTACHMENT0, colour);
  // A test passes always if its buffer is missing, so there must be no spare one.
  const bool hasDepth = ofConfiguration(EGL_DEPTH_SIZE) > 0;
  const bool hasStencil = ofConfiguration(EGL_STENCIL_SIZE) > 0;
  if (hasDepth && hasStencil)
    attach(renderbuffers_[1], GL_DEPTH_STENCIL_ATTACHMENT, GL_DEPTH24_STENCIL8);
  else if (hasDepth)
    attach(renderbuffers_[1], GL_DEPTH_ATTACHMENT, GL_DEPTH_COMPONENT24);
  else if (hasStencil)
    attach(renderbuffers_[1], GL_STENCIL_ATTACHMENT, GL_STENCIL_INDEX8);
  const GLenum status = REAL(glCheckFramebufferStatus)(GL_DRAW_FRAMEBUFFER);
  REAL(glBindRenderbuffer)(GL_RENDERBUFFER, programsRenderbuffer);
  REAL(glBindFramebuffer)(GL_DRAW_FRAMEBUFFER, programsFramebuffer);
  return status == GL_FRAMEBUFFER_COMPLETE;
}

void SmallBuffer::deleteObjects() {
  if (framebuffer_ == 0) return;
  REAL(glDeleteFramebuffers)(1, &framebuffer_);
  REAL(glDeleteRenderbuffers)(2, renderbuffers_.data());
  framebuffer_ = 0;
}

void SmallBuffer::copy(GLuint from, Size fromSize, GLuint to, Size toSize) const {
  const GLuint source = binding(GL_READ_FRAMEBUFFER_BINDING);
  const GLuint target = binding(GL_DRAW_FRAMEBUFFER_BINDING);
  const bool scissors = REAL(glIsEnabled)(GL_SCISSOR_TEST) != GL_FALSE;
  REAL(glDisable)(GL_SCISSOR_TEST);
  REAL(glBindFramebuffer)(GL_READ_FRAMEBUFFER, from);
  REAL(glBindFramebuffer)(GL_DRAW_FRAMEBUFFER, to);
  REAL(glBlitFramebuffer)(0, 0, fromSize.width, fromSize.height, 0, 0, toSize.width, toSize.height,
                          GL_COLOR_BUFFER_BIT, GL_LINEAR);
  REAL(glBindFramebuffer)(GL_READ_FRAMEBUFFER, source);
  REAL(glBindFramebuffer)(GL_DRAW_FRAMEBUFFER, target);
  if (scissors) REAL(glEnable)(GL_SCISSOR_TEST);
}

void SmallBuffer::present() {
  if (isActive_) copy(framebuffer_, small_, 0, full_);
}

void SmallBuffer::giveUp(const char* reason) {
  static std::atomic<const char*> lastReason = nullptr;
  if (lastReason.exchange(reason) != reason)
    std::fprintf(stderr, "twofold: a surface stays at its full resolution: %s\n", reason);
  present();
  suspend();
  deleteObjects();
  hasGivenUp_ = true;
}

void SmallBuffer::suspend() {
  if (!isActive_) return;
  isActive_ = false;
  bindTarget(programsTarget_);
}

void SmallBuffer::resume() {
  if (isActive_ || framebuffer_ == 0) return;
  REAL(glGetIntegerv)(GL_VIEWPORT, viewport_.data());
  REAL(glGetIntegerv)(GL_SCISSOR_BOX, scissor_.data());
  isActive_ = true;
  bindTarget(binding(GL_DRAW_FRAMEBUFFER_BINDING));
}

// By the edges, so that boxes which touch still do.
Box SmallBuffer::inTarget(const Box& box) const {
  if (!isTarget()) return box;
  const auto across = [&](double x) {
    return rounded(x * small_.width / std::max(1, full_.width));
  };
  const auto up = [&](double y) { return rounded(y * small_.height / std::max(1, full_.height)); };
  const auto [x, y, width, height] = box;
  return {across(x), up(y), across(1.0 * x + width) - across(x), up(1.0 * y + height) - up(y)};
}

void SmallBuffer::bindTarget(GLuint framebuffer) {
  programsTarget_ = framebuffer == framebuffer_ ? 0 : framebuffer;
  REAL(glBindFramebuffer)(GL_DRAW_FRAMEBUFFER, isTarget() ? framebuffer_ : programsTarget_);
  std::apply(REAL(glViewport), inTarget(viewport_));
  std::apply(REAL(glScissor), inTarget(scissor_));
}

void SmallBuffer::setViewport(const Box& box) {
  viewport_ = box;
  std::apply(REAL(glViewport), inTarget(viewport_));
  // The first sign that a window has grown. If it has not, a new scale must wait for the swap, or
  // this frame's drawing would be lost.
  if (!isTarget() || (box[2] <= full_.width && box[3] <= full_.height)) return;
  if (full_ != Size{ofSurface(EGL_WIDTH), ofSurface(EGL_HEIGHT)}) refit();
}

void SmallBuffer::setScissor(const Box& box) {
  scissor_ = box;
  std::apply(REAL(glScissor), inTarget(scissor_));
}

}  // namespace twofold::gles
