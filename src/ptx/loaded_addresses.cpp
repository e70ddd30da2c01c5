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
using WordSet = std::unordered_set<std::string_view>;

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
      if (source.find_first_of("%-0123456789") != 0) bases_.push_back(source);
    }
  }

  bool leadsFromLoadToAddress() const {
    const WordSet loaded = fedBy(loaded_);
    const WordSet based = fedBy(bases_);
    return std::ranges::any_of(passed_, [&](auto word) { return loaded.contains(word); }) ||
           std::ranges::any_of(followed_, [&](std::string_view word) {
             return loaded.contains(word) || (word.starts_with('%') && !based.contains(word));
           });
  }

 private:
  void addAccess(std::string_view opcode, std::string_view operands, size_t bracket) {
    const bool isOfParameter = hasAny(opcode, {".param"});
    if (hasAny(opcode, {".u64", ".s64", ".b64"})) {
      std::ranges::copy(wordsIn(operands.substr(0, bracket)),
                        std::back_inserter(isOfParameter ? bases_ : loaded_));
    }
    operands.remove_prefix(bracket);
    // A function may follow what it is passed, and a copy has two addresses.
    if (isOfParameter || opcode.starts_with("cp.")) {
      std::ranges::copy(wordsIn(operands), std::back_inserter(passed_));
    } else if (!hasAny(opcode, {".shared", ".local", ".const"})) {
      std::ranges::copy(wordsIn(operands.substr(0, operands.find(']'))),
                        std::back_inserter(followed_));
    }
  }

  WordSet fedBy(Words open) const {
    WordSet seen(open.begin(), open.end());
    while (!open.empty()) {
      const auto fed = feeds_.find(open.back());
      open.pop_back();
      if (fed == feeds_.end()) continue;
      for (const std::string_view result : fed->second) {
        if (seen.insert(result).second) open.push_back(result);
      }
    }
    return seen;
  }

  Words loaded_;
  /// Parameters and variables, from which an ordinary address starts.
  Words bases_;
  std::unordered_map<std::string_view, Words> feeds_;
  Words followed_;
  Words passed_;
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
