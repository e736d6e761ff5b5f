#include "commands.h"

#include <arpa/inet.h>
#include <malloc.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "jail/capabilities.h"
#include "jail/channel.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "wherry/network_policy.h"
#include "wherry/system.h"

namespace wherry::scripted {
namespace {

std::string list(const std::string& folder) {
  auto names = list_dir(open_file(folder, O_PATH).get());
  std::ranges::sort(names);
  return join(names, " ");
}

std::string identity() {
  const Fd socket(::socket(AF_INET, SOCK_DGRAM, 0));
  return text("uid={} capabilities={:x} sockets={}", ::getuid(), held_capabilities(), static_cast<bool>(socket));
}

std::string describe_code(const RuntimeContext& context) {
  std::vector<std::string> parts;
  if (const auto& whole = context.compiled()) parts.push_back(text("whole({})", as_chars(whole->bytes())));
  for (const auto& [name, code] : context.artifacts()) parts.push_back(text("{}({})", name, as_chars(code.bytes())));
  return join(parts, " ");
}

std::string describe_entry(const RuntimeContext& context) {
  return text("{}({})", context.entrypoint().source_name(), as_chars(context.entrypoint().wasm().bytes()));
}

std::string count_free_descriptors() {
  std::vector<Fd> taken;
  while (Fd fd{::dup(STDIN_FILENO)}) taken.push_back(std::move(fd));
  return std::to_string(taken.size());
}

// Its parent is itself.
std::string use_private_folder() {
  if (private_folder() < 0) return "none";
  open_at(private_folder(), "made", O_WRONLY | O_CREAT, 0600);
  return join(list_dir(open_at(private_folder(), "..", O_PATH).get()), " ");
}

// The usual way out of a chroot.
std::string climb() {
  std::ignore = ::chdir("../../../../../..");
  std::ignore = ::chroot(".");
  return list(".");
}

std::string count_arenas() {
  char* report = nullptr;
  std::size_t size = 0;
  FILE* stream = ::open_memstream(&report, &size);
  ::malloc_info(0, stream);
  (void)std::fclose(stream);
  const std::unique_ptr<char, decltype(&std::free)> owner(report, std::free);
  const auto is_arena = [](std::string_view line) { return line.starts_with("<heap "); };
  return std::to_string(std::ranges::count_if(split({report, size}, '\n'), is_arena));
}

// The only socket that the process has.
JailChannel steal_channel() {
  for (int fd = 3; fd < 100; ++fd) {
    if (struct stat status{}; ::fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) return JailChannel(Fd(fd));
  }
  fail(Code::Internal, "found no channel");
}

// Closes the channel afterwards, and stays alive.
[[noreturn]] void forge(const std::string& what) {
  {
    const JailChannel channel = steal_channel();
    JailChannel::Message message;
    if (const auto pid = parse_number<int>(what)) message.mutable_forked()->set_pid(*pid);
    if (what == "hooks") message.mutable_host_hooks_due();
    if (what == "success") message.mutable_failure()->set_text("forged");
    if (what != "nothing") channel.send(message);
  }
  for (;;) ::pause();
}

std::string look_up(const std::string& name, const RuntimeContext& context) {
  std::vector<std::string> found;
  for (const IpAddress& address : NetworkPolicy(context.options()).look_up(name).addresses) {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    const bool is_v4 = is_ipv4(address);
    found.emplace_back(::inet_ntop(is_v4 ? AF_INET : AF_INET6, &address[is_v4 ? 12 : 0], buffer.data(), buffer.size()));
  }
  std::ranges::sort(found);
  return found.empty() ? "none" : join(found, " ");
}

// Returns once the standard input has a byte, so that a test can see the lookup under way first.
std::string look_up_in_background(const std::string& name, const RuntimeContext& context) {
  std::thread([name, &context] { look_up(name, context); }).detach();
  char byte = 0;
  return std::to_string(::read(STDIN_FILENO, &byte, 1));
}

}  // namespace

std::string perform(std::string_view command, const RuntimeContext& context) {
  const std::string_view name = command.substr(0, command.find('='));
  const std::string argument(command.substr(std::min(command.size(), name.size() + 1)));
  const auto inner = [&] { return perform(argument, context); };
  const Limits& limits = context.limits();

  if (name == "identity") return identity();
  if (name == "list") return list(argument);
  if (name == "cwd") return std::filesystem::current_path();
  if (name == "climb") return climb();
  if (name == "arenas") return count_arenas();
  if (name == "code") return describe_code(context);
  if (name == "entry") return describe_entry(context);
  if (name == "free-descriptors") return count_free_descriptors();
  if (name == "private-folder") return use_private_folder();
  if (name == "later-code") {
    const auto part = context.later_code() ? context.later_code()->receive() : std::nullopt;
    return part ? text("{}({})", part->artifact, as_chars(part->code.bytes())) : "none";
  }
  if (name == "read-path") return read_file(context.compiled().value().path()).substr(0, context.compiled()->size());
  if (name == "write-paths") {
    const auto is_writable = [](const Blob& blob) { return Fd(::open(blob.path().c_str(), O_WRONLY)).get() >= 0; };
    return text("{} {}", is_writable(context.compiled().value()), is_writable(context.entrypoint().wasm()));
  }
  if (name == "limits") {
    return text("{} {} {}", limits.memory_bytes.value_or(0), limits.cpus.value_or(0), limits.threads.value_or(0));
  }
  if (name == "look-up") return look_up(argument, context);
  if (name == "look-up-in-background") return look_up_in_background(argument, context);
  if (name == "steer") {
    make_dirs("/etc", 0755);
    write_all(open_file("/etc/hosts", O_WRONLY | O_CREAT, 0644).get(), argument, "/etc/hosts");
    return "written";
  }
  if (name == "move-etc") return std::to_string(::rename("/etc", "/moved"));
  if (name == "confined") return in_helper("help", Confinement::Compiler, inner);
  if (name == "trusted") return in_helper("help", Confinement::None, inner);
  if (name == "thread") {
    std::thread([] {
      for (;;) ::pause();
    }).detach();
    return "started";
  }
  if (name == "fail") fail(static_cast<Code>(parse_number<int>(argument).value()), "failed as told");
  if (name == "without-code") return describe_code(context).empty() ? inner() : "has code";
  if (name == "forge") forge(argument);
  if (name == "crash") __builtin_trap();
  fail(Code::InvalidArgument, "no such command: {}", command);
}

}  // namespace wherry::scripted
