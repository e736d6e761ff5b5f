#include "wherry/shim_main.h"

#include <cstdio>

#include "compile/compiler.h"
#include "compile/job.h"
#include "jail/steps.h"
#include "shim/actions.h"
#include "shim/rehearsal.h"
#include "sys/fail.h"

namespace wherry {
namespace {

int dispatch(Engine& engine, const CommandLine& line) {
  if (line.action == kJailRole) jail_main(engine);
  if (line.action == kCompilerRole) return compiler_main(engine);
  if (line.action == kJobRole) return job_main(engine);
  if (line.action == kDiagnosisRole) return diagnosis_main(engine);
  if (line.action == "start") return start_action(engine, line);
  if (line.action == "delete") return delete_action(line);
  if (line.action == "warm" || line.action == "warm-image") return warm_action(engine, line);
  if (line.action == "run") return run_action(engine, line);
  if (line.action == "check" || line.action == "check-names") return check_action(engine, line);
  if (line.action == kRehearsalRole) return rehearsal_main(engine, line);
  if (line.action == "describe") return describe_action(engine);
  if (line.action == "check-options") return check_options_action(engine, line);
  if (line.action == "diagnose") return diagnose_action(engine, line);
  if (line.action == "-v") return version_action(engine);
  if (line.action == "-info") return info_action(engine);
  fail(Code::InvalidArgument,
       "this is a containerd shim, which containerd starts: try `ctr run --runtime io.containerd.{}.{}`, or -v for the "
       "version",
       engine.info().name, engine.info().runtime_version);
}

}  // namespace

int shim_main(Engine& engine, int argc, char** argv) {
  try {
    return dispatch(engine, parse_command_line({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    (void)std::fputs(text("{}\n", printable(error.what())).c_str(), stderr);
    return 1;
  }
}

}  // namespace wherry
