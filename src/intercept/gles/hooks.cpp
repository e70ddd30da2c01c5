// The calls in which a program names its surface, or a place on it.
#include <algorithm>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include <dlfcn.h>

#include "intercept/exports.h"
#include "intercept/gles/small_buffer.h"
#include "intercept/real_symbols.h"

namespace twofold::gles {
namespace {

struct Pairing {
  Pairing(EGLDisplay ofDisplay, EGLContext ofContext, EGLSurface ofSurface)
      : display(ofDisplay), context(ofContext), surface(ofSurface), buffer(display, surface) {}

  EGLDisplay display;
  EGLContext context;
  /// None once it is destroyed.
  EGLSurface surface;
  SmallBuffer buffer;
};

class Pairings {
 public:
  /// The context must be current.
  std::shared_ptr<Pairing> find(EGLDisplay display, EGLContext context, EGLSurface surface) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(all_, [&](const auto& pairing) {
      const bool isLeftOver = pairing->context == context && pairing->surface == EGL_NO_SURFACE;
      if (isLeftOver) pairing->buffer.deleteObjects();
      return isLeftOver;
    });
    for (const auto& pairing : all_) {
      if (pairing->context == context && pairing->surface == surface) return pairing;
    }
    auto added = std::make_shared<Pairing>(display, context, surface);
    for (const auto& other : all_) {
      if (other->surface != surface) continue;
      for (Pairing* each : {other.get(), added.get()})
        each->buffer.giveUpSoon("several contexts draw to it");
    }
    return all_.emplace_back(added);
  }

  void forgetSurface(EGLSurface surface) {
    const std::scoped_lock lock(mutex_);
    for (const auto& pairing : all_) {
      if (pairing->surface == surface) pairing->surface = EGL_NO_SURFACE;
    }
  }

  void forget(void* Pairing::* member, void* handle) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(all_, [&](const auto& pairing) { return (*pairing).*member == handle; });
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Pairing>> all_;
};

// Neither is destroyed at the end, when a program may still call.
Pairings& pairings() {
  static auto* const all = new Pairings;
  return *all;
}

class Current {
 public:
  Pairing* get() const { return held_ ? held_->get() : nullptr; }
  void set(std::shared_ptr<Pairing> pairing) {
    delete held_;
    held_ = pairing ? new std::shared_ptr(std::move(pairing)) : nullptr;
  }

 private:
  std::shared_ptr<Pairing>* held_ = nullptr;
};

thread_local Current current;

SmallBuffer* activeBuffer() {
  Pairing* pairing = current.get();
  return pairing && pairing->buffer.isActive() ? &pairing->buffer : nullptr;
}

bool drawsToSmallBuffer(GLenum target = GL_DRAW_FRAMEBUFFER) {
  const SmallBuffer* buffer = activeBuffer();
  return buffer && buffer->isTarget() && target != GL_READ_FRAMEBUFFER;
}

bool readsFromScaledSurface() {
  GLint source = -1;
  if (activeBuffer()) REAL(glGetIntegerv)(GL_READ_FRAMEBUFFER_BINDING, &source);
  return source == 0;
}

void beforeRead() {
  if (readsFromScaledSurface()) activeBuffer()->present();
}

void beforeBlit(GLbitfield parts) {
  // It has drawn its frame elsewhere at the full size, so nothing would be saved.
  if (drawsToSmallBuffer()) activeBuffer()->giveUp("the program copies its frames into it");
  if (parts != GL_COLOR_BUFFER_BIT && readsFromScaledSurface())
    activeBuffer()->giveUp("the program copies its depth or stencil");
  beforeRead();
}

const GLenum* inTarget(GLsizei count, const GLenum* buffers) {
  static constexpr GLenum kColour = GL_COLOR_ATTACHMENT0;
  return drawsToSmallBuffer() && count == 1 && *buffers == GL_BACK ? &kColour : buffers;
}

/// Whether the whole surface may have changed.
bool beforeSwap(EGLSurface surface) {
  Pairing* pairing = current.get();
  if (!pairing || surface != REAL(eglGetCurrentSurface)(EGL_DRAW)) return false;
  const bool wasActive = pairing->buffer.isActive();
  pairing->buffer.present();
  pairing->buffer.refit();
  return wasActive;
}

template <class Value>
void get(void (*real)(GLenum, Value*), GLenum name, Value* values) {
  const SmallBuffer* buffer = activeBuffer();
  if (buffer && name == GL_VIEWPORT)
    std::ranges::copy(buffer->viewport(), values);
  else if (buffer && name == GL_SCISSOR_BOX)
    std::ranges::copy(buffer->scissor(), values);
  else if (buffer && name == GL_DRAW_FRAMEBUFFER_BINDING)
    *values = static_cast<Value>(buffer->programsTarget());
  else
    real(name, values);
}

void invalidateSmallBuffer(GLsizei count, const GLenum* parts) {
  for (GLsizei index = 0; index < count; ++index) {
    GLenum attachment = GL_COLOR_ATTACHMENT0;
    if (parts[index] == GL_DEPTH)
      attachment = GL_DEPTH_ATTACHMENT;
    else if (parts[index] == GL_STENCIL)
      attachment = GL_STENCIL_ATTACHMENT;
    else if (parts[index] != GL_COLOR)
      continue;
    REAL(glInvalidateFramebuffer)(GL_DRAW_FRAMEBUFFER, 1, &attachment);
  }
}

void* substitute(std::string_view name, void* function);

}  // namespace
}  // namespace twofold::gles

using namespace twofold::gles;

// NOLINTBEGIN(readability-identifier-naming): Khronos's names

TWOFOLD_EXPORT EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read,
                                         EGLContext context) {
  if (current.get()) current.get()->buffer.suspend();
  if (!REAL(eglMakeCurrent)(display, draw, read, context)) {
    if (current.get()) current.get()->buffer.resume();
    return EGL_FALSE;
  }
  current.set(draw == EGL_NO_SURFACE ? nullptr : pairings().find(display, context, draw));
  if (Pairing* pairing = current.get()) {
    if (read != draw) pairing->buffer.giveUpSoon("the program reads from another surface");
    pairing->buffer.resume();
    if (!pairing->buffer.isActive() || read != draw) pairing->buffer.refit();
  }
  return EGL_TRUE;
}

TWOFOLD_EXPORT EGLBoolean eglReleaseThread() {
  if (current.get()) current.get()->buffer.suspend();
  current.set(nullptr);
  return REAL(eglReleaseThread)();
}

TWOFOLD_EXPORT EGLBoolean eglDestroySurface(EGLDisplay display, EGLSurface surface) {
  pairings().forgetSurface(surface);
  return REAL(eglDestroySurface)(display, surface);
}

TWOFOLD_EXPORT EGLBoolean eglDestroyContext(EGLDisplay display, EGLContext context) {
  pairings().forget(&Pairing::context, context);
  return REAL(eglDestroyContext)(display, context);
}

TWOFOLD_EXPORT EGLBoolean eglTerminate(EGLDisplay display) {
  pairings().forget(&Pairing::display, display);
  return REAL(eglTerminate)(display);
}

TWOFOLD_EXPORT EGLBoolean eglSwapBuffers(EGLDisplay display, EGLSurface surface) {
  beforeSwap(surface);
  return REAL(eglSwapBuffers)(display, surface);
}

// Extensions come only from eglGetProcAddress, so their hooks are not exported.

EGLBoolean eglSwapBuffersWithDamageKHR(EGLDisplay display, EGLSurface surface, const EGLint* boxes,
                                       EGLint count) {
  return REAL(eglSwapBuffersWithDamageKHR)(display, surface, boxes,
                                           beforeSwap(surface) ? 0 : count);
}

EGLBoolean eglSwapBuffersWithDamageEXT(EGLDisplay display, EGLSurface surface, const EGLint* boxes,
                                       EGLint count) {
  return REAL(eglSwapBuffersWithDamageEXT)(display, surface, boxes,
                                           beforeSwap(surface) ? 0 : count);
}

EGLBoolean eglSetDamageRegionKHR(EGLDisplay display, EGLSurface surface, EGLint* boxes,
                                 EGLint count) {
  return REAL(eglSetDamageRegionKHR)(display, surface, boxes, activeBuffer() ? 0 : count);
}

void glDiscardFramebufferEXT(GLenum target, GLsizei count, const GLenum* parts) {
  if (drawsToSmallBuffer(target))
    invalidateSmallBuffer(count, parts);
  else
    REAL(glDiscardFramebufferEXT)(target, count, parts);
}

TWOFOLD_EXPORT void glInvalidateFramebuffer(GLenum target, GLsizei count, const GLenum* parts) {
  if (drawsToSmallBuffer(target))
    invalidateSmallBuffer(count, parts);
  else
    REAL(glInvalidateFramebuffer)(target, count, parts);
}

// Only a hint.
TWOFOLD_EXPORT void glInvalidateSubFramebuffer(GLenum target, GLsizei count, const GLenum* parts,
                                               GLint x, GLint y, GLsizei width, GLsizei height) {
  if (!drawsToSmallBuffer(target))
    REAL(glInvalidateSubFramebuffer)(target, count, parts, x, y, width, height);
}

TWOFOLD_EXPORT void glBindFramebuffer(GLenum target, GLuint framebuffer) {
  REAL(glBindFramebuffer)(target, framebuffer);
  if (activeBuffer() && (target == GL_FRAMEBUFFER || target == GL_DRAW_FRAMEBUFFER))
    activeBuffer()->bindTarget(framebuffer);
}

TWOFOLD_EXPORT void glDeleteFramebuffers(GLsizei count, const GLuint* framebuffers) {
  REAL(glDeleteFramebuffers)(count, framebuffers);
  SmallBuffer* buffer = activeBuffer();
  for (GLsizei index = 0; buffer && index < count; ++index) {
    if (framebuffers[index] == buffer->programsTarget()) buffer->bindTarget(0);
  }
}

TWOFOLD_EXPORT void glViewport(GLint x, GLint y, GLsizei width, GLsizei height) {
  if (activeBuffer() && width >= 0 && height >= 0)
    activeBuffer()->setViewport({x, y, width, height});
  else
    REAL(glViewport)(x, y, width, height);
}

TWOFOLD_EXPORT void glScissor(GLint x, GLint y, GLsizei width, GLsizei height) {
  if (activeBuffer() && width >= 0 && height >= 0)
    activeBuffer()->setScissor({x, y, width, height});
  else
    REAL(glScissor)(x, y, width, height);
}

TWOFOLD_EXPORT void glGetIntegerv(GLenum name, GLint* values) {
  get(REAL(glGetIntegerv), name, values);
}

TWOFOLD_EXPORT void glGetFloatv(GLenum name, GLfloat* values) {
  get(REAL(glGetFloatv), name, values);
}

TWOFOLD_EXPORT void glGetFramebufferAttachmentParameteriv(GLenum target, GLenum attachment,
                                                          GLenum name, GLint* value) {
  SmallBuffer* buffer = drawsToSmallBuffer(target) ? activeBuffer() : nullptr;
  if (buffer) buffer->suspend();
  REAL(glGetFramebufferAttachmentParameteriv)(target, attachment, name, value);
  if (buffer) buffer->resume();
}

TWOFOLD_EXPORT void glDrawBuffers(GLsizei count, const GLenum* buffers) {
  REAL(glDrawBuffers)(count, inTarget(count, buffers));
}

void glDrawBuffersEXT(GLsizei count, const GLenum* buffers) {
  REAL(glDrawBuffersEXT)(count, inTarget(count, buffers));
}

void glDrawBuffersNV(GLsizei count, const GLenum* buffers) {
  REAL(glDrawBuffersNV)(count, inTarget(count, buffers));
}

TWOFOLD_EXPORT void glReadPixels(GLint x, GLint y, GLsizei width, GLsizei height, GLenum format,
                                 GLenum type, void* pixels) {
  beforeRead();
  REAL(glReadPixels)(x, y, width, height, format, type, pixels);
}

TWOFOLD_EXPORT void glReadnPixels(GLint x, GLint y, GLsizei width, GLsizei height, GLenum format,
                                  GLenum type, GLsizei bytes, void* pixels) {
  beforeRead();
  REAL(glReadnPixels)(x, y, width, height, format, type, bytes, pixels);
}

void glReadnPixelsEXT(GLint x, GLint y, GLsizei width, GLsizei height, GLenum format, GLenum type,
                      GLsizei bytes, void* pixels) {
  beforeRead();
  REAL(glReadnPixelsEXT)(x, y, width, height, format, type, bytes, pixels);
}

void glReadnPixelsKHR(GLint x, GLint y, GLsizei width, GLsizei height, GLenum format, GLenum type,
                      GLsizei bytes, void* pixels) {
  beforeRead();
  REAL(glReadnPixelsKHR)(x, y, width, height, format, type, bytes, pixels);
}

TWOFOLD_EXPORT void glCopyTexImage2D(GLenum target, GLint level, GLenum format, GLint x, GLint y,
                                     GLsizei width, GLsizei height, GLint border) {
  beforeRead();
  REAL(glCopyTexImage2D)(target, level, format, x, y, width, height, border);
}

TWOFOLD_EXPORT void glCopyTexSubImage2D(GLenum target, GLint level, GLint toX, GLint toY, GLint x,
                                        GLint y, GLsizei width, GLsizei height) {
  beforeRead();
  REAL(glCopyTexSubImage2D)(target, level, toX, toY, x, y, width, height);
}

TWOFOLD_EXPORT void glCopyTexSubImage3D(GLenum target, GLint level, GLint toX, GLint toY, GLint toZ,
                                        GLint x, GLint y, GLsizei width, GLsizei height) {
  beforeRead();
  REAL(glCopyTexSubImage3D)(target, level, toX, toY, toZ, x, y, width, height);
}

TWOFOLD_EXPORT void glBlitFramebuffer(GLint left, GLint bottom, GLint right, GLint top,
                                      GLint toLeft, GLint toBottom, GLint toRight, GLint toTop,
                                      GLbitfield parts, GLenum filter) {
  beforeBlit(parts);
  REAL(glBlitFramebuffer)(left, bottom, right, top, toLeft, toBottom, toRight, toTop, parts,
                          filter);
}

void glBlitFramebufferNV(GLint left, GLint bottom, GLint right, GLint top, GLint toLeft,
                         GLint toBottom, GLint toRight, GLint toTop, GLbitfield parts,
                         GLenum filter) {
  beforeBlit(parts);
  REAL(glBlitFramebufferNV)(left, bottom, right, top, toLeft, toBottom, toRight, toTop, parts,
                            filter);
}

void glBlitFramebufferANGLE(GLint left, GLint bottom, GLint right, GLint top, GLint toLeft,
                            GLint toBottom, GLint toRight, GLint toTop, GLbitfield parts,
                            GLenum filter) {
  beforeBlit(parts);
  REAL(glBlitFramebufferANGLE)(left, bottom, right, top, toLeft, toBottom, toRight, toTop, parts,
                               filter);
}

TWOFOLD_EXPORT void glShaderSource(GLuint shader, GLsizei count, const GLchar* const* texts,
                                   const GLint* lengths) {
  static std::atomic_flag hasWarned;
  for (GLsizei index = 0; current.get() && texts && index < count; ++index) {
    if (!texts[index]) continue;
    const std::string_view text = lengths && lengths[index] >= 0
                                      ? std::string_view(texts[index], lengths[index])
                                      : std::string_view(texts[index]);
    for (const char* name : {"gl_FragCoord", "gl_PointSize"}) {
      if (text.find(name) != std::string_view::npos && !hasWarned.test_and_set())
        std::fprintf(stderr, "twofold: a shader uses %s, which counts the scaled pixels\n", name);
    }
  }
  REAL(glShaderSource)(shader, count, texts, lengths);
}

TWOFOLD_EXPORT __eglMustCastToProperFunctionPointerType eglGetProcAddress(const char* name) {
  void* function = reinterpret_cast<void*>(REAL(eglGetProcAddress)(name));
  return reinterpret_cast<void (*)()>(function ? substitute(name, function) : nullptr);
}

// NOLINTEND(readability-identifier-naming)

namespace twofold::gles {
namespace {

void* substitute(std::string_view name, void* function) {
#define HOOK(hook) std::pair(#hook, reinterpret_cast<void*>(&(hook)))
  for (const auto& [hooked, hook] : {HOOK(eglMakeCurrent),
                                     HOOK(eglReleaseThread),
                                     HOOK(eglDestroySurface),
                                     HOOK(eglDestroyContext),
                                     HOOK(eglTerminate),
                                     HOOK(eglSwapBuffers),
                                     HOOK(eglSwapBuffersWithDamageKHR),
                                     HOOK(eglSwapBuffersWithDamageEXT),
                                     HOOK(eglSetDamageRegionKHR),
                                     HOOK(eglGetProcAddress),
                                     HOOK(glDiscardFramebufferEXT),
                                     HOOK(glInvalidateFramebuffer),
                                     HOOK(glInvalidateSubFramebuffer),
                                     HOOK(glBindFramebuffer),
                                     HOOK(glDeleteFramebuffers),
                                     HOOK(glViewport),
                                     HOOK(glScissor),
                                     HOOK(glGetIntegerv),
                                     HOOK(glGetFloatv),
                                     HOOK(glGetFramebufferAttachmentParameteriv),
                                     HOOK(glDrawBuffers),
                                     HOOK(glDrawBuffersEXT),
                                     HOOK(glDrawBuffersNV),
                                     HOOK(glReadPixels),
                                     HOOK(glReadnPixels),
                                     HOOK(glReadnPixelsEXT),
                                     HOOK(glReadnPixelsKHR),
                                     HOOK(glCopyTexImage2D),
                                     HOOK(glCopyTexSubImage2D),
                                     HOOK(glCopyTexSubImage3D),
                                     HOOK(glBlitFramebuffer),
                                     HOOK(glBlitFramebufferNV),
                                     HOOK(glBlitFramebufferANGLE),
                                     HOOK(glShaderSource)}) {
    if (name == hooked) return hook;
  }
#undef HOOK
  return function;
}

// That of `twofold run`, if it is loaded too.
Dlsym nextDlsym() {
  static std::atomic<Dlsym> next = nullptr;
  if (!next) next = reinterpret_cast<Dlsym>(realDlsym()(RTLD_NEXT, "dlsym"));
  return next;
}

// Not in a library that the program brings, such as ANGLE: the hooks call the system's.
void* lookUpInLibrary(void* library, const char* name) {
  void* function = realDlsym()(library, name);
  if (!function) return nullptr;
  for (const char* system : {"libEGL.so.1", "libGLESv2.so.2", "libGL.so.1", "libOpenGL.so.0"}) {
    void* loaded = dlopen(system, RTLD_LAZY | RTLD_NOLOAD);
    if (loaded && realDlsym()(loaded, name) == function) return substitute(name, function);
  }
  // Again, so that dlerror tells of this lookup.
  return realDlsym()(library, name);
}

}  // namespace
}  // namespace twofold::gles

TWOFOLD_EXPORT void* twofoldDlsym(void* library, const char* name) __asm__("dlsym");
void* twofoldDlsym(void* library, const char* name) {
  const bool mayBeHooked = (name[0] == 'g' && name[1] == 'l') || (name[0] == 'e' && name[1] == 'g');
  if (library != RTLD_NEXT && library != RTLD_DEFAULT && mayBeHooked)
    return lookUpInLibrary(library, name);
  TWOFOLD_TAIL_CALL return nextDlsym()(library, name);
}
