// `docker run --init` puts a native program in front of the container's command.
#pragma once

#include "oci/spec.h"

namespace wherry {

// The spec with the command that the user gave. A guest needs no init: it has no children, and signals end it. A native
// container keeps its init, since the OCI runtime reads the bundle's own spec.
Spec without_docker_init(Spec spec);

}  // namespace wherry
