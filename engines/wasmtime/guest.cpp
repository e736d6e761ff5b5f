#include "guest.h"

namespace wherry {

using bridge::lend;

Guest::Guest(const RuntimeContext& context) {
  for (const std::string& arg : context.args()) args_.push_back(lend(arg));
  for (const std::string& env : context.envs()) envs_.push_back(lend(env));
  for (const Preopen& preopen : context.options().preopens)
    preopens_.push_back({lend(preopen.path), preopen.read_only});
  guest_ = {.args = lend(args_), .envs = lend(envs_), .cwd = lend(context.cwd()), .preopens = lend(preopens_)};
}

}  // namespace wherry
