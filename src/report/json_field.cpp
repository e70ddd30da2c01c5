#include "report/json_field.h"

#include <algorithm>

#include <nlohmann/json.hpp>
#include <twofold/error.h>

#include "support/json_depth.h"
#include "support/text.h"

namespace twofold {

using nlohmann::json;

struct JsonField::Document {
  json root;
  std::string fileName;
};

namespace {

std::string syntaxProblem(std::string_view text, size_t position) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return "is empty";
  if (text[first] != '{' && text[first] != '[') return "is not JSON";
  if (position > text.size()) return "is damaged: it is cut short";
  return formatted("is damaged: invalid JSON in line {}",
                   1 + std::ranges::count(text.substr(0, position - 1), '\n'));
}

}  // namespace

JsonField::JsonField(std::shared_ptr<const Document> document, const json& value, std::string path)
    : document_(std::move(document)), value_(&value), path_(std::move(path)) {}

JsonField JsonField::parse(std::string_view text, const std::string& fileName) {
  if (nestsTooDeeply(text))
    throw UsageError(
        formatted("{} nests more than the limit of {} levels", fileName, kMostJsonDepth));
  try {
    const auto document = std::make_shared<Document>(Document{json::parse(text), fileName});
    return {document, document->root, ""};
  } catch (const json::parse_error& error) {
    throw UsageError(fileName + " " + syntaxProblem(text, error.byte));
  } catch (const json::out_of_range&) {
    throw UsageError(fileName + " is damaged: a number is too large");
  }
}

bool JsonField::has(const char* key) const { return value_->contains(key); }

JsonField JsonField::operator[](const char* key) const {
  if (auto field = find(key)) return *std::move(field);
  JsonField(document_, *value_, pathOf(key)).reject("is missing");
}

std::optional<JsonField> JsonField::find(const char* key) const {
  if (!value_->is_object()) reject("is not an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return JsonField(document_, *found, pathOf(key));
}

std::vector<JsonField> JsonField::elements() const {
  if (!value_->is_array()) reject("is not a list");
  std::vector<JsonField> fields;
  fields.reserve(value_->size());
  for (const json& element : *value_)
    fields.push_back({document_, element, formatted("{}[{}]", path_, fields.size())});
  return fields;
}

bool JsonField::isText() const { return value_->is_string(); }

bool JsonField::isCount() const { return value_->is_number_unsigned(); }

bool JsonField::flag() const {
  if (!value_->is_boolean()) reject("is neither true nor false");
  return value_->get<bool>();
}

uint64_t JsonField::count() const {
  if (!isCount()) reject("is not a whole number of 0 or more");
  return value_->get<uint64_t>();
}

double JsonField::seconds() const {
  constexpr double kLongest = 1e12;  // So that sums stay finite.
  const double time = value_->is_number() ? value_->get<double>() : -1;
  if (time < 0 || time > kLongest) reject("is not a time in seconds");
  return time;
}

double JsonField::share() const {
  const double number = value_->is_number() ? value_->get<double>() : -1;
  if (number < 0 || number > 1) reject("is not a share from 0 to 1");
  return number;
}

std::string JsonField::text() const {
  if (!isText()) reject("is not text");
  return value_->get<std::string>();
}

std::vector<std::string> JsonField::texts() const {
  std::vector<std::string> result;
  for (const JsonField& element : elements()) result.push_back(element.text());
  return result;
}

std::string JsonField::textOr(const char* key, const std::string& absent) const {
  const auto field = find(key);
  return field ? field->text() : absent;
}

std::optional<double> JsonField::secondsAt(const char* key) const {
  const auto field = find(key);
  return field ? std::optional(field->seconds()) : std::nullopt;
}

void JsonField::reject(const std::string& problem) const {
  throw UsageError(formatted("{} is damaged: {} {}", document_->fileName,
                             path_.empty() ? "it" : path_, problem));
}

std::string JsonField::pathOf(const char* key) const {
  return path_.empty() ? key : path_ + "." + key;
}

std::string validUtf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace))
      .get<std::string>();
}

}  // namespace twofold
