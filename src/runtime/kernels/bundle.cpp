#include "runtime/kernels/bundle.h"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sha2.h>
#include <twofold/error.h>

#include "runtime/kernels/program_source.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

constexpr const char* kListFile = "SHA256SUMS";
constexpr const char* kFormatFile = "format";
// It also stands for what a kernel and the runtime expect of each other: see control_block.h.
constexpr const char* kFormat = "twofold bundle 1\n";
constexpr size_t kHashLength = SHA256_DIGEST_STRING_LENGTH - 1;

std::string sha256(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> text{};
  return SHA256Data(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), text.data());
}

// The label is for people; the hash tells the files apart.
std::string stemFor(std::string label, std::string_view identity) {
  constexpr size_t kLongestLabel = 48;
  label.resize(std::min(label.size(), kLongestLabel));
  const auto isPlain = [](char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9');
  };
  std::ranges::replace_if(label, std::not_fn(isPlain), '_');
  return label + "-" + sha256(identity).substr(0, kHashLength / 2);
}

}  // namespace

Bundle::Bundle(const fs::path& directory, bool grows)
    : directory_(fs::absolute(directory)), grows_(grows) {
  std::error_code error;
  if (grows && !fs::exists(directory_ / kListFile, error)) {
    fs::create_directories(directory_, error);
    if (error)
      throw UsageError(formatted("cannot create {}: {}", directory_.string(), error.message()));
    add({{kFormatFile, kFormat}});
  }
  hashes_ = readList();
  const std::optional<std::string> format = read(kFormatFile);
  if (!format) throw UsageError(formatted("{} is not a bundle", directory_.string()));
  if (*format != kFormat) {
    throw UsageError(
        formatted("the bundle {} is of a later format; upgrade Twofold", directory_.string()));
  }
}

Bundle::Hashes Bundle::readList() const {
  const fs::path list = directory_ / kListFile;
  Hashes hashes;
  for (const std::string& line : split(decodeText(readFile(list), list), "\r\n")) {
    // sha256sum marks a file that it read as binary with a star.
    const std::vector<std::string> words = split(line, " \t*");
    if (words.empty()) continue;
    if (words.size() != 2 || words[0].size() != kHashLength ||
        words[1].find('/') != std::string::npos)
      throw UsageError(formatted("{} has a line that is not a hash and a name", list.string()));
    hashes[words[1]] = words[0];
  }
  return hashes;
}

std::string Bundle::readChecked(const std::string& name, const std::string& hash) const {
  const fs::path file = directory_ / name;
  std::optional<std::string> bytes = tryReadFile(file);
  if (bytes && sha256(*bytes) == hash) return std::move(*bytes);
  throw UsageError(formatted("the bundle is damaged: {} {}", file.string(),
                             bytes ? "does not match its hash" : "cannot be read"));
}

void Bundle::verify() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, hash] : hashes_) readChecked(name, hash);
}

std::optional<std::string> Bundle::read(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = hashes_.find(name);
  if (found == hashes_.end()) return std::nullopt;
  return readChecked(name, found->second);
}

void Bundle::add(const std::map<std::string, std::string>& files) {
  const std::scoped_lock lock(mutex_);
  const FileDescriptor folder(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) throwSystemError("cannot open " + directory_.string());
  lockExclusively(folder, directory_);
  std::error_code ignored;
  const bool isNew = !fs::exists(directory_ / kListFile, ignored);
  if (isNew && !fs::is_empty(directory_, ignored))
    throw UsageError(formatted("{} is neither empty nor a bundle", directory_.string()));
  Hashes hashes = isNew ? Hashes() : readList();
  for (const auto& [name, bytes] : files) {
    if (hashes.emplace(name, sha256(bytes)).second) replaceFile(directory_ / name, bytes);
  }
  std::string list;
  for (const auto& [name, hash] : hashes) list += formatted("{}  {}\n", hash, name);
  replaceFile(directory_ / kListFile, list);
  hashes_ = std::move(hashes);
}

CompileResult Bundle::kernel(const CompileRequest& request,
                             const std::function<CompileResult()>& compile) try {
  CompileRequest movable = request;
  movable.source.includes = includesAsSpelled(request.source);
  for (ProgramSource& other : movable.source.linked) other.includes = includesAsSpelled(other);
  const std::string stem = stemFor(request.kernel.empty() ? "twofold" : request.kernel,
                                   lastingIdentity(std::move(movable)));
  const std::string manifestFile = stem + ".json";
  const std::string codeFile =
      stem + (request.source.language == Language::OpenCl ? ".cl" : ".ptx");
  if (grows_ && !read(manifestFile)) {
    const CompileResult result = compile();
    // A source that the front end rejects is kept as such, and runs unprotected.
    if (!result.reproducible && result.error.empty())
      throw Error("it includes a file through a macro, so a change there would go unnoticed");
    add({{manifestFile, toManifestText(result, request.variant)}, {codeFile, result.code}});
  }
  std::optional<CompileResult> result = fromManifestText(read(manifestFile).value_or(""));
  std::optional<std::string> code = read(codeFile);
  if (!result || !code)
    throw Error("not with this source, these options and arguments, this scheme and this device");
  result->code = std::move(*code);
  return std::move(*result);
} catch (const Error& error) {
  throw Unprotectable(ReasonCode::NotInBundle,
                      formatted("it is not in the bundle ({})", error.what()));
}

void Bundle::admitUnprotected(const std::string& kernel, const Reason& reason) {
  if (reason.code == ReasonCode::NotInBundle)
    throw UsageError(formatted("kernel {} is refused: {}", kernel, reason.text));
  if (const std::scoped_lock lock(mutex_); admitted_.contains(kernel)) return;
  const std::string file = stemFor(kernel, kernel) + ".unprotected";
  if (grows_) add({{file, formatted("{}\n{}\n", kernel, reason.text)}});
  if (!read(file)) {
    throw UsageError(
        formatted("kernel {} is refused: the bundle does not let it run unprotected, and {}",
                  kernel, reason.text));
  }
  const std::scoped_lock lock(mutex_);
  admitted_.insert(kernel);
}

}  // namespace twofold
