// Calls to systemd's manager, through libdbus. Each has a connection of its own, so an idle shim holds none.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

struct DBusMessage;
struct DBusMessageIter;

namespace wherry {

// Appends values to a request, or to a container in one.
class BusWriter {
 public:
  using Filler = std::function<void(BusWriter&)>;

  explicit BusWriter(DBusMessageIter& position) : position_(position) {}

  void add(const std::string& text);
  void add(bool truth);
  void add(std::uint32_t number);
  void add(std::uint64_t number);
  void add(const std::vector<std::uint8_t>& bytes);
  void add(const char*) = delete;  // It would pass for a bool.

  // Types are D-Bus's signatures.
  void add_array(const char* element_type, const Filler& fill);
  void add_struct(const Filler& fill);
  void add_variant(const char* type, const Filler& fill);

 private:
  void add_basic(int type, const void* value);
  void add_container(int kind, const char* type, const Filler& fill);

  DBusMessageIter& position_;
};

// Returns the name of the D-Bus error, if it is one of `expected`. Any other is thrown. A call that queues a job
// returns once the job has succeeded.
std::string call_systemd(const char* method, const BusWriter::Filler& arguments,
                         const std::vector<std::string_view>& expected = {});

}  // namespace wherry
