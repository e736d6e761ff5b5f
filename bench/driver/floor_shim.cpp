// A shim that answers containerd and runs nothing. What it costs is the least that any shim can.
#include <cstdio>

#include "channel.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "task.pb.h"
#include "ttrpc.pb.h"

namespace wherry::bench {
namespace {

enum Status : std::uint8_t { kCreated = 1, kStopped = 3 };

// One task at a time on each connection, which ends as soon as it is started.
class EmptyTask {
 public:
  EmptyTask(Channel& channel, const std::string& socket_path) : channel_(channel), socket_path_(socket_path) {}

  void answer(std::uint32_t stream, const pb::Request& request) {
    const std::string& method = request.method();
    if (method == "Create") create(request.payload());
    if (method == "Start") start();
    if (method == "Shutdown") ::unlink(socket_path_.c_str());

    if (method == "Wait" && status_ == kCreated) {
      waiting_.push_back(stream);
    } else if (method == "State") {
      pb::StateResponse state;
      state.set_status(status_);
      channel_.send_reply(stream, state);
    } else if (method == "Connect") {
      pb::ConnectResponse pids;
      pids.set_shim_pid(::getpid());
      pids.set_task_pid(::getpid());
      channel_.send_reply(stream, pids);
    } else {
      channel_.send_reply(stream, pb::Empty());
    }
    if (method == "Shutdown") ::_exit(0);
  }

 private:
  // Clients wait for the outputs to be opened and closed.
  void create(const std::string& payload) {
    pb::CreateRequest request;
    request.ParseFromString(payload);
    for (const auto& path : {request.stdout_uri(), request.stderr_uri()}) {
      if (!path.empty()) outputs_.push_back(open_file(path, O_WRONLY));
    }
    status_ = kCreated;
  }

  void start() {
    status_ = kStopped;
    outputs_.clear();
    for (const auto stream : std::exchange(waiting_, {})) channel_.send_reply(stream, pb::Empty());
  }

  Channel& channel_;
  const std::string& socket_path_;
  Status status_ = kStopped;
  std::vector<Fd> outputs_;
  std::vector<std::uint32_t> waiting_;
};

void start_serving() {
  const std::string socket_path = text("/run/floor-shim-{}", ::getpid());
  const Fd listener = listen_on(socket_path);
  if (check(::fork(), "fork") != 0) {
    write_all(STDOUT_FILENO, "unix://" + socket_path, "stdout");
    return;
  }
  const Fd null = open_file("/dev/null", O_WRONLY);
  ::dup2(null.get(), STDOUT_FILENO);
  ::dup2(null.get(), STDERR_FILENO);
  serve(listener, [&](Channel& channel) {
    EmptyTask task(channel, socket_path);
    pb::Request request;
    while (const auto stream = channel.receive(request)) task.answer(*stream, request);
  });
}

}  // namespace
}  // namespace wherry::bench

int main(int argc, char** argv) try {
  if (std::string_view(argv[argc - 1]) == "start") wherry::bench::start_serving();
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
