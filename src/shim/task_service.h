// containerd's Task service: decodes each call and hands it to the container that it is about.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "shim/container.h"
#include "ttrpc.pb.h"

namespace wherry {

class TaskService {
 public:
  // `on_shutdown` is called when containerd asks for it and no container is left. `spans` may be null.
  TaskService(Pod& pod, Children& children, Events& events, const SpanSink* spans, std::function<void()> on_shutdown)
      : pod_(pod), children_(children), events_(events), spans_(spans), on_shutdown_(std::move(on_shutdown)) {}

  Async<std::string> handle(const pb::Request& request);

 private:
  std::shared_ptr<Container> find(const std::string& id) const;
  void forget(const std::string& id, const std::shared_ptr<Container>& container);
  Async<std::string> create(const std::string& payload, Deadline deadline, const TraceContext& trace);
  Async<std::string> call_and_wait(const pb::Request& request, const pb::ProcessRef& target, const TraceContext& trace);
  std::optional<std::string> call_at_once(const pb::Request& request, const pb::ProcessRef& target);

  Pod& pod_;
  Children& children_;
  Events& events_;
  const SpanSink* spans_;
  std::function<void()> on_shutdown_;
  bool shut_down_ = false;
  std::map<std::string, std::shared_ptr<Container>> containers_;
};

}  // namespace wherry
