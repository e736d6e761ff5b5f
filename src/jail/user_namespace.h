// User namespaces as descriptors, for entering and for idmapped mounts.
#pragma once

#include "oci/spec.h"
#include "wherry/fd.h"

namespace wherry {

Fd make_user_namespace(const IdMappings& mappings);

// The container's, new or joined. Empty when it has none.
Fd open_user_namespace(const Spec& spec);

}  // namespace wherry
