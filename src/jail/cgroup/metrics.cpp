#include "jail/cgroup/metrics.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "metrics.pb.h"
#include "rpc/messages.h"

// The field of the enclosing function's `Message` that has the kernel's name for it.
#define COUNTER(name) {#name, &Message::set_##name}

namespace wherry {
namespace {

using V1 = pb::V1Metrics;
using V2 = pb::V2Metrics;

template <typename Message>
struct Counter {
  std::string_view key;
  void (Message::*set)(std::uint64_t);
};

std::uint64_t to_count(std::string_view value) {
  return trim(value) == "max" ? UINT64_MAX : parse_number<std::uint64_t>(trim(value)).value_or(0);
}

// Out of lines of `KEY NUMBER`.
template <typename Message>
void set_counters(Message& message, std::string_view lines, std::initializer_list<Counter<Message>> counters) {
  for (const auto line : split(lines, '\n')) {
    const auto key = line.substr(0, line.find(' '));
    const auto* const counter = std::ranges::find(counters, key, &Counter<Message>::key);
    if (counter != counters.end()) (message.*counter->set)(to_count(line.substr(key.size())));
  }
}

// The value of `key=` among a line's words.
std::string_view assigned(std::string_view line, std::string_view key) {
  for (const auto word : split(line, ' ')) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) return word.substr(key.size() + 1);
  }
  return {};
}

// Out of a line that starts with `MAJOR:MINOR`.
void set_device(auto& entry, std::string_view line) {
  const auto device = line.substr(0, line.find(' '));
  entry.set_device_major(to_count(device.substr(0, device.find(':'))));
  entry.set_device_minor(to_count(device.substr(device.find(':') + 1)));
}

// Clients poll, and each reading takes dozens of files, so a controller's folder is looked up only once.
class Files {
 public:
  explicit Files(const Cgroup& cgroup) : cgroup_(cgroup) {}

  std::string read(const std::string& name) {
    const auto [folder, is_new] = folders_.try_emplace(name.substr(0, name.find('.')));
    if (is_new) folder->second = Fd(::open(cgroup_.folder(folder->first).value_or("").c_str(), O_PATH | O_CLOEXEC));
    return read_cgroup_file(folder->second.get(), name).value_or("");
  }

  std::uint64_t count(const std::string& name) { return to_count(read(name)); }

 private:
  const Cgroup& cgroup_;
  std::map<std::string, Fd> folders_;
};

void read(Files& files, const std::string& prefix, V1::Charge& charge) {
  charge.set_limit(files.count(prefix + "limit_in_bytes"));
  charge.set_usage(files.count(prefix + "usage_in_bytes"));
  charge.set_max_usage(files.count(prefix + "max_usage_in_bytes"));
  charge.set_failcnt(files.count(prefix + "failcnt"));
}

void read(Files& files, V1::Memory& memory) {
  using Message = V1::Memory;
  set_counters(memory, files.read("memory.stat"),
               {COUNTER(cache),
                COUNTER(rss),
                COUNTER(rss_huge),
                COUNTER(mapped_file),
                COUNTER(dirty),
                COUNTER(writeback),
                COUNTER(pgpgin),
                COUNTER(pgpgout),
                COUNTER(pgfault),
                COUNTER(pgmajfault),
                COUNTER(inactive_anon),
                COUNTER(active_anon),
                COUNTER(inactive_file),
                COUNTER(active_file),
                COUNTER(unevictable),
                COUNTER(hierarchical_memory_limit),
                COUNTER(hierarchical_memsw_limit),
                COUNTER(total_cache),
                COUNTER(total_rss),
                COUNTER(total_rss_huge),
                COUNTER(total_mapped_file),
                COUNTER(total_dirty),
                COUNTER(total_writeback),
                COUNTER(total_pgpgin),
                COUNTER(total_pgpgout),
                COUNTER(total_pgfault),
                COUNTER(total_pgmajfault),
                COUNTER(total_inactive_anon),
                COUNTER(total_active_anon),
                COUNTER(total_inactive_file),
                COUNTER(total_active_file),
                COUNTER(total_unevictable)});
  read(files, "memory.", *memory.mutable_memory());
  read(files, "memory.memsw.", *memory.mutable_memory_and_swap());
  read(files, "memory.kmem.", *memory.mutable_kernel());
  read(files, "memory.kmem.tcp.", *memory.mutable_kernel_tcp());
}

void read(Files& files, V1::OomControl& control) {
  using Message = V1::OomControl;
  set_counters(control, files.read("memory.oom_control"),
               {COUNTER(oom_kill_disable), COUNTER(under_oom), COUNTER(oom_kill)});
}

void read(Files& files, V1::Cpu& cpu) {
  const std::string ticks = files.read("cpuacct.stat");
  const std::uint64_t tick = 1'000'000'000 / ::sysconf(_SC_CLK_TCK);
  V1::Cpu::Usage& usage = *cpu.mutable_usage();
  usage.set_total(files.count("cpuacct.usage"));
  usage.set_kernel(keyed_value(ticks, "system") * tick);
  usage.set_user(keyed_value(ticks, "user") * tick);
  const std::string per_cpu = files.read("cpuacct.usage_percpu");
  for (const auto value : split(trim(per_cpu), ' ')) usage.add_per_cpu(to_count(value));

  using Message = V1::Cpu::Throttling;
  set_counters(*cpu.mutable_throttling(), files.read("cpu.stat"),
               {COUNTER(nr_periods), COUNTER(nr_throttled), COUNTER(throttled_time)});
}

void read(Files& files, const std::string& name, google::protobuf::RepeatedPtrField<V1::Io::Entry>& entries) {
  const std::string lines = files.read(name);
  for (const auto line : split(lines, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() != 3) continue;
    V1::Io::Entry& entry = *entries.Add();
    set_device(entry, line);
    entry.set_operation(std::string(words[1]));
    entry.set_value(to_count(words[2]));
  }
}

V1 read_v1(Files& files) {
  V1 metrics;
  metrics.mutable_pids()->set_current(files.count("pids.current"));
  if (const std::uint64_t limit = files.count("pids.max"); limit != UINT64_MAX)
    metrics.mutable_pids()->set_limit(limit);
  read(files, *metrics.mutable_cpu());
  read(files, *metrics.mutable_memory());
  read(files, *metrics.mutable_oom_control());
  read(files, "blkio.throttle.io_service_bytes_recursive", *metrics.mutable_io()->mutable_service_bytes());
  read(files, "blkio.throttle.io_serviced_recursive", *metrics.mutable_io()->mutable_serviced());
  return metrics;
}

void read(Files& files, const std::string& name, V2::Pressure& pressure) {
  const std::string lines = files.read(name);
  for (const auto line : split(lines, '\n')) {
    V2::Pressure::Stall& stall = line.starts_with("some") ? *pressure.mutable_some() : *pressure.mutable_full();
    stall.set_avg10(parse_real(assigned(line, "avg10")).value_or(0));
    stall.set_avg60(parse_real(assigned(line, "avg60")).value_or(0));
    stall.set_avg300(parse_real(assigned(line, "avg300")).value_or(0));
    stall.set_total(to_count(assigned(line, "total")));
  }
}

void read(Files& files, V2::Cpu& cpu) {
  using Message = V2::Cpu;
  set_counters(cpu, files.read("cpu.stat"),
               {COUNTER(usage_usec), COUNTER(user_usec), COUNTER(system_usec), COUNTER(nr_periods),
                COUNTER(nr_throttled), COUNTER(throttled_usec), COUNTER(nr_bursts), COUNTER(burst_usec)});
  read(files, "cpu.pressure", *cpu.mutable_pressure());
}

void read(Files& files, V2::Memory& memory) {
  using Message = V2::Memory;
  set_counters(memory, files.read("memory.stat"),
               {COUNTER(anon),
                COUNTER(file),
                COUNTER(kernel_stack),
                COUNTER(slab),
                COUNTER(sock),
                COUNTER(shmem),
                COUNTER(file_mapped),
                COUNTER(file_dirty),
                COUNTER(file_writeback),
                COUNTER(anon_thp),
                COUNTER(inactive_anon),
                COUNTER(active_anon),
                COUNTER(inactive_file),
                COUNTER(active_file),
                COUNTER(unevictable),
                COUNTER(slab_reclaimable),
                COUNTER(slab_unreclaimable),
                COUNTER(pgfault),
                COUNTER(pgmajfault),
                COUNTER(workingset_refault),
                COUNTER(workingset_activate),
                COUNTER(workingset_nodereclaim),
                COUNTER(pgrefill),
                COUNTER(pgscan),
                COUNTER(pgsteal),
                COUNTER(pgactivate),
                COUNTER(pgdeactivate),
                COUNTER(pglazyfree),
                COUNTER(pglazyfreed),
                COUNTER(thp_fault_alloc),
                COUNTER(thp_collapse_alloc)});
  memory.set_current(files.count("memory.current"));
  memory.set_max(files.count("memory.max"));
  memory.set_peak(files.count("memory.peak"));
  memory.set_swap_current(files.count("memory.swap.current"));
  memory.set_swap_max(files.count("memory.swap.max"));
  memory.set_swap_peak(files.count("memory.swap.peak"));
  read(files, "memory.pressure", *memory.mutable_pressure());
}

void read(Files& files, V2::MemoryEvents& events) {
  using Message = V2::MemoryEvents;
  set_counters(events, files.read("memory.events"),
               {COUNTER(low), COUNTER(high), COUNTER(max), COUNTER(oom), COUNTER(oom_kill), COUNTER(oom_group_kill)});
}

void read(Files& files, V2::Io& io) {
  const std::string lines = files.read("io.stat");
  for (const auto line : split(lines, '\n')) {
    V2::Io::Entry& entry = *io.add_devices();
    set_device(entry, line);
    entry.set_rbytes(to_count(assigned(line, "rbytes")));
    entry.set_wbytes(to_count(assigned(line, "wbytes")));
    entry.set_rios(to_count(assigned(line, "rios")));
    entry.set_wios(to_count(assigned(line, "wios")));
  }
  read(files, "io.pressure", *io.mutable_pressure());
}

V2 read_v2(Files& files) {
  V2 metrics;
  metrics.mutable_pids()->set_current(files.count("pids.current"));
  metrics.mutable_pids()->set_limit(files.count("pids.max"));
  read(files, *metrics.mutable_cpu());
  read(files, *metrics.mutable_memory());
  read(files, *metrics.mutable_memory_events());
  read(files, *metrics.mutable_io());
  return metrics;
}

}  // namespace

pb::Any read_metrics(const Cgroup& cgroup) {
  Files files(cgroup);
  if (cgroup.is_v2()) return to_any("io.containerd.cgroups.v2.Metrics", read_v2(files).SerializeAsString());
  return to_any("io.containerd.cgroups.v1.Metrics", read_v1(files).SerializeAsString());
}

}  // namespace wherry
