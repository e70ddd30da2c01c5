// Reads JSON strictly. Left to itself, nlohmann/json turns -1 or 2.5 into a count without a word,
// and its errors do not say which key was wrong.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace twofold {

/// A value of a document. Whatever does not fit throws a UsageError that names the file and the
/// key.
class JsonField {
 public:
  static JsonField parse(std::string_view text, const std::string& fileName);

  /// Whether this is an object with that key, null or not.
  bool has(const char* key) const;
  JsonField operator[](const char* key) const;
  /// Nothing, if the key is absent or null.
  std::optional<JsonField> find(const char* key) const;
  std::vector<JsonField> elements() const;

  bool isText() const;
  bool isCount() const;
  bool flag() const;
  uint64_t count() const;
  double seconds() const;
  /// From 0 to 1.
  double share() const;
  std::string text() const;
  std::vector<std::string> texts() const;

  std::string textOr(const char* key, const std::string& absent = "") const;
  std::optional<double> secondsAt(const char* key) const;

  /// `problem` follows the key's name, as in "is not a list".
  [[noreturn]] void reject(const std::string& problem) const;

 private:
  struct Document;

  JsonField(std::shared_ptr<const Document> document, const nlohmann::json& value,
            std::string path);
  std::string pathOf(const char* key) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string path_;
};

/// The text as a record keeps it: with U+FFFD for bytes that are not UTF-8.
std::string validUtf8(const std::string& text);

}  // namespace twofold
