#include "compiler/frontend/opencl_frontend.h"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "compiler/ir/primitives.h"
#include "support/text.h"

namespace twofold::embedded {
std::string_view openclBaseHeader();
}

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr const char* kBaseHeader = "/twofold/opencl-c-base.h";
constexpr const char* kMacroHeader = "/twofold/device-macros.h";

// Serves includes that the request lacks, such as those named by a macro, and notes that it did.
class WatchedDisk : public vfs::ProxyFileSystem {
 public:
  explicit WatchedDisk(bool& used)
      : ProxyFileSystem(vfs::createPhysicalFileSystem()), used_(&used) {}

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine& path) override {
    auto file = ProxyFileSystem::openFileForRead(path);
    if (file) *used_ = true;
    return file;
  }

 private:
  bool* used_;
};

std::string macroHeader(const ProgramSource& source) {
  std::string text;
  for (const auto& [name, value] : source.deviceMacros) {
    text += formatted("#undef {}\n", name);
    if (value) text += formatted("#define {} {}\n", name, *value);
  }
  return text;
}

std::string mainFile(const ProgramSource& source) {
  return source.name.starts_with('/') ? source.name : source.workingDirectory + "/" + source.name;
}

IntrusiveRefCntPtr<vfs::FileSystem> fileSystem(const ProgramSource& source, bool& readOtherFiles) {
  auto memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  const auto add = [&](StringRef path, StringRef text) {
    memory->addFile(path, 0, MemoryBuffer::getMemBufferCopy(text, path));
  };
  add(kBaseHeader, embedded::openclBaseHeader());
  add(kMacroHeader, macroHeader(source));
  add(mainFile(source), source.text);
  for (const auto& [path, text] : source.includes) add(path, text);
  auto overlay =
      makeIntrusiveRefCnt<vfs::OverlayFileSystem>(makeIntrusiveRefCnt<WatchedDisk>(readOtherFiles));
  overlay->pushOverlay(memory);
  static_cast<void>(overlay->setCurrentWorkingDirectory(source.workingDirectory + "/"));
  return overlay;
}

bool changesArithmetic(StringRef option) {
  return is_contained(
      {"-cl-mad-enable", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations",
       "-cl-finite-math-only", "-cl-fast-relaxed-math", "-cl-fp32-correctly-rounded-divide-sqrt"},
      option);
}

// Options that a driver knows and clang does not are left to the driver.
void sortOptions(const std::vector<std::string>& options, std::vector<std::string>& forClang,
                 std::vector<std::string>& forDriver) {
  for (size_t index = 0; index < options.size(); ++index) {
    const StringRef option = options[index];
    if (option.starts_with("-D") || option.starts_with("-U") || option.starts_with("-I")) {
      const bool separate = option.size() == 2 && index + 1 < options.size();
      forClang.push_back(option.str() + (separate ? options[++index] : ""));
    } else if (option == "-cl-single-precision-constant" || option == "-cl-std=CL1.0" ||
               option == "-cl-std=CL1.1") {
      // The printed code is OpenCL C 1.2.
      forClang.push_back(option.str());
    } else if (option.starts_with("-cl-std=") || changesArithmetic(option)) {
      forClang.push_back(option.str());
      forDriver.push_back(option.str());
    } else if (option.starts_with("-cl-") && option != "-cl-kernel-arg-info") {
      forDriver.push_back(option.str());
    }
  }
}

std::vector<std::string> fixedArguments(const Target& target) {
  std::string extensions = "-cl-ext=-all,+__cl_clang_variadic_functions";
  for (const std::string& extension : target.extensions) extensions += ",+" + extension;
  return {"-triple", "spirv64", "-x", "cl", "-O2", "-disable-llvm-passes",
          "-disable-lifetime-markers", "-ffp-contract=on", "-fgnuc-version=4.2.1",
          "-cl-kernel-arg-info", "-fdeclare-opencl-builtins", "-nostdsysteminc", "-nobuiltininc",
          "-include", kBaseHeader, "-include", kMacroHeader, "-I.", "-ferror-limit", "10",
          extensions,
          // Drivers are built on older clangs, for which these are only warnings.
          "-w", "-Wno-incompatible-pointer-types", "-Wno-int-conversion", "-Wno-implicit-int",
          "-Wno-return-mismatch"};
}

std::unique_ptr<Module> runClang(const std::vector<std::string>& arguments,
                                 const IntrusiveRefCntPtr<vfs::FileSystem>& files,
                                 LLVMContext& context, std::string& diagnostics) {
  raw_string_ostream stream(diagnostics);
  clang::DiagnosticOptions options;
  clang::TextDiagnosticPrinter printer(stream, options);
  const auto pointers =
      map_to_vector(arguments, [](const std::string& argument) { return argument.c_str(); });
  auto invocation = std::make_shared<clang::CompilerInvocation>();
  const auto engine = clang::CompilerInstance::createDiagnostics(*files, options, &printer, false);
  if (!clang::CompilerInvocation::CreateFromArgs(*invocation, pointers, *engine)) return nullptr;

  clang::CompilerInstance compiler(invocation);
  compiler.setVirtualFileSystem(files);
  compiler.createDiagnostics(&printer, false);
  compiler.setVerboseOutputStream(nulls());
  clang::EmitLLVMOnlyAction action(&context);
  return compiler.ExecuteAction(action) ? action.takeModule() : nullptr;
}

// The IR does not keep the pragma, and a driver that fuses across statements needs to be told.
void markNoContraction(const ProgramSource& source, Module& module) {
  const Regex pragma("FP_CONTRACT[ \t]+OFF");
  const bool forbidden = pragma.match(source.text) ||
                         any_of(make_second_range(source.includes),
                                [&](const std::string& text) { return pragma.match(text); });
  const bool contractsAnyway = any_of(module, [](const Function& function) {
    return function.getIntrinsicID() == Intrinsic::fmuladd;
  });
  if (!forbidden || contractsAnyway) return;
  for (Function& function : module) function.addFnAttr(kNoContraction);
}

}  // namespace

ParsedProgram parseOpenCl(const ProgramSource& source, const Target& target, LLVMContext& context) {
  ParsedProgram program;
  std::vector<std::string> arguments = fixedArguments(target);
  sortOptions(source.options, arguments, program.buildOptions);
  arguments.push_back(source.name);
  const auto files = fileSystem(source, program.readOtherFiles);
  program.module = runClang(arguments, files, context, program.diagnostics);

  // Without -cl-std the language is 1.2, but some drivers accept 3.0 all the same.
  const bool versionGiven = any_of(
      source.options, [](const std::string& option) { return option.starts_with("-cl-std="); });
  if (!program.module && !versionGiven) {
    arguments.emplace_back("-cl-std=CL3.0");
    std::string ignored;
    program.module = runClang(arguments, files, context, ignored);
  }
  if (program.module) markNoContraction(source, *program.module);
  return program;
}

}  // namespace twofold::compiler
