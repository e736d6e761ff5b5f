#include "jail/cgroup/metrics.h"

#include <fcntl.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "rpc/messages.h"

namespace wherry {
namespace {

using Names = std::initializer_list<std::string_view>;

// These messages are runs of counters in the kernel's order, so lists of names say more than generated setters would.
class Message {
 public:
  Message& number(int field, std::uint64_t value) { return tag(field, 0).varint(value); }

  Message& bytes(int field, std::string_view value) {
    tag(field, 2).varint(value.size()).encoded += value;
    return *this;
  }

  Message& real(int field, double value) {
    const auto little_endian = std::bit_cast<std::array<char, 8>>(htole64(std::bit_cast<std::uint64_t>(value)));
    tag(field, 1).encoded.append(little_endian.begin(), little_endian.end());
    return *this;
  }

  Message& nested(int field, const Message& value) { return bytes(field, value.encoded); }

  // Consecutive fields from `first`, out of lines of `KEY NUMBER`.
  Message& keyed(int first, std::string_view lines, Names keys) {
    for (const auto line : split(lines, '\n')) {
      const auto* const key = std::ranges::find(keys, line.substr(0, line.find(' ')));
      if (key != keys.end()) number(first + static_cast<int>(key - keys.begin()), keyed_value(line, *key));
    }
    return *this;
  }

  std::string encoded;

 private:
  Message& tag(int field, unsigned wire_type) { return varint((static_cast<unsigned>(field) << 3U) | wire_type); }

  Message& varint(std::uint64_t value) {
    std::array<std::uint8_t, 10> buffer{};
    encoded.append(buffer.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, buffer.data()));
    return *this;
  }
};

std::uint64_t to_count(std::string_view value) {
  return trim(value) == "max" ? UINT64_MAX : parse_number<std::uint64_t>(trim(value)).value_or(0);
}

// The value of `key=` among a line's words.
std::string_view assigned(std::string_view line, std::string_view key) {
  for (const auto word : split(line, ' ')) {
    if (word.starts_with(text("{}=", key))) return word.substr(key.size() + 1);
  }
  return {};
}

std::pair<std::uint64_t, std::uint64_t> device_of(std::string_view line) {
  const auto device = line.substr(0, line.find(' '));
  return {to_count(device.substr(0, device.find(':'))), to_count(device.substr(device.find(':') + 1))};
}

class Reader {
 public:
  explicit Reader(const Cgroup& cgroup) : cgroup_(cgroup) {}

  Message v1() const {
    Message memory;
    memory.keyed(1, file("memory.stat"),
                 {"cache",
                  "rss",
                  "rss_huge",
                  "mapped_file",
                  "dirty",
                  "writeback",
                  "pgpgin",
                  "pgpgout",
                  "pgfault",
                  "pgmajfault",
                  "inactive_anon",
                  "active_anon",
                  "inactive_file",
                  "active_file",
                  "unevictable",
                  "hierarchical_memory_limit",
                  "hierarchical_memsw_limit",
                  "total_cache",
                  "total_rss",
                  "total_rss_huge",
                  "total_mapped_file",
                  "total_dirty",
                  "total_writeback",
                  "total_pgpgin",
                  "total_pgpgout",
                  "total_pgfault",
                  "total_pgmajfault",
                  "total_inactive_anon",
                  "total_active_anon",
                  "total_inactive_file",
                  "total_active_file",
                  "total_unevictable"});
    int field = 33;
    for (const char* kind : {"memory.", "memory.memsw.", "memory.kmem.", "memory.kmem.tcp."}) {
      memory.nested(field++,
                    counts({}, 1, kind, {"limit_in_bytes", "usage_in_bytes", "max_usage_in_bytes", "failcnt"}));
    }

    const std::string ticks = file("cpuacct.stat");
    const std::uint64_t tick = 1'000'000'000 / ::sysconf(_SC_CLK_TCK);
    Message usage = counts({}, 1, "cpuacct.", {"usage"});
    usage.number(2, keyed_value(ticks, "system") * tick).number(3, keyed_value(ticks, "user") * tick);
    const std::string per_cpu = file("cpuacct.usage_percpu");
    for (const auto value : split(trim(per_cpu), ' ')) usage.number(4, to_count(value));
    const auto throttling = Message().keyed(1, file("cpu.stat"), {"nr_periods", "nr_throttled", "throttled_time"});

    Message io;
    v1_io(io, 1, "blkio.throttle.io_service_bytes_recursive");
    v1_io(io, 2, "blkio.throttle.io_serviced_recursive");
    return Message()
        .nested(2, pids())
        .nested(3, Message().nested(1, usage).nested(2, throttling))
        .nested(4, memory)
        .nested(5, io)
        .nested(9, Message().keyed(1, file("memory.oom_control"), {"oom_kill_disable", "under_oom", "oom_kill"}));
  }

  Message v2() const {
    const std::string cpu_stat = file("cpu.stat");
    Message cpu;
    cpu.keyed(1, cpu_stat, {"usage_usec", "user_usec", "system_usec", "nr_periods", "nr_throttled", "throttled_usec"});
    cpu.nested(7, pressure("cpu.pressure")).keyed(8, cpu_stat, {"nr_bursts", "burst_usec"});

    Message memory;
    memory.keyed(1, file("memory.stat"),
                 {"anon",
                  "file",
                  "kernel_stack",
                  "slab",
                  "sock",
                  "shmem",
                  "file_mapped",
                  "file_dirty",
                  "file_writeback",
                  "anon_thp",
                  "inactive_anon",
                  "active_anon",
                  "inactive_file",
                  "active_file",
                  "unevictable",
                  "slab_reclaimable",
                  "slab_unreclaimable",
                  "pgfault",
                  "pgmajfault",
                  "workingset_refault",
                  "workingset_activate",
                  "workingset_nodereclaim",
                  "pgrefill",
                  "pgscan",
                  "pgsteal",
                  "pgactivate",
                  "pgdeactivate",
                  "pglazyfree",
                  "pglazyfreed",
                  "thp_fault_alloc",
                  "thp_collapse_alloc"});
    memory = counts(memory, 32, "memory.", {"current", "max", "swap.current", "swap.max", "peak", "swap.peak"});
    memory.nested(38, pressure("memory.pressure"));

    Message io;
    const std::string io_stat = file("io.stat");
    for (const auto line : split(io_stat, '\n')) {
      Message entry = Message().number(1, device_of(line).first).number(2, device_of(line).second);
      int field = 3;
      for (const char* key : {"rbytes", "wbytes", "rios", "wios"}) entry.number(field++, to_count(assigned(line, key)));
      io.nested(1, entry);
    }
    io.nested(2, pressure("io.pressure"));

    const auto events =
        Message().keyed(1, file("memory.events"), {"low", "high", "max", "oom", "oom_kill", "oom_group_kill"});
    return Message().nested(1, pids()).nested(2, cpu).nested(4, memory).nested(6, io).nested(8, events);
  }

 private:
  // Clients poll, and each reading takes dozens of files, so a controller's folder is looked up only once.
  int folder_of(std::string_view name) const {
    const auto [folder, is_new] = folders_.try_emplace(std::string(name.substr(0, name.find('.'))));
    if (is_new) folder->second = Fd(::open(cgroup_.folder(folder->first).value_or("").c_str(), O_PATH | O_CLOEXEC));
    return folder->second.get();
  }

  std::string file(std::string_view name) const {
    return read_cgroup_file(folder_of(name), std::string(name)).value_or("");
  }

  // Consecutive fields from `first`, each out of a file with one number.
  Message counts(Message message, int first, std::string_view prefix, Names files) const {
    for (const auto name : files) message.number(first++, to_count(file(text("{}{}", prefix, name))));
    return message;
  }

  Message pids() const {
    const std::uint64_t limit = to_count(file("pids.max"));
    return counts({}, 1, "pids.", {"current"}).number(2, limit == UINT64_MAX && !cgroup_.is_v2() ? 0 : limit);
  }

  Message pressure(std::string_view name) const {
    Message both;
    const std::string lines = file(name);
    for (const auto line : split(lines, '\n')) {
      Message stall;
      int field = 1;
      for (const char* key : {"avg10", "avg60", "avg300"})
        stall.real(field++, parse_real(assigned(line, key)).value_or(0));
      both.nested(line.starts_with("some") ? 1 : 2, stall.number(4, to_count(assigned(line, "total"))));
    }
    return both;
  }

  void v1_io(Message& io, int field, std::string_view name) const {
    const std::string lines = file(name);
    for (const auto line : split(lines, '\n')) {
      const auto words = split(line, ' ');
      if (words.size() != 3) continue;
      const auto [major, minor] = device_of(line);
      io.nested(field, Message().bytes(1, words[1]).number(3, major).number(4, minor).number(5, to_count(words[2])));
    }
  }

  const Cgroup& cgroup_;
  mutable std::map<std::string, Fd> folders_;
};

}  // namespace

pb::Any read_metrics(const Cgroup& cgroup) {
  const Reader reader(cgroup);
  if (cgroup.is_v2()) return to_any("io.containerd.cgroups.v2.Metrics", reader.v2().encoded);
  return to_any("io.containerd.cgroups.v1.Metrics", reader.v1().encoded);
}

}  // namespace wherry
