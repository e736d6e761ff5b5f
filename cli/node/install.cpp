// `wherry install` and `wherry uninstall`.
#include "node/install.h"

#include <algorithm>

#include "io/terminal.h"
#include "node/commands.h"
#include "node/containerd_program.h"
#include "node/file_edits.h"
#include "node/handlers.h"
#include "node/marked_lines.h"
#include "sys/fail.h"

namespace wherry::cli {
namespace {

// The files that the node has now. Those that k0s imports may have gone with its /run.
ContainerdConfig present_files(const Node& node) {
  return node.author() == Author::K0s ? ContainerdConfig() : node.load();
}

// Backups go beside the main file, unless containerd would import them there.
void write(const Node& node, const std::vector<FileEdit>& edits, const std::function<void()>& verify) {
  const ContainerdConfig config = present_files(node);
  const auto backup_path = [&](const std::string& name) {
    return config.would_import(node.beside(name)) ? "/var/lib/wherry/backups/" + name : node.beside(name);
  };
  make_edits(edits, backup_path, verify);
}

// Unset where there is no containerd to ask, or it refuses the files as they are.
std::optional<TomlFile> try_dump(const Node& node) {
  try {
    const auto program = node.containerd();
    return program ? std::optional(dump_config(*program, node.config)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void say_what_follows(const Node& node, bool dry_run) {
  if (dry_run) return say("This was a dry run, so nothing was changed.");
  if (node.author() == Author::K0s) return say("k0s restarts containerd by itself. Running containers keep running.");
  say("Restart {} for this to take effect. Running containers keep running.", node.service());
}

void remark_on(const Node& node) {
  const ContainerdConfig config = present_files(node);
  if (config.cri_is_disabled()) remark("note: disabled_plugins turns CRI off, so only ctr and its like can run Wasm");
  for (const TomlFile& file : config.files) {
    if (text_start(file.document()) > 0) {
      remark("note: {} begins with a byte-order mark, which containerd 2 refuses", file.path());
    }
  }
  if (node.daemon) return;
  for (const Daemon& daemon : running_containerds()) {
    remark("note: the containerd that is running reads {}, not {}", daemon.config, node.config);
  }
}

}  // namespace

void remark_on_rivals(const Node& node, const std::vector<Shim>& shims) {
  for (const Shim& shim : shims) {
    for (const std::string& handler : shared_handlers(shim)) {
      if (const auto rival = rival_in(present_files(node), shim, handler)) {
        remark("note: the runtime {} keeps running {}; the handler {} runs Wherry's shim", handler, *rival,
               kOwnSpinHandler);
      }
    }
  }
}

void carry_out(const Node& node, const Plan& plan) {
  show_edits(plan.edits);
  // Versions differ in how they merge and migrate files, and only containerd knows for sure.
  const std::optional<TomlFile> before = plan.repairs ? std::nullopt : try_dump(node);
  write(node, plan.edits, [&] {
    if (!before) return;
    const auto disturbed = disturbed_settings(*before, dump_config(node.containerd().value_or(""), node.config));
    if (disturbed.empty()) return;
    fail(Code::FailedPrecondition, "with those lines this containerd would change {}, so they were taken out again",
         join(disturbed, ", "));
  });
}

void install(const NodePaths& paths, bool dry_run) {
  const std::vector<Shim> shims = require_shims(paths.shim_dir);
  const Node node = Node::find(paths.config);
  const Plan plan = plan_install(node, shims);
  if (plan.edits.empty()) {
    std::vector<std::string> engines;
    std::ranges::transform(shims, std::back_inserter(engines), &Shim::engine);
    say("Nothing to change; already registered: {}", join(engines, ", "));
  } else {
    dry_run ? show_edits(plan.edits) : carry_out(node, plan);
    say_what_follows(node, dry_run);
  }
  remark_on(node);
  remark_on_rivals(node, shims);
}

void uninstall(const NodePaths& paths, bool dry_run) {
  const Node node = Node::find(paths.config);
  const std::vector<FileEdit> edits = plan_uninstall(node);
  if (edits.empty()) return say("Nothing to change; there is nothing from `wherry install` to take out.");
  show_edits(edits);
  if (!dry_run) write(node, edits, [] {});
  say_what_follows(node, dry_run);
}

}  // namespace wherry::cli
