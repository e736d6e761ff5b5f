#include "shim/events.h"

#include "events.pb.h"
#include "rpc/messages.h"
#include "wherry/log.h"

namespace wherry {

Events::Events(Loop& loop, std::string address, std::string name_space)
    : loop_(loop),
      enabled_(!address.empty()),
      client_(loop, std::move(address)),
      name_space_(std::move(name_space)),
      drained_(loop) {}

void Events::publish(std::string_view topic, std::string_view type, const google::protobuf::MessageLite& event) {
  if (!enabled_) return;
  pb::ForwardRequest forward;
  pb::Envelope& envelope = *forward.mutable_envelope();
  *envelope.mutable_timestamp() = to_timestamp(std::chrono::system_clock::now());
  envelope.set_containerd_namespace(name_space_);
  envelope.set_topic(text("/tasks/{}", topic));
  *envelope.mutable_event() = to_any(text("containerd.events.{}", type), event.SerializeAsString());

  pb::Request& request = queue_.emplace_back();
  request.set_service("containerd.services.events.ttrpc.v1.Events");
  request.set_method("Forward");
  request.set_payload(forward.SerializeAsString());
  from_map({{"containerd-namespace-ttrpc", name_space_}}, *request.mutable_metadata());
  if (queue_.size() == 1) detach(loop_, deliver());
}

Async<> Events::deliver() {
  using namespace std::chrono_literals;
  for (auto pause = 0ms; !queue_.empty();) {
    const auto response = co_await client_.call(queue_.front());
    if (!response) {
      co_await sleep_for(loop_, pause);
      pause = std::clamp(pause * 2, 10ms, 500ms);
      continue;
    }
    if (response->status().code() != 0)
      log(LogLevel::Warn, "containerd refused an event: " + response->status().message());
    queue_.pop_front();
    pause = 0ms;
  }
  drained_.notify();
}

Async<bool> Events::flush(Deadline deadline) {
  return drained_.until([this] { return queue_.empty(); }, deadline);
}

}  // namespace wherry
