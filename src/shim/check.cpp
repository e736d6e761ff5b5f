// The `check` action: whether a container of this guest would start, as JSON.
#include <unistd.h>

#include "guest/context.h"
#include "guest/verdict.h"
#include "oci/json.h"
#include "shim/actions.h"
#include "shim/rehearsal.h"
#include "source/choose.h"
#include "sys/files.h"

namespace wherry {
namespace {

// Returns what else there is to say of a guest that starts.
std::string judge(const Engine& engine, const CommandLine& line) {
  const EngineInfo info = engine.info();
  const Settings settings(info, line.read_options(info), {});
  const Candidate guest = with_its_app(engine, read_candidate(line.guest_file));
  if (std::holds_alternative<File>(guest.source) && format_of(wasm_of(guest.source)) == Format::Native) {
    if (settings.options.allow_native) return "as a native program, through runc or crun";
    fail(Code::InvalidArgument, "the command is a native program, and the option allow_native is false");
  }
  require_enforced(info, settings.options);
  check_runnable(guest.source, info);
  check_names(engine, context_of(guest, settings.options), Occasion::Inspection);
  if (line.action == "check") rehearse(engine, settings, guest, Occasion::Inspection);
  return "";
}

}  // namespace

int check_action(const Engine& engine, const CommandLine& line) {
  raise_descriptor_limit();
  Json verdict;
  try {
    const std::string remark = judge(engine, line);
    verdict = {{"runs", true}, {"reason", remark}};
  } catch (const Error& error) {
    // These are about the attempt, not about the guest.
    const bool cannot_tell = error.code() == Code::Unimplemented || error.code() == Code::Unknown;
    verdict = {{"runs", cannot_tell ? Json() : Json(false)}, {"reason", error.what()}};
  }
  write_all(STDOUT_FILENO, verdict.dump(2, ' ', false, Json::error_handler_t::replace) + '\n', "the verdict");
  return 0;
}

}  // namespace wherry
