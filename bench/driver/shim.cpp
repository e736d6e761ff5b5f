#include "shim.h"

#include <sys/mount.h>

#include <array>
#include <filesystem>
#include <thread>

#include "bootstrap.pb.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"
#include "ttrpc.pb.h"

namespace wherry::bench {
namespace {

Fd bootstrap_params(const Plan& plan, const Bundle& bundle) {
  pb::BootstrapParams params;
  params.set_instance_id(bundle.id());
  params.set_containerd_namespace(plan.containerd_namespace);
  params.set_ttrpc_address(plan.events_address());
  params.set_grpc_address(plan.containerd_address);
  Pipe pipe = make_pipe();
  write_all(pipe.write.get(), params.SerializeAsString(), "the shim's input");
  return std::move(pipe.read);
}

std::string run_shim(const Plan& plan, const Bundle& bundle, const std::string& action) {
  // Each thread needs a working directory of its own, which the shim inherits.
  check(::unshare(CLONE_FS), "unshare the working directory");
  check(::chdir(bundle.path().c_str()), "enter {}", bundle.path());
  const Fd input = action == "start" ? bootstrap_params(plan, bundle) : Fd();
  Command command{.args = {plan.shim, "-namespace", plan.containerd_namespace, "-address", plan.containerd_address,
                           "-publish-binary", "containerd", "-id", bundle.id()},
                  .env = own_environment(),
                  .fds = {input.get()}};
  if (action == "delete") command.args.insert(command.args.end(), {"-bundle", bundle.path()});
  command.args.push_back(action);
  command.env.insert(command.env.end(),
                     {"TTRPC_ADDRESS=" + plan.events_address(), "GRPC_ADDRESS=" + plan.containerd_address,
                      "NAMESPACE=" + plan.containerd_namespace, "MAX_SHIM_VERSION=2"});
  const RunResult result = run(command, after(kPatience));
  if (result.status.number() != 0) {
    fail(Code::Internal, "{} {} {}: {}", plan.shim, action, result.status.describe(), quote(result.output));
  }
  return result.output;
}

}  // namespace

Bundle::Bundle(const Plan& plan, const Container& container, const std::string& name)
    : container_(container), path_(text("{}/{}/{}", plan.folder, name, container.id)) {
  make_dirs(path_ + "/rootfs", 0711);
  make_dirs(path_ + "/work", 0711);
  publish_file(path_ + "/config.json", container.spec);
  std::filesystem::create_symlink("/dev/null", path_ + "/log");
  check(::mkfifo(output_path().c_str(), 0600), "make {}", output_path());
  output_ = open_file(output_path(), O_RDWR | O_NONBLOCK);
}

Bundle::~Bundle() {
  const std::string rootfs = path_ + "/rootfs";
  ::umount2(rootfs.c_str(), MNT_DETACH);
  std::error_code ignored;
  if (::rmdir(rootfs.c_str()) == 0) std::filesystem::remove_all(path_, ignored);
}

pb::CreateRequest Bundle::create_request() const {
  pb::CreateRequest request;
  request.set_id(id());
  request.set_bundle(path_);
  request.mutable_rootfs()->Add(container_.rootfs.begin(), container_.rootfs.end());
  request.set_stdout_uri(output_path());
  request.set_stderr_uri(output_path());
  return request;
}

std::string Bundle::take_output() const {
  std::array<char, 4096> chunk{};
  const auto count = ::read(output_.get(), chunk.data(), chunk.size());
  return {chunk.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

void Bundle::expect_output(const std::string& expected) const {
  std::string output = take_output();
  while (output.size() < expected.size() && wait_readable(output_.get(), after(kPatience))) output += take_output();
  if (output != expected) fail(Code::Internal, "{} printed {}", id(), quote(output));
}

TaskClient::TaskClient(const Plan& plan, const Endpoint& endpoint)
    : plan_(plan), service_(endpoint.service), channel_(Channel::dial(endpoint.address)) {}

std::string TaskClient::exchange(const std::string& method, const google::protobuf::MessageLite& request) {
  pb::Request envelope;
  envelope.set_service(service_);
  envelope.set_method(method);
  envelope.set_payload(request.SerializeAsString());
  pb::KeyValue& metadata = *envelope.add_metadata();
  metadata.set_key("containerd-namespace-ttrpc");
  metadata.set_value(plan_.containerd_namespace);
  channel_.send_request(std::exchange(next_stream_, next_stream_ + 2), envelope);

  pb::Response response;
  if (!channel_.receive(response)) fail(Code::Unavailable, "{}: the shim closed the connection", method);
  if (response.status().code() != 0) {
    fail(static_cast<Code>(response.status().code()), "{}: {}", method, response.status().message());
  }
  return response.payload();
}

void TaskClient::shut_down(const std::string& id) {
  pb::ProcessRef request;
  request.set_id(id);
  try {
    call("Shutdown", request);
  } catch (const Error& error) {
    // A shim may exit before it answers.
    if (error.code() != Code::Unavailable) throw;
  }
  pb::Response none;
  channel_.receive(none);
}

// The answer is the address alone, JSON that holds it, or a BootstrapResult: the version, the address, then field 3.
Endpoint start_shim(const Plan& plan, const Bundle& bundle) {
  const std::string answer = run_shim(plan, bundle, "start");
  const auto start = answer.find("unix://");
  if (start == std::string::npos) fail(Code::Internal, "{} gave no address: {}", plan.shim, quote(answer));
  const bool third = answer.starts_with("\x08\x03") || answer.find(R"("version":3)") != std::string::npos;
  return {answer.substr(start, answer.find_first_of("\"\n\x1a", start) - start),
          third ? "containerd.task.v3.Task" : "containerd.task.v2.Task"};
}

void delete_shim(const Plan& plan, const Bundle& bundle) { run_shim(plan, bundle, "delete"); }

void discard_events(const Plan& plan) {
  std::thread([listener = listen_on(plan.events_address())] {
    serve(listener, [](Channel& channel) {
      pb::Request request;
      while (const auto stream = channel.receive(request)) channel.send_reply(*stream, pb::Empty());
    });
  }).detach();
}

}  // namespace wherry::bench
