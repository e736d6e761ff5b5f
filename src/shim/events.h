// Task events, delivered to containerd in order and at least once, however long it is away.
#pragma once

#include <deque>
#include <string>

#include "rpc/ttrpc.h"

namespace wherry {

class Events {
 public:
  // Without an address, events go nowhere.
  Events(Loop& loop, std::string address, std::string name_space);

  // `type` is a message of containerd.events.
  void publish(std::string_view topic, std::string_view type, const google::protobuf::MessageLite& event);
  Async<bool> flush(Deadline deadline);

 private:
  Async<> deliver();

  Loop& loop_;
  bool enabled_;
  TtrpcClient client_;
  std::string name_space_;
  std::deque<pb::Request> queue_;
  Condition drained_;
};

}  // namespace wherry
