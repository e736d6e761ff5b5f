#include "shim/command_line.h"

#include <algorithm>
#include <array>
#include <map>

#include "compile/compiler.h"
#include "compile/job.h"
#include "jail/steps.h"
#include "options/node_options.h"
#include "options/options.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {

std::string CommandLine::read_options(const EngineInfo& engine) const {
  return node_options(engine, options_file.empty() ? "" : read_file(options_file, kMaxOptionsSize));
}

CommandLine parse_command_line(const std::vector<std::string>& arguments) {
  constexpr std::array actions{"start",         "delete",   "warm",         "warm-image", "describe",
                               "check-options", "diagnose", kDiagnosisRole, kJailRole,    kCompilerRole,
                               kJobRole,        "check",    "check-names",  "run",        kRehearsalRole};
  CommandLine line;
  std::string unused;
  const std::map<std::string, std::string*> valued{
      {"namespace", &line.name_space}, {"address", &line.address},      {"id", &line.id},
      {"bundle", &line.bundle},        {"options", &line.options_file}, {"publish-binary", &unused},
      {"guest", &line.guest_file}};
  for (auto next = arguments.begin(); next != arguments.end(); ++next) {
    if (std::ranges::count(actions, *next) > 0) {
      line.action = *next;
      line.operands.assign(next + 1, arguments.end());
      break;
    }
    if (!next->starts_with('-')) continue;
    const std::string flag = next->substr(next->starts_with("--") ? 2 : 1);
    const std::string name = flag.substr(0, flag.find('='));
    if (name == "v" || name == "version") line.action = "-v";
    if (name == "info") line.action = "-info";
    if (name == "debug") line.debug = flag != "debug=false";
    const auto target = valued.find(name);
    if (target == valued.end()) continue;
    if (name == flag && ++next == arguments.end()) fail(Code::InvalidArgument, "the flag -{} needs a value", name);
    *target->second = name == flag ? *next : flag.substr(name.size() + 1);
  }
  return line;
}

}  // namespace wherry
