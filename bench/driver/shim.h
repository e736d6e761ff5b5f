// containerd's side of a shim: the bundle, the `start` and `delete` commands, and the calls of the Task API.
#pragma once

#include <string>

#include "channel.h"
#include "plan.h"
#include "rpc/messages.h"

namespace wherry::bench {

// The folder of one task, gone with this object.
class Bundle {
 public:
  Bundle(const Plan& plan, const Container& container, const std::string& name);
  Bundle(const Bundle&) = delete;
  Bundle& operator=(const Bundle&) = delete;
  ~Bundle();

  const std::string& id() const { return container_.id; }
  const std::string& path() const { return path_; }
  std::string output_path() const { return path_ + "/output"; }
  pb::CreateRequest create_request() const;

  // What was written to stdout and stderr since the last call.
  std::string take_output() const;
  void expect_output(const std::string& expected) const;

 private:
  const Container& container_;
  std::string path_;
  Fd output_;
};

struct Endpoint {
  std::string address;
  std::string service;
};

// A connection to a shim's Task service.
class TaskClient {
 public:
  TaskClient(const Plan& plan, const Endpoint& endpoint);

  template <typename Reply = pb::Empty>
  Reply call(const std::string& method, const google::protobuf::MessageLite& request) {
    return decode<Reply>(exchange(method, request));
  }

  // Returns once the shim has closed the connection.
  void shut_down(const std::string& id);

 private:
  std::string exchange(const std::string& method, const google::protobuf::MessageLite& request);

  const Plan& plan_;
  std::string service_;
  Channel channel_;
  std::uint32_t next_stream_ = 1;
};

Endpoint start_shim(const Plan& plan, const Bundle& bundle);
void delete_shim(const Plan& plan, const Bundle& bundle);

// Accepts and drops the shims' events for the rest of this process's life.
void discard_events(const Plan& plan);

}  // namespace wherry::bench
