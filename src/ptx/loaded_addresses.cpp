#include "ptx/loaded_addresses.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ptx/words.h"

namespace twofold::ptx {
namespace {

using Words = std::vector<std::string_view>;

class Flow {
 public:
  // Labels, predicates and braces may stand before the opcode.
  void add(std::string_view statement) {
    const Words words = wordsIn(statement);
    const auto opcode = std::ranges::find_if(words, [](std::string_view word) {
      return word.front() >= 'a' && word.front() <= 'z' && word.find('.') != word.npos;
    });
    if (opcode == words.end()) return;
    statement.remove_prefix(opcode->end() - statement.begin());
    const std::string_view name = opcode->substr(0, opcode->find('.'));
    const size_t bracket = statement.find('[');
    if (bracket != statement.npos) return addAccess(*opcode, statement, bracket);
    const Words operands(opcode + 1, words.end());
    if (operands.empty() || name == "mul" || name == "shl" || name == "setp") return;
    for (const std::string_view source :
         std::span(operands).subspan(name == "mad" ? operands.size() - 1 : 1)) {
      feeds_[source].push_back(operands.front());
    }
  }

  bool leadsFromLoadToAddress() const {
    std::unordered_set<std::string_view> seen(loaded_.begin(), loaded_.end());
    for (Words open = loaded_; !open.empty();) {
      const std::string_view next = open.back();
      open.pop_back();
      if (addresses_.contains(next)) return true;
      const auto fed = feeds_.find(next);
      if (fed == feeds_.end()) continue;
      for (const std::string_view result : fed->second) {
        if (seen.insert(result).second) open.push_back(result);
      }
    }
    return false;
  }

 private:
  void addAccess(std::string_view opcode, std::string_view operands, size_t bracket) {
    const bool isOfParameter = hasAny(opcode, {".param"});
    if (!isOfParameter && hasAny(opcode, {".u64", ".s64", ".b64"}))
      std::ranges::copy(wordsIn(operands.substr(0, bracket)), std::back_inserter(loaded_));
    // A function may follow what it is passed, and a copy has two addresses.
    const bool allCount = isOfParameter || opcode.starts_with("cp.");
    if (!allCount && hasAny(opcode, {".shared", ".local", ".const"})) return;
    operands.remove_prefix(bracket);
    for (const std::string_view word :
         wordsIn(allCount ? operands : operands.substr(0, operands.find(']'))))
      addresses_.insert(word);
  }

  Words loaded_;
  std::unordered_map<std::string_view, Words> feeds_;
  std::unordered_set<std::string_view> addresses_;
};

}  // namespace

bool followsLoadedAddress(std::string_view ptx) {
  Flow flow;
  while (!ptx.empty()) {
    const std::string_view statement = ptx.substr(0, ptx.find_first_of(";\n"));
    flow.add(statement.substr(0, statement.find("//")));
    ptx.remove_prefix(std::min(statement.size() + 1, ptx.size()));
  }
  return flow.leadsFromLoadToAddress();
}

}  // namespace twofold::ptx
