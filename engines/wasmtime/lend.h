// Views of C++ values in the forms that the bridge reads.
#pragma once

#include <string_view>
#include <vector>

#include "bridge.h"

namespace wherry::bridge {

template <typename Items>
Slice<typename Items::value_type> lend(const Items& items) {
  return {items.data(), items.size()};
}

inline Text lend_text(std::string_view text) { return {text.data(), text.size()}; }

template <typename Strings>
std::vector<Text> lend_each(const Strings& strings) {
  std::vector<Text> texts;
  texts.reserve(strings.size());
  for (const auto& string : strings) texts.push_back(lend_text(string));
  return texts;
}

}  // namespace wherry::bridge
