#include "cli/configuration.h"

#include <twofold/error.h>

#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "support/files.h"
#include "support/text.h"
#include "support/toml.h"

namespace twofold::cli {
namespace {

// A letter or digit of ASCII, or a character from U+00C0 on that is no space or punctuation.
bool holdsWord(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) {
    return std::isalnum(byte) != 0 || (byte > 0xC2 && byte != 0xE2);
  });
}

// The rules travel in one environment variable.
constexpr size_t kMaxBytes = size_t{64} << 10;
constexpr int64_t kFormat = 1;

class Reader {
 public:
  explicit Reader(std::string path) : path_(std::move(path)) {}

  Configuration read() const {
    toml::table root;
    try {
      root = readToml(path_, kMaxBytes);
    } catch (const toml::parse_error& error) {
      fail(error.source(), std::string(error.description()));
    }
    if (const toml::node* format = root.get("format");
        format && format->value_exact<int64_t>() != kFormat)
      fail(format->source(), formatted("this version of Twofold reads only format = {}", kFormat));
    Configuration all;
    for (const auto& [key, node] : root) {
      if (key == "format") continue;
      if (key != "kernel" && key != "accept")
        fail(key.source(),
             formatted("unknown key '{}'; choose from format, [[kernel]], [[accept]]", key.str()));
      if (!node.is_array_of_tables())
        fail(key.source(), formatted("start each rule with [[{}]]", key.str()));
      for (const toml::node& rule : *node.as_array()) {
        if (key == "kernel") {
          all.rules.push_back(ruleIn(*rule.as_table()));
        } else {
          all.acceptances.push_back(acceptanceIn(*rule.as_table()));
        }
      }
    }
    if (all.rules.empty() && all.acceptances.empty())
      throw UsageError(
          formatted("{} holds no rule; start each with [[kernel]] or [[accept]]", path_));
    return all;
  }

 private:
  [[noreturn]] void fail(const toml::source_region& place, const std::string& problem) const {
    throw UsageError(
        formatted("{}:{}:{}: {}", path_, place.begin.line, place.begin.column, problem));
  }

  static std::string textOf(const toml::key& key, const toml::node& node) {
    if (!node.is_string()) throw UsageError(formatted("{} must be text in quotes", key.str()));
    return node.as_string()->get();
  }

  static std::string patternOf(const toml::key& key, const toml::node& node) {
    std::string pattern = textOf(key, node);
    if (pattern.empty() || printable(pattern) != pattern)
      throw UsageError("match must be a kernel's name or a pattern such as \"gemm*\"");
    return pattern;
  }

  // These give false for an unknown key.
  static bool setField(Acceptance& acceptance, const toml::key& key, const toml::node& node) {
    if (key == "match") acceptance.pattern = patternOf(key, node);
    if (key == "because") {
      acceptance.because = join(split(textOf(key, node), " \t\r\n"), " ");
      if (!holdsWord(acceptance.because)) throw UsageError("because must give the reason");
    }
    return key == "match" || key == "because";
  }

  static bool setField(KernelRule& rule, const toml::key& key, const toml::node& node) {
    if (key == "match") {
      rule.pattern = patternOf(key, node);
    } else if (key == "scheme") {
      rule.scheme = parseScheme(textOf(key, node));
    } else if (key == "hash") {
      rule.hash = parseHash(textOf(key, node));
    } else if (key == "fp-every") {
      if (!node.is_integer()) throw UsageError("fp-every must be a whole number, from 1 up");
      rule.fpEvery = parseFpEvery(std::to_string(node.as_integer()->get()));
    } else {
      return false;
    }
    return true;
  }

  template <class Rule>
  Rule fieldsOf(const toml::table& table, const char* keys, const char* requiredKey) const {
    Rule rule;
    for (const auto& [key, node] : table) {
      try {
        if (setField(rule, key, node)) continue;
      } catch (const UsageError& error) {
        fail(node.source(), error.what());
      }
      fail(key.source(), formatted("unknown key '{}'; choose from {}", key.str(), keys));
    }
    for (const char* key : {"match", requiredKey}) {
      if (!table.contains(key)) fail(table.source(), formatted("the rule has no {}", key));
    }
    return rule;
  }

  Acceptance acceptanceIn(const toml::table& table) const {
    return fieldsOf<Acceptance>(table, "match, because", "because");
  }

  KernelRule ruleIn(const toml::table& table) const {
    auto rule = fieldsOf<KernelRule>(table, "match, scheme, hash, fp-every", "scheme");
    if ((rule.hash || rule.fpEvery) && !takesHash(rule.scheme))
      fail(table.source(), "hash and fp-every are only for the schemes inter-fp and auto");
    return rule;
  }

  std::string path_;
};

}  // namespace

Configuration readConfiguration(const std::string& path) { return Reader(path).read(); }

}  // namespace twofold::cli
