#include "jail/hooks.h"

#include "oci/json.h"
#include "sys/files.h"
#include "sys/process.h"
#include "wherry/log.h"

namespace wherry {
namespace {

const char* status_at(const std::string& stage) {
  if (stage == "startContainer") return "created";
  if (stage == "poststart") return "running";
  return stage == "poststop" ? "stopped" : "creating";
}

void run_hook(const Hook& hook, const std::string& stage, const HookContext& context,
              const Cancellation* cancellation) {
  Json state{{"ociVersion", context.spec.version},
             {"id", context.id},
             {"status", status_at(stage)},
             {"bundle", context.bundle},
             {"annotations", context.spec.annotations}};
  if (context.pid != 0) state["pid"] = context.pid;
  const Fd input = sealed_file("state", state.dump());

  const bool inside = stage == "startContainer";
  Command command{.args = hook.args, .env = hook.env, .path = hook.path, .fds = {input.get()}};
  if (command.args.empty()) command.args = {hook.path};
  if (command.env.empty()) command.env = inside ? context.spec.process.env : own_environment();
  if (!inside && stage != "createContainer") command.cwd = context.bundle;
  const Deadline deadline = hook.timeout_seconds > 0 ? after(std::chrono::seconds(*hook.timeout_seconds)) : kNever;
  const RunResult result = run(command, deadline, cancellation);
  if (result.status.number() != 0)
    fail(Code::Unknown, "{} {}: {}", hook.path, result.status.describe(), trim(result.output));
}

}  // namespace

void run_hooks(const std::string& stage, const HookContext& context, const Cancellation* cancellation) {
  const auto hooks = context.spec.hooks.find(stage);
  if (hooks == context.spec.hooks.end()) return;
  for (const auto& hook : hooks->second) {
    try {
      run_hook(hook, stage, context, cancellation);
    } catch (const Error& error) {
      const std::string message = text("{} hook: {}", stage, error.what());
      if (stage != "poststop") throw Error(error.code(), message);
      log(LogLevel::Warn, message);
    }
  }
}

}  // namespace wherry
