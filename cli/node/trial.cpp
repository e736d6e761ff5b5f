#include "node/trial.h"

#include <csignal>
#include <filesystem>
#include <thread>

#include "bootstrap.pb.h"
#include "containerd.pb.h"
#include "oci/json.h"
#include "rpc/grpc.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/sockets.h"
#include "task.pb.h"
#include "trial.pb.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr const char* kNamespace = "wherry-doctor";
constexpr std::string_view kGreeting = "ahoy\n";
constexpr char kExitCode = 42;

// The Spin shim runs only servers.
constexpr std::string_view kSpinApp = R"(spin_manifest_version = 2
application = { name = "trial" }
trigger.http = [{ route = "/", static_response = { body = "ahoy" } }]
)";
constexpr std::string_view kServing = "Serving HTTP";
constexpr auto kServingTimeout = std::chrono::seconds(30);

// Everything here is shorter than 128 bytes, so a length takes one byte.
std::string sized(const std::string& content) { return static_cast<char>(content.size()) + content; }

// In the binary format, which every engine takes. It writes the greeting to stdout and exits with the code.
std::string guest() {
  const std::string wasi = sized("wasi_snapshot_preview1");
  const std::string types = "\3\x60\4\x7f\x7f\x7f\x7f\1\x7f\x60\1\x7f\0\x60\0\0"s;
  const std::string imports = "\2" + wasi + sized("fd_write") + "\0\0"s + wasi + sized("proc_exit") + "\0\1"s;
  const std::string exports = "\2" + sized("memory") + "\2\0"s + sized("_start") + "\0\2"s;
  const std::string write = "\x41\1\x41\0\x41\1\x41\x20\x10\0\x1a"s;  // fd_write(1, 0, 1, 32)
  const std::string exit = "\x41"s + kExitCode + "\x10\1";
  const std::string iovec = "\x08\0\0\0"s + static_cast<char>(kGreeting.size()) + "\0\0\0"s;
  const auto section = [](char id, const std::string& content) { return id + sized(content); };
  return "\0asm\1\0\0\0"s + section(1, types) + section(2, imports) + section(3, "\1\2") + section(5, "\1\0\1"s) +
         section(7, exports) + section(10, "\1" + sized("\0"s + write + exit + "\x0b")) +
         section(11, "\1\0\x41\0\x0b"s + sized(iovec + std::string(kGreeting)));
}

// As strict as a pod of the `restricted` profile, with limits, and with the cgroup driver that kubelet would use.
Json spec_for(const std::string& id, const fs::path& root) {
  Json namespaces = Json::array();
  for (const char* type : {"pid", "ipc", "uts", "mount", "network"}) namespaces.push_back({{"type", type}});
  const std::string cgroup =
      fs::exists("/run/systemd/system") ? text("system.slice:{}:{}", kNamespace, id) : text("/{}/{}", kNamespace, id);
  return {{"ociVersion", "1.1.0"},
          {"root", {{"path", root.string()}, {"readonly", true}}},
          {"process",
           {{"args", {"/guest.wasm"}},
            {"env", {"SPIN_HTTP_LISTEN_ADDR=0.0.0.0:8080"}},
            {"cwd", "/"},
            {"user", {{"uid", 65534}, {"gid", 65534}}},
            {"capabilities", Json::object()},
            {"noNewPrivileges", true}}},
          {"linux",
           {{"namespaces", namespaces},
            {"cgroupsPath", cgroup},
            {"resources", {{"memory", {{"limit", 256 << 20}}}, {"pids", {{"limit", 512}}}}}}}};
}

bool is_spin(const Runtime& runtime) { return runtime.shim.engine == "spin"; }

Fd connect_to(const std::string& address) {
  Fd socket = try_connect(address);
  if (!socket) fail_errno("connect to {}", address);
  return socket;
}

class Trial {
 public:
  explicit Trial(const std::string& address)
      : client_(connect_to(address), "containerd at " + address, {{"containerd-namespace", kNamespace}}) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Each may never have been made, and the namespace may hold another doctor's container.
  ~Trial() {
    attempt("tasks.v1.Tasks/Delete", about(id_));
    attempt("containers.v1.Containers/Delete", about(id_));
    attempt("namespaces.v1.Namespaces/Delete", about(kNamespace));
    std::error_code gone;
    fs::remove_all(folder_, gone);
  }

  void create(const ContainerdConfig& config, const Runtime& runtime) {
    const fs::path root = folder_ / "root";
    make_dirs(root, 0755);
    const fs::path file = root / (is_spin(runtime) ? "spin.toml" : "guest.wasm");
    publish_file(file, is_spin(runtime) ? std::string(kSpinApp) : guest());
    for (const fs::path& path : {root, file}) fs::permissions(path, fs::perms{0755});

    pb::NewContainer record;
    pb::NewContainer::Container& container = *record.mutable_container();
    container.set_id(id_);
    const bool is_listed = !runtime.name.empty();
    container.mutable_runtime()->set_name(is_listed ? config.runtime_string(runtime.name, {"runtime_type"})
                                                    : runtime.shim.path);
    if (config.has_options(runtime.name)) {
      pb::RuntimeOptions options;
      options.set_config_body(config.runtime_options(runtime.name));
      *container.mutable_runtime()->mutable_options() =
          to_any("runtimeoptions.v1.Options", options.SerializeAsString());
    }
    *container.mutable_spec() =
        to_any("types.containerd.io/opencontainers/runtime-spec/1/Spec", spec_for(id_, root).dump());
    call("containers.v1.Containers/Create", record);

    pb::NewTask task;
    task.set_container_id(id_);
    task.set_stdout_uri("file://" + log_.string());
    task.set_stderr_uri(task.stdout_uri());
    task.set_runtime_path(config.runtime_string(runtime.name, {"runtime_path"}));
    call("tasks.v1.Tasks/Create", task);
  }

  void run() {
    call("tasks.v1.Tasks/Start", about(id_));
    const std::uint32_t status = finish();
    if (status != kExitCode || output() != kGreeting) {
      fail(Code::Unknown, "the guest should print {} and exit with {}, but printed {} and exited with {}",
           quote(kGreeting), int{kExitCode}, quote(output()), status);
    }
  }

  void serve() {
    call("tasks.v1.Tasks/Start", about(id_));
    const auto serves = [&] { return output().find(kServing) != std::string::npos; };
    const auto deadline = Clock::now() + kServingTimeout;
    while (!serves() && Clock::now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    kill();
    const std::uint32_t status = finish();
    if (!serves()) {
      fail(Code::Unknown, "the app should serve HTTP, but printed {} and exited with {}", quote(output()), status);
    }
  }

 private:
  std::string output() const { return read_if_exists(AT_FDCWD, log_).value_or(""); }

  // It may have ended already.
  void kill() {
    pb::SignalTask request;
    request.set_container_id(id_);
    request.set_signal(SIGKILL);
    attempt("tasks.v1.Tasks/Kill", request);
  }

  std::uint32_t finish() {
    const auto status = decode<pb::WaitResponse>(call("tasks.v1.Tasks/Wait", about(id_))).exit_status();
    call("tasks.v1.Tasks/Delete", about(id_));  // It waits for the last of the output.
    return status;
  }

  static pb::Query about(const std::string& id) {
    pb::Query request;
    request.set_subject(id);
    return request;
  }

  std::string call(const char* method, const google::protobuf::MessageLite& request) {
    std::string reply;
    client_.call(text("/containerd.services.{}", method), request.SerializeAsString(),
                 [&](std::string_view message) { reply = message; });
    return reply;
  }

  bool attempt(const char* method, const google::protobuf::MessageLite& request) {
    try {
      call(method, request);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  GrpcClient client_;
  std::string id_ = text("trial-{}-{}", ::getpid(), Clock::now().time_since_epoch().count());
  fs::path folder_ = text("/run/wherry-{}", id_);
  fs::path log_ = folder_ / "output";
};

}  // namespace

void run_trial(const ContainerdConfig& config, const Runtime& runtime) {
  Trial trial(config.socket());
  trial.create(config, runtime);
  is_spin(runtime) ? trial.serve() : trial.run();
}

}  // namespace wherry::cli
