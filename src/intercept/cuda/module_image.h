// Finds the PTX of a module that the program loaded. Nothing is unpacked until a kernel is
// launched.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "manifest/request.h"
#include "ptx/accesses/accesses.h"
#include "ptx/fatbin.h"
#include "ptx/module_index.h"
#include "ptx/module_state.h"
#include "record/reason.h"

namespace twofold::cuda {

class ModuleImage {
 public:
  /// Unless `staysLoaded`, it copies what it may need.
  ModuleImage(const void* data, bool staysLoaded);
  explicit ModuleImage(const std::filesystem::path& file);

  /// The file that holds it, or else the one that has loaded it.
  const std::string& library() const { return library_; }
  /// For a device of that `sm`. Empty for a closed library, whose kernels serve several streams at
  /// once, and so keep no state in their module.
  const ptx::ModuleState& state(uint32_t sm);
  /// By its machine code for such a device. They are unknown if it has none.
  ptx::Accesses accessesOf(const std::string& kernel, uint32_t sm);

  /// As the driver got it. Empty if it is a closed library's, and has not stayed loaded.
  std::string_view whole() const { return closed_ ? ptx::imageAt(closed_).bytes : bytes(); }

  /// Only what the kernel uses, except under a bundle, which knows a kernel by its whole module.
  /// `virtualSm` is what the code that the driver runs was compiled for, such as 90. Throws
  /// Unprotectable.
  std::shared_ptr<const ProgramSource> source(const std::string& kernel, uint32_t virtualSm);

 private:
  void take(const ptx::Image& image, bool staysLoaded);
  std::string_view bytes() const { return borrowed_.empty() ? copy_ : borrowed_; }
  std::string findPtx(const std::string& kernel, uint32_t virtualSm) const;

  std::string library_;
  std::map<uint32_t, ptx::ModuleState> states_;
  /// Those that were unpacked from a fatbin.
  std::map<uint32_t, std::string> cubins_;
  ptx::ImageKind kind_ = ptx::ImageKind::Ptx;
  std::optional<Reason> whyNoPtx_;
  std::string copy_;
  std::string_view borrowed_;
  const void* closed_ = nullptr;
  std::map<uint32_t, std::shared_ptr<const ProgramSource>> wholeSources_;
  std::map<uint32_t, std::shared_ptr<const ptx::ModuleIndex>> indexes_;
};

}  // namespace twofold::cuda
