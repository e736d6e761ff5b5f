// A cgroup's limits in systemd's terms. Each reload makes systemd write its own idea of every file that it knows, so a
// limit that it was not told of would be lost.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace wherry {

// What a cgroup's files hold, by their names.
using CgroupValues = std::map<std::string, std::string>;

struct UnitProperty {
  using Bitmap = std::vector<std::uint8_t>;

  std::string name;
  std::variant<std::uint64_t, std::string, Bitmap> value;
  int since = 0;  // The first release of systemd that takes it, if some that nodes run do not.

  bool operator==(const UnitProperty&) const = default;
};

std::vector<UnitProperty> unit_properties(const CgroupValues& values, bool v2);

}  // namespace wherry
