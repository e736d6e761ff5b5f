#include "source/entrypoint.h"

#include <unordered_map>

#include "sys/fail.h"

namespace wherry {

std::string entry_path(const std::vector<std::string>& args) {
  return args.empty() ? "" : args.front().substr(0, args.front().find('#'));
}

Entrypoint make_entrypoint(const std::vector<std::string>& args, Source source) {
  Entrypoint entrypoint{"_start", {}, {}, std::move(source)};
  if (args.empty()) return entrypoint;
  const std::string path = entry_path(args);
  entrypoint.arg0 = args.front();
  if (args.front().size() > path.size() + 1) entrypoint.func = args.front().substr(path.size() + 1);
  if (std::string name = std::filesystem::path(path).stem(); !name.empty()) entrypoint.name = std::move(name);
  return entrypoint;
}

std::vector<std::string> guest_environment(const std::vector<std::string>& env, const std::string& cwd) {
  std::vector<std::string> entries;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (std::size_t i = 0; i < env.size(); ++i) {
    const auto equals = env[i].find('=');
    if (equals == 0 || equals == std::string::npos) {
      fail(Code::InvalidArgument, "entry {} of the environment is not of the form NAME=value", i + 1);
    }
    const auto [position, is_new] = positions.emplace(std::string_view(env[i]).substr(0, equals), entries.size());
    if (is_new) entries.emplace_back();
    entries[position->second] = env[i];
  }
  // WASI preview 1 has no working directory, so its C libraries look here.
  if (cwd != "/" && !positions.contains("PWD")) entries.push_back("PWD=" + cwd);
  return entries;
}

}  // namespace wherry
