#include "record/notice_board.h"

#include <algorithm>
#include <cstring>

namespace twofold {

void NoticeBoard::post(Kind kind, std::initializer_list<std::string_view> parts) {
  decltype(Notice::text) text{};
  size_t length = 0;
  for (const std::string_view part : parts)
    length += part.copy(text.data() + length, text.size() - length);
  Section& section = kind == Kind::Stop ? stops_ : gaps_;
  const auto isSame = [&](const Notice& notice) {
    return notice.kind == kind && notice.text == text;
  };
  if (std::ranges::any_of(section.notices, isSame)) return;
  const uint64_t index = section.claimed++;
  if (index >= section.notices.size()) return;
  section.notices.at(index).text = text;
  section.notices.at(index).kind = kind;
}

void NoticeBoard::mergeInto(RunRecord& record) const {
  const auto merge = [](const Section& section, std::vector<std::string>& texts) {
    for (const Notice& notice : section.notices) {
      if (notice.kind == Kind::None) continue;
      const std::string text(notice.text.data(), strnlen(notice.text.data(), notice.text.size()));
      if (std::ranges::count(texts, text) == 0) texts.push_back(text);
    }
    if (section.claimed > section.notices.size()) texts.emplace_back("and more of these");
  };
  merge(gaps_, record.gaps);
  merge(stops_, record.stops);
}

}  // namespace twofold
