// Finds the PTX of a module that the program loaded. Nothing is unpacked until a kernel is
// launched.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "manifest/request.h"
#include "ptx/fatbin.h"
#include "record/reason.h"

namespace twofold::cuda {

class ModuleImage {
 public:
  /// Unless `staysLoaded`, it copies what it may need.
  ModuleImage(const void* data, bool staysLoaded);
  explicit ModuleImage(const std::filesystem::path& file);

  /// `virtualSm` is what the code that the driver runs was compiled for, such as 90. Throws
  /// Unprotectable.
  std::shared_ptr<const ProgramSource> source(const std::string& kernel, uint32_t virtualSm);

 private:
  void take(const ptx::Image& image, bool staysLoaded);
  std::string findPtx(const std::string& kernel, uint32_t virtualSm) const;

  ptx::ImageKind kind_ = ptx::ImageKind::Ptx;
  std::optional<Reason> whyNoPtx_;
  std::string copy_;
  std::string_view borrowed_;
  std::string cubinKey_;
  size_t cubinSize_ = 0;
  std::map<uint32_t, std::shared_ptr<const ProgramSource>> sources_;
};

}  // namespace twofold::cuda
