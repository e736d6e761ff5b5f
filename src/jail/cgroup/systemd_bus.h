// Calls to systemd's manager. sd-bus is loaded only while a call is under way, so other nodes and idle shims pay
// nothing.
#pragma once

#include <systemd/sd-bus.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sys/shared_library.h"

namespace wherry {

class SystemdCall {
 public:
  explicit SystemdCall(const char* method);

  // As sd_bus_message_append.
  template <typename... Args>
  void append(const char* types, Args... args) {
    verify(library_.function<decltype(sd_bus_message_append)>("sd_bus_message_append")(request_.get(), types, args...),
           "build a request");
  }

  void append_bytes(const std::vector<std::uint8_t>& bytes);
  void open(char container, const char* contents);
  void close();

  // Returns the name of the D-Bus error, if it is one of `expected`. Any other is thrown. A call that queues a job
  // returns once the job has succeeded.
  std::string send(const std::vector<std::string_view>& expected = {});

 private:
  using OwnedMessage = std::unique_ptr<sd_bus_message, sd_bus_message* (*)(sd_bus_message*)>;

  static void verify(int result, const char* action);
  void await_job(const std::string& job);

  std::string method_;
  SharedLibrary library_{"libsystemd.so.0"};
  std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)> bus_{nullptr, nullptr};
  OwnedMessage request_{nullptr, nullptr};
};

}  // namespace wherry
