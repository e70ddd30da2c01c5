#include "compiler/frontend/opencl_frontend.h"

#include <tuple>

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "compiler/frontend/driver_view.h"
#include "support/text.h"

namespace twofold::embedded {
std::string_view openclBaseHeader();
}

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr const char* kBaseHeader = "/twofold/opencl-c-base.h";
constexpr const char* kMacroHeader = "/twofold/device-macros.h";

// Serves files that the request lacks, such as those named by a macro, and notes which.
class WatchedDisk : public vfs::ProxyFileSystem {
 public:
  explicit WatchedDisk(std::vector<std::string>& used)
      : ProxyFileSystem(vfs::createPhysicalFileSystem()), used_(&used) {}

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine& path) override {
    auto file = ProxyFileSystem::openFileForRead(path);
    if (file) note(path);
    return file;
  }

  ErrorOr<vfs::Status> status(const Twine& path) override {
    auto found = ProxyFileSystem::status(path);
    if (found && !found->isDirectory()) note(path);
    return found;
  }

 private:
  void note(const Twine& path) {
    SmallString<128> absolute(path.str());
    std::ignore = makeAbsolute(absolute);
    used_->emplace_back(absolute);
  }

  std::vector<std::string>* used_;
};

class WatchedCodeGen : public clang::EmitLLVMOnlyAction {
 public:
  WatchedCodeGen(LLVMContext& context, const CompileRequest& request, Reliance& reliance)
      : EmitLLVMOnlyAction(&context), request_(&request), reliance_(&reliance) {}

 protected:
  bool BeginSourceFileAction(clang::CompilerInstance& compiler) override {
    if (request_->asksDriver)
      watchPreprocessor(compiler.getPreprocessor(), request_->source, *reliance_);
    return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
  }

 private:
  const CompileRequest* request_;
  Reliance* reliance_;
};

std::string mainFile(const ProgramSource& source) {
  return source.name.starts_with('/') ? source.name : source.workingDirectory + "/" + source.name;
}

// For SPIR-V clang rejects PTX's register classes as outputs of an asm statement, and with them the
// whole program. The printer finds each class again from the operand's type.
std::string withPlainAsmOutputs(StringRef source) {
  static const Regex output(R"(("[=+]&?)[hlfd]" *\()");
  std::string text = source.str();
  SmallVector<StringRef, 2> match;
  for (StringRef rest = source; output.match(rest, &match);
       rest = source.substr(match[0].end() - source.begin())) {
    text[match[1].end() - source.begin()] = 'r';
  }
  return text;
}

IntrusiveRefCntPtr<vfs::FileSystem> fileSystem(const CompileRequest& request,
                                               std::vector<std::string>& otherFiles) {
  const ProgramSource& source = request.source;
  auto memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  const auto add = [&](StringRef path, StringRef text) {
    memory->addFile(path, 0, MemoryBuffer::getMemBufferCopy(text, path));
  };
  add(kBaseHeader, embedded::openclBaseHeader());
  add(kMacroHeader, answersHeader(source.deviceMacros, request.asksDriver));
  add(mainFile(source), withPlainAsmOutputs(source.text));
  for (const auto& [path, text] : source.includes) add(path, withPlainAsmOutputs(text));
  for (const std::string& path : source.testedFiles) {
    if (!source.includes.contains(path))
      add(path, "#error a macro names this file, and it is also tested for\n");
  }
  auto overlay =
      makeIntrusiveRefCnt<vfs::OverlayFileSystem>(makeIntrusiveRefCnt<WatchedDisk>(otherFiles));
  overlay->pushOverlay(memory);
  // If the directory is gone, clang names the includes that it cannot find.
  std::ignore = overlay->setCurrentWorkingDirectory(source.workingDirectory + "/");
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
    } else if (!option.starts_with("-W") && !is_contained({"-w", "-cl-kernel-arg-info"}, option)) {
      forDriver.push_back(option.str());
    }
  }
}

std::vector<std::string> fixedArguments(const Target& target) {
  std::string extensions =
      "-cl-ext=-all,+__cl_clang_variadic_functions,+cl_clang_storage_class_specifiers";
  for (const std::string& extension : target.extensions) extensions += ",+" + extension;
  return {"-triple", "spirv64", "-x", "cl", "-O2", "-disable-llvm-passes",
          "-disable-lifetime-markers", "-fgnuc-version=4.2.1", "-cl-kernel-arg-info",
          "-fdeclare-opencl-builtins", "-nostdsysteminc", "-nobuiltininc", "-include", kBaseHeader,
          "-include", kMacroHeader, "-I.", "-ferror-limit", "10", extensions,
          // NVIDIA's driver takes plain `asm`.
          "-fgnu-keywords",
          // Only marks what may be fused; whether and how is for the driver to decide.
          "-ffp-contract=fast-honor-pragmas",
          // Kernels pass on values that they never set; that must not make a path unreachable.
          "-no-enable-noundef-analysis", "-fno-delete-null-pointer-checks",
          // Drivers are built on older clangs, for which these are only warnings.
          "-w", "-Wno-incompatible-pointer-types", "-Wno-int-conversion", "-Wno-implicit-int",
          "-Wno-return-mismatch"};
}

std::unique_ptr<Module> runClang(const std::vector<std::string>& arguments,
                                 const IntrusiveRefCntPtr<vfs::FileSystem>& files,
                                 clang::CodeGenAction&& action, std::string& diagnostics) {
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
  return compiler.ExecuteAction(action) ? action.takeModule() : nullptr;
}

std::vector<std::string> unanswered(const std::set<std::string>& questions,
                                    const ProgramSource& source) {
  std::vector<std::string> open;
  copy_if(questions, std::back_inserter(open),
          [&](const std::string& question) { return !source.deviceMacros.contains(question); });
  return open;
}

ParsedProgram parseOneSource(const CompileRequest& request, LLVMContext& context) {
  const ProgramSource& source = request.source;
  // Some drivers print warnings, and users can do nothing about those in the printed code.
  ParsedProgram program{.buildOptions = {"-w"}};
  std::vector<std::string> arguments = fixedArguments(request.target);
  sortOptions(source.options, arguments, program.buildOptions);
  // The checker is asked for as a whole, and its lines mean nothing to a user.
  if (request.variant.injection == Injection::Transient && !request.kernel.empty()) {
    arguments.insert(arguments.end(),
                     {"-debug-info-kind=line-tables-only", "-main-file-name", source.name});
  }
  arguments.push_back(source.name);
  const auto files = fileSystem(request, program.otherFiles);
  Reliance reliance;
  program.module =
      runClang(arguments, files, WatchedCodeGen(context, request, reliance), program.diagnostics);
  program.questions = unanswered(reliance.questions, source);

  // Without -cl-std the language is 1.2, but some drivers accept 3.0 all the same.
  const bool versionGiven = any_of(
      source.options, [](const std::string& option) { return option.starts_with("-cl-std="); });
  if (!program.module && !versionGiven && program.questions.empty()) {
    arguments.emplace_back("-cl-std=CL3.0");
    std::string ignored;
    program.module =
        runClang(arguments, files, WatchedCodeGen(context, request, reliance), ignored);
    program.questions = unanswered(reliance.questions, source);
  }
  if (!program.module && program.questions.empty())
    program.questions = unanswered(reliance.plainNames, source);
  program.refusal = reliance.refusal;
  return program;
}

void linkInto(ParsedProgram& program, ParsedProgram other) {
  append_range(program.otherFiles, other.otherFiles);
  if (program.refusal.empty()) program.refusal = other.refusal;
  if (program.buildOptions != other.buildOptions)
    program.refusal = "its sources were compiled with different -cl- options; give all the same";
  if (!other.module || Linker::linkModules(*program.module, std::move(other.module))) {
    program.module.reset();
    program.diagnostics = other.diagnostics + "error: its sources cannot be linked";
  }
}

}  // namespace

ParsedProgram parseOpenCl(const CompileRequest& request, LLVMContext& context) {
  ParsedProgram program = parseOneSource(request, context);
  for (const auto [index, source] : enumerate(request.source.linked)) {
    if (!program.module || !program.questions.empty()) break;
    ParsedProgram other = parseOneSource(
        {.source = source, .target = request.target, .asksDriver = request.asksDriver}, context);
    other.askingSource = static_cast<uint32_t>(index + 1);
    if (!other.questions.empty()) return other;
    linkInto(program, std::move(other));
  }
  return program;
}

}  // namespace twofold::compiler
