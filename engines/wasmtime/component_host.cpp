#include "component_host.h"

#include "errors.h"
#include "interfaces.h"
#include "lend.h"
#include "link_check.h"
#include "tables.h"
#include "wherry/guest_log.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using bridge::lend;
using bridge::lend_text;

// A body buffers about 1 MiB, in enough pieces that a guest's 4 KiB writes do not each cost a system call.
constexpr bridge::BodyBuffers kBodyBuffers{.p2_chunks = 16, .p2_chunk_size = 64 << 10, .p3_chunk_size = 256 << 10};

void start_log(std::uint8_t level, bridge::Text context, bridge::Sink<bridge::LogStart> receive) noexcept {
  const GuestLogStart start = start_guest_log(level, context);
  receive({start.to_stdout, lend_text(start.prefix)});
}

std::vector<bridge::Variable> variables_of(const std::vector<std::string>& environment) {
  std::vector<bridge::Variable> variables;
  for (const std::string_view entry : environment) {
    const std::string_view name = entry.substr(0, entry.find('='));
    variables.push_back({lend_text(name), lend_text(entry.substr(std::min(name.size() + 1, entry.size())))});
  }
  return variables;
}

// A command has a thread for its guest, and one for its sockets and timers.
bool has_spare_thread(const RuntimeContext& context, const Capacity* served) {
  return served != nullptr ? served->has_spare_thread : context.limits().threads.value_or(UINT64_MAX) > 2;
}

}  // namespace

ComponentHost::ComponentHost(const RuntimeContext& context, const Capacity* served)
    : is_served_(served != nullptr),
      // A tight pids limit leaves no thread to spare for files.
      waits_elsewhere_(is_served_ && served->server.blocking_threads > 1),
      policy_(context.options()),
      network_(table_of(policy_, has_spare_thread(context, served))),
      http_(context, policy_) {
  const bridge::ClientSpec spec = http_.table();
  client_ = bridge::wherry_new_client(&network_, &spec);
}

const bridge::LinkedComponent* ComponentHost::link(const MappedComponent& component, const Entry& entry,
                                                   const Own& own) {
  const std::vector<bridge::Text> args = bridge::lend_each(own.args);
  const std::vector<bridge::Variable> variables = variables_of(own.environment);
  const std::vector<bridge::Preopen> preopens = own.files.preopens();
  const bridge::GuestSpec guest{
      .args = lend(args),
      .variables = lend(variables),
      // Guests start at the root unless they are told otherwise, as with `PWD`.
      .cwd = own.cwd == "/" ? bridge::Text{} : lend_text(own.cwd),
      .preopens = lend(preopens),
      .files = table_of(own.files, waits_elsewhere_),
      .network = network_,
      .permits = own.permits,
      .client = client_,
      .largest_memory = own.largest_memory,
      .bodies = kBodyBuffers,
      .stores = own.stores,
      .start_log = start_log,
      .exit = [](std::uint8_t code) noexcept { end_guest(Exit{code}); },
  };
  const std::vector<bridge::Interface> interfaces = interfaces_for({
      .concurrent = component.outline().concurrent,
      // Wasmtime's lookups know no policy, and abort if they cannot start a thread.
      .restricted = network_.restricted || !network_.has_spare_thread,
      .served = is_served_,
      .imports = component.imports(),
  });
  const bridge::EntrySpec spec{entry.kind, lend_text(entry.function.interface), lend_text(entry.function.name)};
  const bridge::LinkedComponent* linked = nullptr;
  if (auto* error =
          bridge::wherry_link(component.capi(), lend(interfaces), lend(own.extensions), &spec, &guest, &linked)) {
    refuse_link(own.name, one_line(wasmtime::Error(error).message()));
  }
  return linked;
}

}  // namespace wherry
