// The driver's own functions, each found at its first call.
#pragma once

#define EGL_EGLEXT_PROTOTYPES
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>
// It needs the types of gl32.h.
#include <GLES2/gl2ext.h>

namespace twofold::gles {

/// Ends the process if there is none, as the loader would have.
void* findReal(const char* name);

}  // namespace twofold::gles

#define REAL(name)                                                           \
  ([] {                                                                      \
    static const auto function =                                             \
        reinterpret_cast<decltype(&::name)>(twofold::gles::findReal(#name)); \
    return function;                                                         \
  }())
