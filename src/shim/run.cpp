// The `run` action, for `wherry run`: one guest in the jail, with this process in the place of containerd and its shim.
#include <algorithm>
#include <array>
#include <csignal>

#include "guest/app.h"
#include "guest/context.h"
#include "jail/container_files.h"
#include "jail/signals.h"
#include "options/options_text.h"
#include "rpc/messages.h"
#include "run.pb.h"
#include "shim/actions.h"
#include "shim/load_guest.h"
#include "source/choose.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/sockets.h"
#include "sys/workers.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

constexpr std::array kForwardedSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

// Says that a compile is under way, for as long as it lives.
class Progress {
 public:
  void begin(const std::string& name) {
    if (ended_) return;
    ended_ = std::make_shared<Cancellation>();
    run_on_worker([ended = ended_, name = printable(name), began = Clock::now()] {
      if (wait_readable(ended->fd(), after(300ms))) return;
      tell_user(text("wherry: compiling {}", name));
      for (auto pause = 3s; !wait_readable(ended->fd(), after(pause)); pause = std::min(2 * pause, 60s)) {
        tell_user(text("wherry: still compiling after {} s", (Clock::now() - began) / 1s));
      }
    });
  }

  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (ended_) ended_->cancel();
  }

 private:
  std::shared_ptr<Cancellation> ended_;
};

Source source_of(const pb::RunRequest& request, const Spec& spec, const Engine& engine) {
  if (request.has_file()) {
    Source file = File{request.file_path(), take_blob(request.file())};
    check_runnable(file, engine.info());
    return file;
  }
  std::vector<Layer> layers;
  for (const auto& layer : request.layers())
    layers.push_back({to_descriptor(layer.described()), take_blob(layer.blob())});
  auto source = choose_source(layers, find_command(engine, spec), engine.info());
  if (!source)
    fail(Code::InvalidArgument, "{} is a native program, and `wherry run` runs only Wasm",
         quote(spec.process.args.front()));
  return std::move(*source);
}

Settings settings_of(const pb::RunRequest& request, const EngineInfo& engine, const Source& source) {
  Annotations options = to_map(request.options());
  if (request.sockets_are_asked_for() && !is_app(source, engine) && format_of(wasm_of(source)) != Format::Component) {
    std::vector<std::string> addresses;
    for (const auto& socket : request.sockets()) addresses.push_back(socket.address());
    options["listen"] = join(addresses, ",");
  }
  return {engine, options_text(engine, options), {}};
}

// What the guest's process holds that no file backs.
std::uint64_t memory_of(pid_t pid) {
  const std::string status = read_if_exists(AT_FDCWD, text("/proc/{}/status", pid)).value_or("");
  const std::string_view kibibytes = status_field(status, "RssAnon");
  return parse_number<std::uint64_t>(kibibytes.substr(0, kibibytes.find(' '))).value_or(0) << 10;
}

// A user has no cgroup to set a limit in, so this does the kernel's part.
void await_end(const Process& guest, std::optional<std::uint64_t> memory_limit) {
  while (!wait_readable(guest.pidfd(), memory_limit ? after(10ms) : kNever)) {
    if (!memory_limit || memory_of(guest.pid()) <= *memory_limit) continue;
    guest.signal(SIGKILL);
    return tell_user("wherry: the guest used more than --memory, and was killed as a pod would be");
  }
}

}  // namespace

int run_action(const Engine& engine, const CommandLine& line) {
  raise_descriptor_limit();
  const Fd request_file(parse_number<int>(line.operands.empty() ? "" : line.operands.front()).value_or(-1));
  if (!request_file) fail(Code::InvalidArgument, "this action is for `wherry run`");
  const auto request = decode<pb::RunRequest>(read_all(request_file.get(), "the request"));
  const EngineInfo info = engine.info();
  const Spec spec = parse_spec(request.spec(), "/");
  const Source source = source_of(request, spec, engine);
  const Settings settings = settings_of(request, info, source);
  require_enforced(info, settings.options);
  open_log(duplicate(STDERR_FILENO), settings.options.log_level.value_or(LogLevel::Error), "");

  Executables executables;
  const Cancellation never;
  const std::string name = "run";
  JailOrder order{ContainerMode{}, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}};
  if (spec.resources.memory_limit) order.limits.memory_bytes = *spec.resources.memory_limit;
  for (const auto& socket : request.sockets()) order.sockets.push_back({socket.address(), socket.fd()});
  const auto begin = [&] {
    return JailLaunch({executables, info.runner, name, spec.root_path, spec, settings, nullptr}, order, never);
  };

  ReadyJail jail = [&] {
    Progress progress;
    // The name is asked for only when something must be compiled.
    const auto image = [&] {
      progress.begin(is_app(source, info) ? "the app" : name_of(source));
      return request.image();
    };
    const Requester requester{engine, executables, settings, image, kNever, &never};
    JailLaunch first = begin();
    CodeSupply guest(source, std::nullopt);
    guest.supply(requester, spec.process);
    return load_guest(std::move(first), guest, requester, begin);
  }();
  if (request.gate_fd() != 0) {
    send_message(request.gate_fd(), "loaded");
    if (!receive_message(request.gate_fd())) return 1;
  }

  static const int guest_pidfd = jail.process.pidfd();
  for (const int number : kForwardedSignals) (void)std::signal(number, [](int got) { signal_jail(guest_pidfd, got); });
  start_jail(std::move(jail.channel), false, nullptr);
  await_end(jail.process, order.limits.memory_bytes);
  ::_exit(jail.process.reap().number());
}

}  // namespace wherry
