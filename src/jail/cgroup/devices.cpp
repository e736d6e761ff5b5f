#include "jail/cgroup/devices.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

bool matches_everything(const DeviceRule& rule) {
  return rule.type == 'a' && rule.major < 0 && rule.minor < 0 && rule.access.size() == 3;
}

void write_v1_rules(const std::string& folder, const std::vector<DeviceRule>& rules) {
  const Fd allow = open_file(folder + "/devices.allow", O_WRONLY);
  const Fd deny = open_file(folder + "/devices.deny", O_WRONLY);
  const auto number = [](std::int64_t value) { return value < 0 ? "*" : std::to_string(value); };
  for (auto rule = rules.begin(); rule != rules.end(); ++rule) {
    // v1 keeps a default and exceptions to it, and cannot cut a hole into an exception.
    const auto cuts_into = [&](const DeviceRule& earlier) {
      return earlier.allow && (earlier.type == rule->type || earlier.type == 'a') &&
             ((earlier.major < 0 && rule->major >= 0) ||
              (earlier.minor < 0 && earlier.major == rule->major && rule->minor >= 0));
    };
    if (!rule->allow && rule != rules.begin() && std::any_of(rules.begin() + 1, rule, cuts_into)) {
      fail(Code::FailedPrecondition, "linux.resources.devices: cgroup v1 cannot deny part of an allowed range");
    }
    // The kernel takes type `a` for everything, whatever follows it.
    for (const char type :
         rule->type == 'a' && !matches_everything(*rule) ? std::string("cb") : std::string(1, rule->type)) {
      write_all((rule->allow ? allow : deny).get(),
                text("{} {}:{} {}", type, number(rule->major), number(rule->minor), rule->access),
                "a rule of linux.resources.devices");
    }
  }
}

enum Register : std::uint8_t { kResult, kContext, kType, kAccess, kMajor, kMinor };

bpf_insn instruction(int code, int target, int source, int offset, std::int64_t immediate) {
  bpf_insn result{};
  result.code = code;
  result.dst_reg = target;
  result.src_reg = source;
  result.off = static_cast<std::int16_t>(offset);
  result.imm = static_cast<std::int32_t>(immediate);
  return result;
}

int access_bits(const std::string& access) {
  const auto has = [&](char letter) { return access.find(letter) != std::string::npos; };
  return (has('r') ? BPF_DEVCG_ACC_READ : 0) | (has('w') ? BPF_DEVCG_ACC_WRITE : 0) |
         (has('m') ? BPF_DEVCG_ACC_MKNOD : 0);
}

// Gives the rule's verdict if it matches, and otherwise falls through.
std::vector<bpf_insn> bpf_for(const DeviceRule& rule) {
  std::vector<bpf_insn> code;
  const auto skip_unless = [&](int reg, std::int64_t value) {
    code.push_back(instruction(BPF_JMP | BPF_JNE, reg, 0, 0, value));
  };
  if (rule.type != 'a') skip_unless(kType, rule.type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR);
  if (rule.major >= 0) skip_unless(kMajor, rule.major);
  if (rule.minor >= 0) skip_unless(kMinor, rule.minor);
  if (!matches_everything(rule)) {
    // An allowance must cover the whole access; a denial need only touch it.
    const int bits = access_bits(rule.access);
    code.push_back(instruction(BPF_ALU64 | BPF_MOV | BPF_X, kResult, kAccess, 0, 0));
    code.push_back(instruction(BPF_ALU64 | BPF_AND, kResult, 0, 0, rule.allow ? ~bits : bits));
    code.push_back(instruction(BPF_JMP | (rule.allow ? BPF_JNE : BPF_JEQ), kResult, 0, 0, 0));
  }
  code.push_back(instruction(BPF_ALU64 | BPF_MOV, kResult, 0, 0, rule.allow ? 1 : 0));
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (BPF_CLASS(code[i].code) == BPF_JMP) code[i].off = static_cast<std::int16_t>(code.size() - i);
  }
  code.push_back(instruction(BPF_JMP | BPF_EXIT, 0, 0, 0, 0));
  return code;
}

void attach_v2_program(const Cgroup& cgroup, const std::vector<DeviceRule>& rules) {
  constexpr int load = BPF_LDX | BPF_MEM | BPF_W;
  std::vector code{instruction(load, kType, kContext, offsetof(bpf_cgroup_dev_ctx, access_type), 0),
                   instruction(BPF_ALU64 | BPF_MOV | BPF_X, kAccess, kType, 0, 0),
                   instruction(BPF_ALU64 | BPF_AND, kType, 0, 0, 0xFFFF),
                   instruction(BPF_ALU64 | BPF_RSH, kAccess, 0, 0, 16),
                   instruction(load, kMajor, kContext, offsetof(bpf_cgroup_dev_ctx, major), 0),
                   instruction(load, kMinor, kContext, offsetof(bpf_cgroup_dev_ctx, minor), 0)};
  for (auto rule = rules.rbegin(); rule != rules.rend(); ++rule)
    std::ranges::copy(bpf_for(*rule), std::back_inserter(code));

  bpf_attr loading{};
  loading.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  loading.insn_cnt = code.size();
  loading.insns = reinterpret_cast<std::uintptr_t>(code.data());
  loading.license = reinterpret_cast<std::uintptr_t>("Apache-2.0");
  const Fd program(check(::syscall(SYS_bpf, BPF_PROG_LOAD, &loading, sizeof loading), "load linux.resources.devices"));

  const Fd folder = cgroup.open_v2();
  bpf_attr attaching{};
  attaching.target_fd = folder.get();
  attaching.attach_bpf_fd = program.get();
  attaching.attach_type = BPF_CGROUP_DEVICE;
  attaching.attach_flags = BPF_F_ALLOW_MULTI;
  check(::syscall(SYS_bpf, BPF_PROG_ATTACH, &attaching, sizeof attaching), "attach linux.resources.devices");
}

}  // namespace

std::vector<DeviceSpec> default_devices() {
  return {{"/dev/null", "c", 1, 3},   {"/dev/zero", "c", 1, 5},    {"/dev/full", "c", 1, 7},
          {"/dev/random", "c", 1, 8}, {"/dev/urandom", "c", 1, 9}, {"/dev/tty", "c", 5, 0}};
}

std::vector<DeviceRule> complete_device_rules(const std::vector<DeviceRule>& requested) {
  std::vector<DeviceRule> rules(1);
  for (const auto& rule : requested) {
    if (matches_everything(rule)) rules.clear();
    rules.push_back(rule);
  }
  // Making a node gives no access to its device.
  rules.push_back({true, 'c', -1, -1, "m"});
  rules.push_back({true, 'b', -1, -1, "m"});
  for (const auto& device : default_devices()) {
    const DeviceRule rule{true, 'c', device.major, device.minor, "rwm"};
    std::erase(rules, rule);  // containerd lists them too.
    rules.push_back(rule);
  }
  return rules;
}

void restrict_devices(const Cgroup& cgroup, const std::vector<DeviceRule>& requested) {
  const auto rules = complete_device_rules(requested);
  // A new cgroup already allows all that its parent does.
  if (std::ranges::all_of(rules, &DeviceRule::allow)) return;
  if (cgroup.is_v2()) return attach_v2_program(cgroup, rules);
  const auto folder = cgroup.folder("devices");
  if (!folder) fail(Code::FailedPrecondition, "linux.resources.devices: the devices cgroup is not mounted");
  write_v1_rules(*folder, rules);
}

}  // namespace wherry
