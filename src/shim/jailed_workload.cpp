#include "cache/code_cache.h"
#include "jail/launch.h"
#include "shim/record.h"
#include "shim/workload.h"
#include "source/choose.h"
#include "source/entrypoint.h"
#include "sys/files.h"
#include "sys/span.h"

namespace wherry {
namespace {

std::string cgroups_path_of(const Node& node, const Blueprint& blueprint) {
  if (auto path = blueprint.spec.cgroups_path.value_or(""); !path.empty()) return path;
  const std::string name = text("{}-{}", node.name_space, blueprint.id);
  return (blueprint.settings.options.systemd_cgroup ? ":wherry:" : "/wherry-") + name;
}

void connect(StdioFiles& stdio, bool terminal, const ProcessSpec& process) {
  if (terminal != process.terminal)
    fail(Code::InvalidArgument, "the request and process.terminal disagree about a terminal");
  if (terminal) return stdio.connect_terminal(process.console_size);
  stdio.connect_streams(false);
}

class JailedWorkload : public Workload {
 public:
  JailedWorkload(Node& node, Blueprint blueprint, SourceFinder find_source)
      : node_(node),
        plan_(std::move(blueprint)),
        find_source_(std::move(find_source)),
        cgroup_(cgroups_path_of(node, plan_)) {
    check_jail_support(plan_.spec, plan_.settings.options);
    if (find_source_) require_enforced(node.engine_info, plan_.settings.options);
  }

  void create(Launched& first, bool terminal, const Cancellation& cancellation) override {
    connect(first.stdio, terminal, plan_.spec.process);
    cgroup_.require_unused();
    save_record(plan_.bundle, {plan_.id, cgroups_path_of(node_, plan_), plan_.spec.hooks.contains("poststop")});
    JailOrder order{.stdio = first.stdio.process_fds(), .cancellation = &cancellation};
    if (find_source_) {
      order.program = [&]() -> const Program& {
        if (!program_) supply_code(program_.emplace(std::exchange(find_source_, {})()), cancellation);
        return *program_;
      };
    }
    ReadyJail jail = launch(program_, order);
    pid_ = jail.process.pid();
    first.process = std::move(jail.process);
    channel_ = std::move(jail.channel);
  }

  bool start_at_once() override {
    if (!plan_.spec.hooks.empty()) return false;
    release_jail(std::move(channel_), false, nullptr);
    return true;
  }

  void start(const Cancellation& cancellation) override {
    release_jail(std::move(channel_), plan_.spec.hooks.contains("startContainer"), &cancellation);
    run_hooks("poststart", {plan_.spec, plan_.id, plan_.bundle, pid_}, &cancellation);
  }

  void exec(Launched& exec, const std::string& process_json, bool terminal, int container,
            const Cancellation& cancellation) const override {
    if (!program_) fail(Code::InvalidArgument, "cannot exec in a pod's sandbox container");
    const ProcessSpec process = parse_exec_process(process_json, plan_.spec.process);
    if (!process.unsupported.empty())
      fail(Code::InvalidArgument, "Wherry cannot apply {} to an exec", join(process.unsupported, ", "));
    const RootView root(open_file(text("/proc/{}/root", pid_), O_PATH));
    if (wait_readable(container, Clock::now()))
      fail(Code::FailedPrecondition, "cannot exec in {}: it has stopped", plan_.id);

    const auto other = choose_exec_source(program_->source, plan_.spec.process, process, root, node_.engine_info);
    std::optional<Program> program = other ? Program{*other, {}} : *program_;
    if (!program->compiled) supply_code(*program, cancellation);
    connect(exec.stdio, terminal, process);
    ReadyJail jail = launch(program, {[&]() -> const Program& { return *program; }, exec.stdio.process_fds(),
                                      &cancellation, process_json, container});
    release_jail(std::move(jail.channel), false, &cancellation);
    exec.process = std::move(jail.process);
  }

  void set_paused(bool paused) const override { cgroup_.files().set_frozen(paused); }
  void update(const std::string& resources_json) const override { cgroup_.update(parse_resources(resources_json)); }
  const Cgroup& cgroup() const override { return cgroup_.files(); }

 private:
  CodeCache cache_for(const Program& program) const {
    return {node_.engine, node_.executables, plan_.settings, inputs_of(program.source)};
  }

  void supply_code(Program& program, const Cancellation& cancellation) const {
    Blob wasm = wasm_of(program.source);
    if (node_.engine_info.compilation != Compilation::None) {
      Span span("compile");
      CodeCache cache = cache_for(program);
      program.compiled = cache.find();
      span.set("cache", program.compiled ? "hit" : "miss");
      if (program.compiled) return;
      if (node_.engine_info.compilation == Compilation::Required || plan_.settings.options.wait_for_compile) {
        program.compiled = cache.compile(&cancellation);
        return;
      }
      log(LogLevel::Info, "interpreting, while the module is compiled in the background");
      cache.compile_in_background();
      wasm = cache.wasm();
    }
    // The engine will read the source itself, so it must not change or shrink under it.
    if (auto* file = std::get_if<File>(&program.source)) file->blob = sealed(wasm);
  }

  // `program` is where the order keeps what it supplies.
  ReadyJail launch(std::optional<Program>& program, const JailOrder& order) const {
    const Span span("jail");
    const JailSite site{node_.executables, node_.engine_info.runner, plan_.id, plan_.bundle,
                        plan_.spec,        plan_.settings,           cgroup_};
    try {
      return launch_jail(site, order);
    } catch (const Error& error) {
      if (error.code() != Code::DataLoss || !program || !program->compiled) throw;
      log(LogLevel::Warn, text("compiling again: {}", error.what()));
    }
    if (order.process.empty()) {
      cgroup_.destroy();
      run_hooks("poststop", {plan_.spec, plan_.id, plan_.bundle});
    }
    program->compiled = cache_for(*program).recompile(order.cancellation);
    return launch_jail(site, order);
  }

  Node& node_;
  Blueprint plan_;
  SourceFinder find_source_;
  ContainerCgroup cgroup_;
  std::optional<Program> program_;
  pid_t pid_ = 0;
  Fd channel_;
};

}  // namespace

std::unique_ptr<Workload> make_jailed_workload(Node& node, Blueprint blueprint, SourceFinder find_source) {
  return std::make_unique<JailedWorkload>(node, std::move(blueprint), std::move(find_source));
}

}  // namespace wherry
