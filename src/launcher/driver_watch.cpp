#include "launcher/driver_watch.h"

#include <array>

#include <sys/inotify.h>
#include <unistd.h>

#include "support/text.h"

namespace twofold {
namespace {

std::vector<std::string> filesThatDriversOpen() {
  // A driver opens these wherever it was loaded from.
  std::vector<std::string> files{"/dev/nvidiactl", "/dev/dxg", "/etc/OpenCL/vendors"};
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"}) {
    for (std::string& path : split(environmentValue(variable).value_or(""), ":"))
      files.push_back(std::move(path));
  }
  for (const std::string& folder : split(environmentValue("LD_LIBRARY_PATH").value_or(""), ":;")) {
    for (const char* name : {"/libcuda.so.1", "/libOpenCL.so.1"}) files.push_back(folder + name);
  }
  // In each format of the loader's cache, the paths are strings that end with a null.
  const std::string cache = tryReadFile("/etc/ld.so.cache").value_or("");
  for (std::string& path : split(cache, std::string_view("\0", 1))) {
    if (namesDriver(path)) files.push_back(std::move(path));
  }
  return files;
}

}  // namespace

bool namesDriver(std::string_view paths) {
  // Python's wheels bring loaders with names such as libOpenCL-1a2b3c.so.
  return paths.find("/libcuda.so") != std::string_view::npos ||
         paths.find("/libOpenCL") != std::string_view::npos;
}

DriverWatch::DriverWatch() : events_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  if (!events_) return;
  for (const std::string& file : filesThatDriversOpen())
    inotify_add_watch(events_.get(), file.c_str(), IN_OPEN);
}

bool DriverWatch::takeOpenings() const {
  std::array<char, 4096> events{};
  return events_ && read(events_.get(), events.data(), events.size()) > 0;
}

}  // namespace twofold
