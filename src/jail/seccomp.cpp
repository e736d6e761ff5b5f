#include "jail/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>

#include "cache/locks.h"
#include "cache/store.h"
#include "oci/json.h"
#include "sys/files.h"
#include "sys/sha256.h"
#include "wherry/log.h"

namespace wherry {
namespace {

using Flags = std::uint64_t;
constexpr std::uint64_t kStoreCapacity = 4 << 20;

template <typename T>
T named(const std::string& name, std::initializer_list<std::pair<std::string_view, T>> known) {
  const auto found = std::ranges::find(known, name, [](const auto& entry) { return entry.first; });
  if (found == known.end()) fail(Code::InvalidArgument, "Wherry cannot apply linux.seccomp with {}", quote(name));
  return found->second;
}

std::uint32_t read_action(const Json& json, const char* action_key, const char* errno_key) {
  std::uint32_t number = EPERM;
  read_member(json, errno_key, number);
  return named<std::uint32_t>(member_as<std::string>(json, action_key),
                              {{"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
                               {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(number)},
                               {"SCMP_ACT_KILL", SCMP_ACT_KILL},
                               {"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
                               {"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
                               {"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
                               {"SCMP_ACT_TRACE", SCMP_ACT_TRACE(number)},
                               {"SCMP_ACT_LOG", SCMP_ACT_LOG}});
}

// Each inner list is one rule. Conditions on different arguments must all hold; several on one are alternatives.
std::vector<std::vector<scmp_arg_cmp>> read_conditions(const Json& args) {
  std::vector<scmp_arg_cmp> all;
  std::set<unsigned> arguments;
  for (const Json& arg : args) {
    const auto op =
        named<scmp_compare>(member_as<std::string>(arg, "op"), {{"SCMP_CMP_NE", SCMP_CMP_NE},
                                                                {"SCMP_CMP_LT", SCMP_CMP_LT},
                                                                {"SCMP_CMP_LE", SCMP_CMP_LE},
                                                                {"SCMP_CMP_EQ", SCMP_CMP_EQ},
                                                                {"SCMP_CMP_GE", SCMP_CMP_GE},
                                                                {"SCMP_CMP_GT", SCMP_CMP_GT},
                                                                {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ}});
    all.push_back({member_as<unsigned>(arg, "index"), op, member_as<std::uint64_t>(arg, "value"),
                   member_as<std::uint64_t>(arg, "valueTwo")});
    arguments.insert(all.back().arg);
  }
  if (arguments.size() == all.size()) return {all};
  std::vector<std::vector<scmp_arg_cmp>> alternatives;
  alternatives.reserve(all.size());
  for (const auto& condition : all) alternatives.push_back({condition});
  return alternatives;
}

Flags read_flags(const Json& profile) {
  if (member(profile, "flags").is_null()) return SECCOMP_FILTER_FLAG_SPEC_ALLOW;  // As runc and crun have it.
  Flags flags = 0;
  for (const auto& name : member_as<std::vector<std::string>>(profile, "flags")) {
    flags |= named<Flags>(name, {{"SECCOMP_FILTER_FLAG_TSYNC", 0},  // Every thread loads the filter anyway.
                                 {"SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG},
                                 {"SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW}});
  }
  return flags;
}

bool permits(std::uint32_t action) { return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG; }

void add_rules(void* filter, const Json& rule, std::uint32_t default_action) {
  const std::uint32_t action = read_action(rule, "action", "errnoRet");
  if (action == default_action) return;
  const auto conditions = read_conditions(member(rule, "args"));
  for (const auto& name : member_as<std::vector<std::string>>(rule, "names")) {
    const int call = ::seccomp_syscall_resolve_name(name.c_str());
    if (call == __NR_SCMP_ERROR && permits(default_action) && !permits(action)) {
      fail(Code::InvalidArgument, "linux.seccomp forbids {}, a system call that this build does not know", quote(name));
    }
    if (call < 0) continue;  // Another architecture's, or too new to have been allowed.
    for (const auto& all_of : conditions) {
      const int result = ::seccomp_rule_add_array(filter, action, call, all_of.size(), all_of.data());
      if (result < 0 && result != -EEXIST) throw_errno(-result, text("linux.seccomp: add the rule for {}", name));
    }
  }
}

}  // namespace

// `architectures` is passed over: the engine makes only native calls, and any other kind kills it.
std::string compile_seccomp(const std::string& profile) {
  const Json json = parse_json(profile, "linux.seccomp");
  const std::uint32_t default_action = read_action(json, "defaultAction", "defaultErrnoRet");
  const std::unique_ptr<void, void (*)(void*)> filter(::seccomp_init(default_action), ::seccomp_release);
  if (!filter) fail(Code::InvalidArgument, "linux.seccomp: this kernel lacks its defaultAction");
  ::seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
  ::seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2);
  for (const Json& rule : member(json, "syscalls")) add_rules(filter.get(), rule, default_action);

  const Flags flags = read_flags(json);
  const Fd output = memory_file("seccomp");
  write_all(output.get(), {reinterpret_cast<const char*>(&flags), sizeof flags}, "the seccomp filter");
  if (const int result = ::seccomp_export_bpf(filter.get(), output.get()); result < 0)
    throw_errno(-result, "compile linux.seccomp");
  const std::size_t size = stat_of(output.get()).st_size;
  if (size > sizeof flags + (BPF_MAXINSNS * sizeof(sock_filter)))
    fail(Code::InvalidArgument, "linux.seccomp is too large for the kernel");
  return read_at(output.get(), 0, size);
}

std::string cached_seccomp(const std::string& profile) {
  if (profile.empty()) return "";
  const auto store = try_open_store(text("{}/seccomp", kRunFolder));
  const std::string name = sha256(WHERRY_VERSION + profile);
  if (const auto entry = store ? store->find(name) : std::nullopt) return read_at(entry->fd(), 0, entry->size());

  // libseccomp keeps what it learns about the kernel in unguarded globals.
  static std::mutex library;
  const std::scoped_lock lock(library);
  std::string compiled = compile_seccomp(profile);
  try {
    if (store) store->publish(name, Blob(sealed_file("seccomp", compiled).release(), compiled.size()), kStoreCapacity);
  } catch (const Error& error) {
    log(LogLevel::Warn, text("cannot store a seccomp filter: {}", error.what()));
  }
  return compiled;
}

long load_seccomp(const std::string& compiled) noexcept {
  Flags flags = 0;
  std::memcpy(&flags, compiled.data(), sizeof flags);
  const sock_fprog program{static_cast<unsigned short>((compiled.size() - sizeof flags) / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(const_cast<char*>(compiled.data()) + sizeof flags)};
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

}  // namespace wherry
