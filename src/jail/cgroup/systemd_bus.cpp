#include "jail/cgroup/systemd_bus.h"

#include <dbus/dbus.h>

#include <algorithm>
#include <memory>

#include "sys/deadline.h"
#include "sys/fail.h"
#include "sys/shared_library.h"

#define DBUS(name) LIBRARY_FUNCTION("libdbus-1.so.3", dbus_##name)

namespace wherry {
namespace {

// Root's direct line to systemd: it needs no D-Bus daemon, and brings the jobs' signals without a subscription.
constexpr const char* kAddress = "unix:path=/run/systemd/private";
constexpr const char* kManager = "org.freedesktop.systemd1.Manager";
constexpr std::chrono::seconds kPatience{30};

using Message = std::unique_ptr<DBusMessage, void (*)(DBusMessage*)>;

// libdbus fails only for want of memory. For any other fault of its caller's, it aborts.
void allocated(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

Message new_request(const char* interface, const char* method) {
  Message request(
      DBUS(message_new_method_call)("org.freedesktop.systemd1", "/org/freedesktop/systemd1", interface, method),
      DBUS(message_unref));
  allocated(request != nullptr);
  return request;
}

struct BusError : DBusError {
  BusError() : DBusError() { DBUS(error_init)(this); }
  BusError(const BusError&) = delete;
  BusError& operator=(const BusError&) = delete;
  ~BusError() { release(this); }

  void (*release)(DBusError*) = DBUS(error_free);
};

class Call {
 public:
  explicit Call(const char* method) : method_(method) {
    BusError error;
    connection_.reset(DBUS(connection_open_private)(kAddress, &error));
    if (!connection_) fail(Code::Unavailable, "the systemd cgroup driver: {}", error.message);
  }

  Message exchange(const Message& request) {
    dbus_uint32_t serial = 0;
    allocated(DBUS(connection_send)(connection_.get(), request.get(), &serial) != 0);
    // systemd reads ahead as it authenticates, and overlooks a short request that it has swallowed until more arrives.
    const Message ping = new_request(DBUS_INTERFACE_PEER, "Ping");
    DBUS(message_set_no_reply)(ping.get(), 1);
    allocated(DBUS(connection_send)(connection_.get(), ping.get(), nullptr) != 0);
    for (const Deadline deadline = after(kPatience);;) {
      Message message = receive(deadline);
      if (DBUS(message_get_reply_serial)(message.get()) == serial) return message;
    }
  }

  void await_job(std::string_view job) {
    for (const Deadline deadline = after(kPatience);;) {
      const Message message = receive(deadline);
      if (DBUS(message_is_signal)(message.get(), kManager, "JobRemoved") == 0) continue;
      dbus_uint32_t number = 0;
      const char* path = "";
      const char* unit = "";
      const char* outcome = "";
      DBUS(message_get_args)(message.get(), nullptr, DBUS_TYPE_UINT32, &number, DBUS_TYPE_OBJECT_PATH, &path,
                             DBUS_TYPE_STRING, &unit, DBUS_TYPE_STRING, &outcome, DBUS_TYPE_INVALID);
      if (path != job) continue;
      if (std::string_view(outcome) == "done") return;
      fail(Code::Unavailable, "systemd's {} for {}: {}", method_, unit, outcome);
    }
  }

 private:
  static void disconnect(DBusConnection* connection) {
    DBUS(connection_close)(connection);
    DBUS(connection_unref)(connection);
  }

  // libdbus's own blocking call has no limit on the time that authentication and sending take.
  Message receive(Deadline deadline) {
    for (;;) {
      if (DBusMessage* next = DBUS(connection_pop_message)(connection_.get())) return {next, DBUS(message_unref)};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
      if (left <= 0) fail(Code::Unavailable, "systemd did not finish {} within {} seconds", method_, kPatience.count());
      if (DBUS(connection_read_write)(connection_.get(), static_cast<int>(left)) == 0) {
        fail(Code::Unavailable, "systemd closed the connection during {}", method_);
      }
    }
  }

  const char* method_;
  std::unique_ptr<DBusConnection, void (*)(DBusConnection*)> connection_{nullptr, disconnect};
};

}  // namespace

void BusWriter::add_basic(int type, const void* value) {
  allocated(DBUS(message_iter_append_basic)(&position_, type, value) != 0);
}

void BusWriter::add(const std::string& text) {
  const char* characters = text.c_str();
  if (DBUS(validate_utf8)(characters, nullptr) == 0) {
    fail(Code::InvalidArgument, "the systemd cgroup driver: {} is not UTF-8", quote(text));
  }
  add_basic(DBUS_TYPE_STRING, static_cast<const void*>(&characters));
}

void BusWriter::add(bool truth) {
  const dbus_bool_t wide = truth ? 1 : 0;
  add_basic(DBUS_TYPE_BOOLEAN, &wide);
}

void BusWriter::add(std::uint32_t number) { add_basic(DBUS_TYPE_UINT32, &number); }

void BusWriter::add(std::uint64_t number) { add_basic(DBUS_TYPE_UINT64, &number); }

void BusWriter::add(const std::vector<std::uint8_t>& bytes) {
  add_array("y", [&](BusWriter& array) {
    for (const std::uint8_t byte : bytes) array.add_basic(DBUS_TYPE_BYTE, &byte);
  });
}

void BusWriter::add_container(int kind, const char* type, const Filler& fill) {
  DBusMessageIter inside;
  allocated(DBUS(message_iter_open_container)(&position_, kind, type, &inside) != 0);
  try {
    BusWriter writer(inside);
    fill(writer);
  } catch (...) {
    DBUS(message_iter_abandon_container)(&position_, &inside);
    throw;
  }
  allocated(DBUS(message_iter_close_container)(&position_, &inside) != 0);
}

void BusWriter::add_array(const char* element_type, const Filler& fill) {
  add_container(DBUS_TYPE_ARRAY, element_type, fill);
}

void BusWriter::add_struct(const Filler& fill) { add_container(DBUS_TYPE_STRUCT, nullptr, fill); }

void BusWriter::add_variant(const char* type, const Filler& fill) { add_container(DBUS_TYPE_VARIANT, type, fill); }

std::string call_systemd(const char* method, const BusWriter::Filler& arguments,
                         const std::vector<std::string_view>& expected) {
  const Message request = new_request(kManager, method);
  DBusMessageIter end;
  DBUS(message_iter_init_append)(request.get(), &end);
  BusWriter writer(end);
  arguments(writer);

  Call call(method);
  const Message reply = call.exchange(request);
  if (BusError error; DBUS(set_error_from_message)(&error, reply.get()) != 0) {
    if (std::ranges::count(expected, std::string_view(error.name)) > 0) return error.name;
    fail(Code::Unavailable, "systemd's {}: {}", method, error.message);
  }
  const char* job = nullptr;
  if (DBUS(message_get_args)(reply.get(), nullptr, DBUS_TYPE_OBJECT_PATH, &job, DBUS_TYPE_INVALID) != 0) {
    call.await_job(job);
  }
  return "";
}

}  // namespace wherry

#ifdef WHERRY_LINKED
// Debian's libdbus can take a server's sockets from libsystemd, of which there is no archive. A client takes none.
extern "C" int sd_listen_fds(int /*unset_environment*/) { return 0; }
extern "C" int sd_is_socket(int /*fd*/, int /*family*/, int /*type*/, int /*listening*/) { return 0; }
#endif
