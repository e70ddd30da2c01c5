// Markup that is safe by construction: every string that becomes Html is escaped, and names of
// tags, attributes and classes are literals.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace twofold::page {

class Html {
 public:
  Html() = default;
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}

  /// Only for what is compiled into Twofold.
  static Html trusted(std::string_view markup);

  const std::string& markup() const { return markup_; }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

 private:
  std::string markup_;
};

Html operator+(Html first, const Html& second);

using Attributes = std::vector<std::pair<const char*, std::string>>;

Html tag(const char* name, const Html& content);
Html styled(const char* name, const char* classes, const Html& content);
Html element(const char* name, const Attributes& attributes, const Html& content = {});

}  // namespace twofold::page
