#include "containerd.pb.h"
#include "rpc/grpc.h"
#include "sys/fail.h"
#include "sys/sockets.h"
#include "tasks.h"

namespace wherry::bench {

void run_cri_stats(const Plan& plan, Samples& samples) {
  Fd socket = try_connect(plan.containerd_address);
  check(socket.get(), "connect to {}", plan.containerd_address);
  GrpcClient containerd(std::move(socket), "containerd", {});
  pb::Query query;
  query.set_subject(plan.containers.front().id);
  const std::string request = query.SerializeAsString();
  for (int turn = 0; turn < plan.count; ++turn) {
    samples.time("stats", [&] {
      containerd.call("/runtime.v1.RuntimeService/ContainerStats", request, [](std::string_view /*reply*/) {});
    });
  }
}

}  // namespace wherry::bench
