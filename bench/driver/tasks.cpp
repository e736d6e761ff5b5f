#include "tasks.h"

#include <atomic>
#include <csignal>
#include <functional>
#include <future>
#include <thread>

#include "shim.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::bench {
namespace {

constexpr const char* kSpecTypes = "types.containerd.io/opencontainers/runtime-spec/1/";

template <typename Request = pb::ProcessRef>
Request request_for(const Bundle& bundle, const std::string& exec_id = "") {
  Request request;
  request.set_id(bundle.id());
  if constexpr (requires { request.exec_id(); }) request.set_exec_id(exec_id);
  return request;
}

void await_success(TaskClient& client, const Bundle& bundle, const pb::ProcessRef& process) {
  const auto status = client.call<pb::WaitResponse>("Wait", process).exit_status();
  if (status != 0) fail(Code::Internal, "{} exited with {}: {}", bundle.id(), status, quote(bundle.take_output()));
}

void run_task(TaskClient& client, const Bundle& bundle, Samples& samples) {
  const auto task = request_for(bundle);
  samples.time("Create", [&] { client.call("Create", bundle.create_request()); });
  samples.time("Start", [&] { client.call("Start", task); });
  samples.time("Wait", [&] { await_success(client, bundle, task); });
  samples.time("Delete", [&] { client.call("Delete", task); });
}

// Shares `count` turns among one thread for each container.
void take_turns(const Plan& plan, Samples& samples, const std::function<void(std::size_t, const Bundle&)>& turn) {
  std::atomic<int> left = plan.count;
  const auto work = [&](std::size_t worker) {
    while (left-- > 0) {
      const Bundle bundle(plan, plan.containers[worker], "tasks");
      samples.time("cycle", [&] { turn(worker, bundle); });
      bundle.expect_output(plan.expected_output);
    }
  };
  samples.time("total", [&] {
    std::vector<std::future<void>> workers;
    workers.reserve(plan.containers.size());
    while (workers.size() < plan.containers.size()) {
      workers.push_back(std::async(std::launch::async, work, workers.size()));
    }
    for (auto& worker : workers) worker.get();
  });
}

// Starts a shim, hands its endpoint to `use`, and ends it.
void with_shim(const Plan& plan, const Bundle& bundle, const std::function<void(const Endpoint&)>& use) {
  const Endpoint endpoint = start_shim(plan, bundle);
  TaskClient client(plan, endpoint);
  use(endpoint);
  client.shut_down(bundle.id());
  delete_shim(plan, bundle);
}

// Runs a task that is not timed, and returns the shim's pid, for which Connect needs a task to ask about.
std::uint32_t warm_up(const Plan& plan, TaskClient& client) {
  const Bundle bundle(plan, plan.containers.front(), "tasks");
  const auto task = request_for(bundle);
  client.call("Create", bundle.create_request());
  const auto pid = client.call<pb::ConnectResponse>("Connect", task).shim_pid();
  client.call("Start", task);
  await_success(client, bundle, task);
  client.call("Delete", task);
  return pid;
}

// A shim's private memory once it has come to rest, resident or swapped, in KiB.
double resting_memory(std::uint32_t pid) {
  std::this_thread::sleep_for(std::chrono::milliseconds(400));
  const std::string status = read_file(text("/proc/{}/status", pid));
  const auto field = [&](std::string_view name) { return std::stod(status.substr(status.find(name) + name.size())); };
  return field("RssAnon:") + field("VmSwap:");
}

pb::ExecRequest exec_request(const Plan& plan, const Bundle& bundle, const std::string& exec_id) {
  auto request = request_for<pb::ExecRequest>(bundle, exec_id);
  request.set_stdout_uri(bundle.output_path());
  request.set_stderr_uri(bundle.output_path());
  request.mutable_spec()->set_type_url(text("{}Process", kSpecTypes));
  request.mutable_spec()->set_value(plan.exec_process);
  return request;
}

void run_exec(const Plan& plan, TaskClient& client, const Bundle& bundle, const std::string& exec_id) {
  const auto process = request_for(bundle, exec_id);
  client.call("Exec", exec_request(plan, bundle, exec_id));
  client.call("Start", process);
  await_success(client, bundle, process);
  client.call("Delete", process);
  bundle.expect_output(plan.expected_output);
}

void time_other_calls(const Plan& plan, TaskClient& client, const Bundle& bundle, int turn, Samples& samples) {
  const auto time_if_implemented = [&](const std::string& name, const std::function<void()>& action) {
    try {
      samples.time(name, action);
    } catch (const Error& error) {
      // ttrpc-rust answers NotFound for a method that a service lacks.
      if (error.code() != Code::Unimplemented && error.code() != Code::NotFound) throw;
    }
  };
  const auto time_call = [&](const std::string& method, const google::protobuf::MessageLite& request) {
    time_if_implemented(method, [&] { client.call(method, request); });
  };
  // Clients poll Stats, so its median should not be that of a task's first call.
  for (const char* method : {"State", "Connect", "Pids", "Stats", "Stats", "Stats", "Pause", "Resume"}) {
    time_call(method, request_for(bundle));
  }
  auto update = request_for<pb::UpdateRequest>(bundle);
  update.mutable_resources()->set_type_url(text("{}LinuxResources", kSpecTypes));
  update.mutable_resources()->set_value(text(R"({{"memory": {{"limit": {}}}}})", (256 + turn % 2) << 20));
  time_call("Update", update);
  time_call("ResizePty", request_for<pb::ResizePtyRequest>(bundle));
  time_call("CloseIO", request_for<pb::CloseIoRequest>(bundle));
  time_if_implemented("Exec", [&] { run_exec(plan, client, bundle, text("exec-{}", turn)); });
}

}  // namespace

void run_in_one_shim(const Plan& plan, Samples& samples) {
  with_shim(plan, Bundle(plan, plan.containers.front(), "shim"), [&](const Endpoint& endpoint) {
    std::vector<TaskClient> clients;
    clients.reserve(plan.containers.size());
    while (clients.size() < plan.containers.size()) clients.emplace_back(plan, endpoint);
    const auto shim = warm_up(plan, clients.front());
    take_turns(plan, samples,
               [&](std::size_t worker, const Bundle& bundle) { run_task(clients[worker], bundle, samples); });
    samples.add("memory", resting_memory(shim));
  });
}

void run_in_own_shims(const Plan& plan, Samples& samples) {
  take_turns(plan, samples, [&](std::size_t, const Bundle& bundle) {
    Endpoint endpoint;
    samples.time("start", [&] { endpoint = start_shim(plan, bundle); });
    TaskClient client(plan, endpoint);
    run_task(client, bundle, samples);
    samples.time("Shutdown", [&] { client.shut_down(bundle.id()); });
    samples.time("delete", [&] { delete_shim(plan, bundle); });
  });
}

void run_other_calls(const Plan& plan, Samples& samples) {
  with_shim(plan, Bundle(plan, plan.containers.front(), "shim"), [&](const Endpoint& endpoint) {
    TaskClient client(plan, endpoint);
    for (int turn = 0; turn < plan.count; ++turn) {
      const Bundle bundle(plan, plan.containers.front(), "tasks");
      const auto task = request_for(bundle);
      client.call("Create", bundle.create_request());
      client.call("Start", task);
      bundle.expect_output(plan.expected_output);
      time_other_calls(plan, client, bundle, turn, samples);
      auto kill = request_for<pb::KillRequest>(bundle);
      kill.set_signal(SIGKILL);
      samples.time("Kill", [&] {
        client.call("Kill", kill);
        client.call("Wait", task);
      });
      client.call("Delete", task);
    }
  });
}

}  // namespace wherry::bench
