// An OpenGL ES program that knows nothing of Twofold: gles_client LOOKUP STEP...
// After each step it draws and checks a frame, and prints how many pixels wide its shader saw it.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>
#include <dlfcn.h>
#include <unistd.h>

namespace {

constexpr int kSkipped = 77;
constexpr int kSide = 64;
std::string lookup;

template <class Function>
Function* find(Function* linked, const char* name) {
  if (lookup == "linked") return linked;
  if (lookup == "egl") return reinterpret_cast<Function*>(eglGetProcAddress(name));
  void* library = dlopen(name[0] == 'e' ? "libEGL.so.1" : "libGLESv2.so.2", RTLD_LAZY);
  return reinterpret_cast<Function*>(dlsym(library, name));
}

#define CALL(name) find(&(name), #name)
#define CHECK(condition) ((condition) ? void() : fail(__LINE__, #condition))

void fail(int line, const char* condition) {
  std::printf("line %d: not %s\n", line, condition);
  std::exit(1);
}

std::array<GLubyte, 4> pixelAt(int x, int y) {
  std::array<GLubyte, 4> pixel{};
  CALL(glReadPixels)(x, y, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel.data());
  return pixel;
}

std::array<GLint, 4> stateOf(GLenum name) {
  std::array<GLint, 4> values{};
  CALL(glGetIntegerv)(name, values.data());
  return values;
}

// Red is the column, and green tells the draws apart.
GLuint makeProgram() {
  const GLuint program = glCreateProgram();
  for (const auto& [kind, text] :
       {std::pair(GL_VERTEX_SHADER,
                  "#version 300 es\nuniform float z; void main() { gl_Position = "
                  "vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, z, 1); }"),
        {GL_FRAGMENT_SHADER,
         "#version 300 es\nprecision highp float; uniform float z; out vec4 colour; void main() "
         "{ colour = vec4(ceil(gl_FragCoord.x) / 255., z, 0, 1); }"}}) {
    const GLuint shader = glCreateShader(kind);
    CALL(glShaderSource)(shader, 1, &text, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  glLinkProgram(program);
  glUseProgram(program);
  return program;
}

class Client {
 public:
  Client() {
    if (!eglInitialize(display_, nullptr, nullptr)) skip("EGL has no surfaceless display");
    const std::array wanted{EGL_SURFACE_TYPE,
                            EGL_PBUFFER_BIT,
                            EGL_RENDERABLE_TYPE,
                            EGL_OPENGL_ES3_BIT,
                            EGL_ALPHA_SIZE,
                            8,
                            EGL_DEPTH_SIZE,
                            16,
                            EGL_NONE};
    EGLint count = 0;
    eglChooseConfig(display_, wanted.data(), &configuration_, 1, &count);
    if (count == 0) skip("EGL has no pbuffer for OpenGL ES 3");
    const std::array version{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    context_ = eglCreateContext(display_, configuration_, EGL_NO_CONTEXT, version.data());
    replaceSurface(kSide);
    depth_ = glGetUniformLocation(makeProgram(), "z");
  }

  void replaceSurface(int side) {
    if (surface_) CALL(eglDestroySurface)(display_, surface_);
    const std::array size{EGL_WIDTH, side, EGL_HEIGHT, side, EGL_NONE};
    surface_ = eglCreatePbufferSurface(display_, configuration_, size.data());
    side_ = side;
    rebind();
  }

  void rebind() {
    CALL(eglMakeCurrent)(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    CHECK(CALL(eglMakeCurrent)(display_, surface_, surface_, context_));
  }

  void swap() { CHECK(CALL(eglSwapBuffers)(display_, surface_)); }

  // The program's own framebuffers keep their size.
  void drawElsewhere(bool copiesToSurface) {
    GLuint framebuffer = 0;
    GLuint colour = 0;
    glGenRenderbuffers(1, &colour);
    glBindRenderbuffer(GL_RENDERBUFFER, colour);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, side_, side_);
    glGenFramebuffers(1, &framebuffer);
    CALL(glViewport)(0, 0, side_, side_);
    CALL(glBindFramebuffer)(GL_FRAMEBUFFER, framebuffer);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, colour);
    glDisable(GL_SCISSOR_TEST);
    draw(0);
    CHECK(pixelAt(side_ - 1, side_ - 1)[0] == side_);
    if (copiesToSurface) {
      CALL(glBindFramebuffer)(GL_DRAW_FRAMEBUFFER, 0);
      CALL(glBlitFramebuffer)(0, 0, side_, side_, 0, 0, side_, side_, GL_COLOR_BUFFER_BIT,
                              GL_NEAREST);
    }
    // That binds the surface again.
    CALL(glDeleteFramebuffers)(1, &framebuffer);
    CHECK(!copiesToSurface || pixelAt(side_ - 1, side_ - 1)[0] == side_);
  }

  void beginFrame() const {
    glDisable(GL_SCISSOR_TEST);
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
    draw(0.6F);
  }

  // As before a shadow map is bound.
  void widenViewport() const {
    CALL(glViewport)(0, 0, 4 * side_, 4 * side_);
    CHECK(pixelAt(4, 4)[1] == 153);
  }

  void useOtherNames() const {
    constexpr GLenum kBack = GL_BACK;
    reinterpret_cast<decltype(&glDrawBuffers)>(eglGetProcAddress("glDrawBuffersEXT"))(1, &kBack);
    CHECK(glGetError() == GL_NO_ERROR);
    std::array<GLubyte, 4> pixel{};
    CALL(glReadnPixels)(4, 4, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel.size(), pixel.data());
    CHECK(pixel[1] == 153);
  }

  int frame() {
    constexpr GLenum kBack = GL_BACK;
    constexpr GLenum kDepth = GL_DEPTH;
    const int half = side_ / 2;
    CALL(glDrawBuffers)(1, &kBack);
    CALL(glViewport)(0, 0, side_, side_);
    glDisable(GL_SCISSOR_TEST);
    glEnable(GL_DEPTH_TEST);
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
    draw(0.4F);
    draw(0.8F);
    glEnable(GL_SCISSOR_TEST);
    CALL(glScissor)(half, 0, half, half);
    draw(0.2F);
    CALL(glInvalidateFramebuffer)(GL_FRAMEBUFFER, 1, &kDepth);
    swap();

    CHECK(pixelAt(half + 4, half - 4)[1] == 51);
    CHECK(pixelAt(half - 4, half - 4)[1] == 102 && pixelAt(half + 4, half + 4)[1] == 102);
    CHECK(stateOf(GL_VIEWPORT) == (std::array{0, 0, side_, side_}));
    CHECK(stateOf(GL_SCISSOR_BOX) == (std::array{half, 0, half, half}));
    CHECK(stateOf(GL_DRAW_FRAMEBUFFER_BINDING)[0] == 0 && glIsEnabled(GL_SCISSOR_TEST));
    GLint kind = 0;
    CALL(glGetFramebufferAttachmentParameteriv)(GL_FRAMEBUFFER, GL_BACK,
                                                GL_FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE, &kind);
    CHECK(kind == GL_FRAMEBUFFER_DEFAULT);
    CHECK(glGetError() == GL_NO_ERROR && eglGetError() == EGL_SUCCESS);
    return pixelAt(side_ - 1, side_ - 1)[0];
  }

 private:
  static void skip(const char* reason) {
    std::puts(reason);
    std::exit(kSkipped);
  }

  void draw(float depth) const {
    glUniform1f(depth_, depth);
    glDrawArrays(GL_TRIANGLES, 0, 3);
  }

  EGLDisplay display_ = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  EGLConfig configuration_ = nullptr;
  EGLContext context_ = nullptr;
  EGLSurface surface_ = nullptr;
  int side_ = 0;
  GLint depth_ = 0;
};

}  // namespace

int main(int count, char** words) {
  lookup = words[1];
  Client client;
  for (int index = 2; index < count; ++index) {
    const std::string step = words[index];
    if (step == "rebind") client.rebind();
    if (step == "grow") client.replaceSurface(2 * kSide);
    if (step == "texture" || step == "copy") client.drawElsewhere(step == "copy");
    if (step == "aliases" || step.starts_with("amid:")) client.beginFrame();
    if (step == "aliases") client.useOtherNames();
    if (step.starts_with("write:") || step.starts_with("amid:")) {
      std::ofstream(std::getenv("TWOFOLD_GLES_SCALE_FILE")) << step.substr(step.find(':') + 1);
      if (step.starts_with("amid:")) client.widenViewport();
      client.swap();
    }
    if (step == "await") {
      while (client.frame() == kSide) usleep(50'000);
    }
    std::printf("%d ", client.frame());
  }
}
