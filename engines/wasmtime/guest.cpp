#include "guest.h"

namespace wherry {

using bridge::lend;

std::vector<bridge::Text> lend_each(const std::vector<std::string>& strings) {
  std::vector<bridge::Text> texts;
  texts.reserve(strings.size());
  for (const std::string& string : strings) texts.push_back(lend(string));
  return texts;
}

Guest::Guest(const RuntimeContext& context) : args_(lend_each(context.args())), envs_(lend_each(context.envs())) {
  for (const Preopen& preopen : context.options().preopens)
    preopens_.push_back({lend(preopen.path), preopen.read_only});
  guest_ = {.args = lend(args_), .envs = lend(envs_), .cwd = lend(context.cwd()), .preopens = lend(preopens_)};
}

}  // namespace wherry
