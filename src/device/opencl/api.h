// OpenCL, through a table of functions: from a loader that is opened at run time, or from the
// layer below ours.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <CL/cl_icd.h>
#include <twofold/error.h>

namespace twofold::opencl {

using Api = cl_icd_dispatch;

/// Functions that the loader lacks stay null.
Api resolveApi(const std::function<void*(const char*)>& find);
/// Throws UsageError if there is no loader.
const Api& systemApi();
/// For objects that the program made. Under `twofold run`, only this one passes the hooks.
const Api& programsApi();

[[noreturn]] void throwDriverError(cl_int status, const char* call);

/// Throws DriverError unless the status is CL_SUCCESS.
inline void check(cl_int status, const char* call) {
  if (status != CL_SUCCESS) throwDriverError(status, call);
}

/// Owns one reference.
template <class Object, auto kRetain, auto kRelease>
class Handle {
 public:
  Handle() = default;
  /// Takes over the caller's reference.
  Handle(const Api& api, Object object) : api_(&api), object_(object) {}
  static Handle retain(const Api& api, Object object) {
    if (object) (api.*kRetain)(object);
    return {api, object};
  }
  Handle(const Handle& other) : api_(other.api_), object_(other.object_) {
    if (object_) (api_->*kRetain)(object_);
  }
  Handle(Handle&& other) noexcept : api_(other.api_), object_(other.release()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(api_, other.api_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() {
    if (object_) (api_->*kRelease)(object_);
  }

  Object get() const { return object_; }
  /// Gives the reference to the caller.
  Object release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  const Api* api_ = nullptr;
  Object object_ = nullptr;
};

using ContextHandle = Handle<cl_context, &Api::clRetainContext, &Api::clReleaseContext>;
using EventHandle = Handle<cl_event, &Api::clRetainEvent, &Api::clReleaseEvent>;
using KernelHandle = Handle<cl_kernel, &Api::clRetainKernel, &Api::clReleaseKernel>;
using MemoryHandle = Handle<cl_mem, &Api::clRetainMemObject, &Api::clReleaseMemObject>;
using ProgramHandle = Handle<cl_program, &Api::clRetainProgram, &Api::clReleaseProgram>;
using QueueHandle =
    Handle<cl_command_queue, &Api::clRetainCommandQueue, &Api::clReleaseCommandQueue>;

/// The answer of a clGet...Info function, or zero if it has none.
template <class Value, class Function, class... Keys>
Value query(Function function, Keys... keys) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  const cl_int status = function(keys..., sizeof(Value), static_cast<void*>(&value), nullptr);
  return status == CL_SUCCESS ? value : Value{};
}

template <class Element, class Function, class... Keys>
std::vector<Element> queryList(Function function, Keys... keys) {
  size_t bytes = 0;
  if (function(keys..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  std::vector<Element> list(bytes / sizeof(Element));
  if (function(keys..., bytes, static_cast<void*>(list.data()), nullptr) != CL_SUCCESS) return {};
  return list;
}

template <class Function, class... Keys>
std::string queryText(Function function, Keys... keys) {
  std::vector<char> text = queryList<char>(function, keys...);
  text.push_back('\0');
  return text.data();
}

}  // namespace twofold::opencl
