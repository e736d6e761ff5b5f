#include "jail/cgroup/systemd_bus.h"

#include <algorithm>

#include "sys/deadline.h"
#include "sys/fail.h"

#define SD_BUS(name) library_.function<decltype(sd_bus_##name)>("sd_bus_" #name)

namespace wherry {
namespace {

constexpr const char* kManager = "org.freedesktop.systemd1.Manager";
constexpr std::chrono::seconds kPatience{30};
constexpr std::uint64_t kPatienceMicroseconds = std::chrono::microseconds(kPatience).count();

}  // namespace

SystemdCall::SystemdCall(const char* method) : method_(method) {
  sd_bus* bus = nullptr;
  verify(SD_BUS(new)(&bus), "open a connection");
  bus_ = {bus, SD_BUS(close_unref)};
  // Root's direct line to systemd: it needs no D-Bus daemon, and brings the jobs' signals without a subscription.
  verify(SD_BUS(set_address)(bus, "unix:path=/run/systemd/private"), "open a connection");
  verify(SD_BUS(start)(bus), "connect to /run/systemd/private");
  sd_bus_message* request = nullptr;
  verify(SD_BUS(message_new_method_call)(bus, &request, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                         kManager, method),
         "build a request");
  request_ = {request, SD_BUS(message_unref)};
}

void SystemdCall::verify(int result, const char* action) {
  if (result < 0) throw_errno(-result, text("the systemd cgroup driver: {}", action));
}

void SystemdCall::append_bytes(const std::vector<std::uint8_t>& bytes) {
  verify(SD_BUS(message_append_array)(request_.get(), 'y', bytes.data(), bytes.size()), "build a request");
}

void SystemdCall::open(char container, const char* contents) {
  verify(SD_BUS(message_open_container)(request_.get(), container, contents), "build a request");
}

void SystemdCall::close() { verify(SD_BUS(message_close_container)(request_.get()), "build a request"); }

std::string SystemdCall::send(const std::vector<std::string_view>& expected) {
  sd_bus_error error{};
  sd_bus_message* raw_reply = nullptr;
  const int result = SD_BUS(call)(bus_.get(), request_.get(), kPatienceMicroseconds, &error, &raw_reply);
  const OwnedMessage reply(raw_reply, SD_BUS(message_unref));
  if (result < 0) {
    std::string name = error.name != nullptr ? error.name : "";
    const std::string message = error.message != nullptr ? error.message : name;
    SD_BUS(error_free)(&error);
    if (std::ranges::count(expected, name) == 0) fail(Code::Unavailable, "systemd's {}: {}", method_, message);
    return name;
  }
  if (const char* job = nullptr; SD_BUS(message_read)(reply.get(), "o", &job) > 0) await_job(job);
  return "";
}

void SystemdCall::await_job(const std::string& job) {
  for (const Deadline deadline = after(kPatience); Clock::now() < deadline;) {
    sd_bus_message* raw = nullptr;
    const int progress = SD_BUS(process)(bus_.get(), &raw);
    const OwnedMessage message(raw, SD_BUS(message_unref));
    verify(progress, "wait for a job");
    if (progress == 0) SD_BUS(wait)(bus_.get(), kPatienceMicroseconds);
    if (!message || SD_BUS(message_is_signal)(raw, kManager, "JobRemoved") <= 0) continue;
    std::uint32_t number = 0;
    const char* path = nullptr;
    const char* unit = nullptr;
    const char* outcome = nullptr;
    verify(SD_BUS(message_read)(raw, "uoss", &number, &path, &unit, &outcome), "read a job's result");
    if (path != job) continue;
    if (std::string_view(outcome) != "done") fail(Code::Unavailable, "systemd's {} for {}: {}", method_, unit, outcome);
    return;
  }
  fail(Code::Unavailable, "systemd did not finish {} within {} seconds", method_, kPatience.count());
}

}  // namespace wherry
