// Under `allowed_hosts`, a name opens the way to its addresses, so neither the guest nor its image may have a say in
// them. The C library reads /etc/hosts, resolv.conf, host.conf and gai.conf by name. So lookups run in a root of their
// own, which holds only copies of the files that the spec binds at /etc/hosts and /etc/resolv.conf.
#pragma once

#include "oci/spec.h"
#include "wherry/fd.h"
#include "wherry/options.h"

namespace wherry {

bool needs_lookup_root(const Options& options);

class LookupRoot {
 public:
  // Call it as the host's root, in the host's mount namespace.
  explicit LookupRoot(const Spec& spec);

  // A detached tmpfs, with no name in any container.
  Fd take_mount() { return std::move(mount_); }

  // Makes the copies, and closes the only ways to write to them. Docker completes the originals between Create and
  // Start, so call it just before the guest runs.
  void fill() &&;

 private:
  struct Copy {
    Fd from;  // Empty if the spec binds no such file.
    Fd to;
  };

  Fd mount_;
  Copy hosts_;
  Copy resolver_;
};

}  // namespace wherry
