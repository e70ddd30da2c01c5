#include "report/page/html.h"

#include "support/text.h"

namespace twofold::page {

Html::Html(const std::string& text) {
  for (const char character : printable(text)) {
    switch (character) {
      case '&': markup_ += "&amp;"; break;
      case '<': markup_ += "&lt;"; break;
      case '>': markup_ += "&gt;"; break;
      case '"': markup_ += "&quot;"; break;
      default: markup_ += character;
    }
  }
}

Html Html::trusted(std::string_view markup) {
  Html html;
  html.markup_ = markup;
  return html;
}

Html operator+(Html first, const Html& second) {
  first += second;
  return first;
}

Html tag(const char* name, const Html& content) { return element(name, {}, content); }

Html styled(const char* name, const char* classes, const Html& content) {
  return element(name, {{"class", classes}}, content);
}

Html element(const char* name, const Attributes& attributes, const Html& content) {
  std::string opening = name;
  for (const auto& [key, value] : attributes)
    opening += formatted(" {}=\"{}\"", key, Html(value).markup());
  return Html::trusted(formatted("<{}>{}</{}>", opening, content.markup(), name));
}

}  // namespace twofold::page
