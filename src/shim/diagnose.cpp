// What `wherry doctor` asks of a shim: whether a runtime's options are good, and what the engine makes of the node.
#include <unistd.h>

#include <cstdio>

#include "oci/json.h"
#include "options/options.h"
#include "rpc/roles.h"
#include "shim/actions.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr auto kDiagnosisTimeout = std::chrono::minutes(1);

const char* name_of(Finding::Level level) {
  if (level == Finding::Level::Ok) return "ok";
  return level == Finding::Level::Warning ? "warning" : "fault";
}

int print_findings(Engine& engine, const std::string& toml) {
  // An engine may load the node's libraries, and what they print must neither land in the JSON nor follow an error.
  const Fd output = duplicate(STDOUT_FILENO);
  check(::dup2(STDERR_FILENO, STDOUT_FILENO), "redirect stdout");
  (void)std::setvbuf(stdout, nullptr, _IONBF, 0);
  Json findings = Json::array();
  for (const Finding& finding : engine.diagnose(parse_options(engine.info(), toml))) {
    findings.push_back({{"level", name_of(finding.level)},
                        {"subject", finding.subject},
                        {"text", finding.text},
                        {"remedy", finding.remedy}});
  }
  write_all(output.get(), findings.dump(2, ' ', false, Json::error_handler_t::replace) + '\n', "the findings");
  return 0;
}

}  // namespace

int check_options_action(const Engine& engine, const CommandLine& line) {
  const EngineInfo info = engine.info();
  require_enforced(info, parse_options(info, line.read_options(info)));
  return 0;
}

int diagnose_action(Engine& engine, const CommandLine& line) {
  const std::string runner = engine.info().runner;
  if (runner.empty()) return print_findings(engine, line.read_options(engine.info()));

  // It is started as for a container, so it finds the same libraries.
  Executables executables;
  Command command = executables.command(runner, kDiagnosisRole);
  const Fd options = sealed_file("options", line.read_options(engine.info()));
  command.fds = {options.get(), STDOUT_FILENO, STDERR_FILENO};
  const ExitStatus status = run(std::move(command), after(kDiagnosisTimeout)).status;
  if (status.signal != 0) fail(Code::Internal, "{} {}", runner, status.describe());
  return status.code;
}

int diagnosis_main(Engine& engine) { return print_findings(engine, read_at(STDIN_FILENO, 0, kMaxOptionsSize)); }

}  // namespace wherry
