// Runs a component with WASI 0.2 and 0.3: as a command, as one function, or as an HTTP handler.
#include <linux/capability.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <sstream>
#include <wasmtime/component/component.hh>

#include "capacity.h"
#include "config.h"
#include "errors.h"
#include "guest.h"
#include "listener.h"
#include "program.h"
#include "wherry/log.h"
#include "wherry/network_policy.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using wasmtime::component::Component;

// The places that OpenSSL and Go read on the common distributions, and those that the container names.
std::vector<std::string> certificate_paths(const RuntimeContext& context) {
  std::vector<std::string> paths{"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs"};
  for (const std::string variable : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    std::istringstream list(context.env(variable).value_or(""));
    for (std::string path; std::getline(list, path, ':');) {
      if (::access(path.c_str(), R_OK) != 0)
        tell_user("warning: cannot read " + path + ", which " + variable + " names");
      paths.push_back(path);
    }
  }
  return paths;
}

bridge::Network callbacks_of(NetworkPolicy& network) {
  static constexpr auto self = [](void* policy) { return static_cast<NetworkPolicy*>(policy); };
  static constexpr auto view = [](bridge::Text text) { return std::string_view(text.data, text.size); };
  return {
      .enabled = network.enabled(),
      .restricted = network.restricted(),
      .policy = &network,
      .may_resolve =
          [](void* policy, bridge::Text name) {
            return self(policy)->look_up(view(name)).status != Lookup::Status::Denied;
          },
      .resolved = [](void* /*policy*/, bridge::Text /*name*/, const bridge::Address* /*address*/) {},
      .may_connect = [](void* policy, bridge::Text name, const bridge::Address* address,
                        std::uint16_t port) { return self(policy)->may_connect(view(name), *address, port); },
  };
}

// The descriptor stays open in the container. Opened with CAP_SYS_ADMIN, it would reveal physical addresses.
bool open_pagemap() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
  if (::syscall(SYS_capget, &header, held.data()) != 0) return false;
  auto lowered = held;
  lowered.at(CAP_TO_INDEX(CAP_SYS_ADMIN)).effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
  if (::syscall(SYS_capset, &header, lowered.data()) != 0) return false;
  const bool opened = bridge::wherry_open_pagemap();
  if (::syscall(SYS_capset, &header, held.data()) != 0) throw Error(Code::Internal, "restore CAP_SYS_ADMIN");
  return opened;
}

class ComponentProgram final : public Program {
 public:
  ComponentProgram(const RuntimeContext& context, const Blob& compiled, const Shape& shape)
      : shape_(shape), network_(context.options()) {
    const auto load = [&](const bridge::Pool* pool) {
      wasmtime::Engine engine = make_runtime_engine(context.options(), shape.outline, pool);
      component_ = value_of(Component::deserialize_file(engine, compiled.path()), Code::DataLoss, kLoading);
    };
    if (shape.outline.handler && context.entrypoint().func == kDefaultFunc) {
      const Capacity capacity = plan_capacity(context, shape, open_pagemap());
      server_ = capacity.server;
      try {
        load(&capacity.pool);
        pooled_ = true;
      } catch (const Error& error) {
        log(LogLevel::Info, std::string("serving without an instance pool: ") + error.what());
      }
    }
    if (!pooled_) load(nullptr);
  }

  Outcome run(const RuntimeContext& context) override {
    const bridge::Program* program = link(context);
    if (server_) return serve(context, program, *server_);

    std::int32_t code = 0;
    if (wasmtime_error_t* trap = bridge::wherry_run(program, &code)) return Trap{wasmtime::Error(trap).message()};
    return Exit{code};
  }

 private:
  static constexpr std::string_view kDefaultFunc = "_start";

  const bridge::Program* link(const RuntimeContext& context) {
    const Guest guest(context);
    const std::vector<std::string> paths = certificate_paths(context);
    const std::vector<bridge::Text> certificates = lend_each(paths);
    const std::string& func = context.entrypoint().func;
    const bridge::ProgramSpec spec{.guest = guest.get(),
                                   .network = callbacks_of(network_),
                                   .certificates = bridge::lend(certificates),
                                   .func = func == kDefaultFunc ? bridge::Text{} : bridge::lend(func)};
    const bridge::Program* program = nullptr;
    throw_if(bridge::wherry_link(component_.capi(), &spec, &program), Code::InvalidArgument, "link the component");
    return program;
  }

  Exit serve(const RuntimeContext& context, const bridge::Program* program, bridge::ServerSettings settings) const {
    if (!pooled_) settings.instances = addressable_instances(shape_, settings.instances);

    // Bodies come and go by the megabyte. By default glibc would give each one's pages back, and fault them in again.
    ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
    ::mallopt(M_TRIM_THRESHOLD, 4 << 20);

    const int termination = defer_termination();
    const Listener listener = listen_for_http(context);
    tell_user("Serving HTTP on http://" + listener.address + "/");
    throw_if(bridge::wherry_serve(program, &settings, listener.fd, termination), Code::Internal, "serve HTTP");
    return {};
  }

  Shape shape_;
  NetworkPolicy network_;
  Component component_{nullptr};
  std::optional<bridge::ServerSettings> server_;
  bool pooled_ = false;
};

}  // namespace

std::unique_ptr<Program> load_component(const RuntimeContext& context, const Blob& compiled, const Shape& shape) {
  return std::make_unique<ComponentProgram>(context, compiled, shape);
}

}  // namespace wherry
