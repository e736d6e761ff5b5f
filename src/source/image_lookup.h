// Which manifest a container was created from. containerd records only a name, and a name can move or, under CRI, stand
// for another image with the same config. The answer is the right manifest or an error, never a guess.
#pragma once

#include <optional>
#include <string>

#include "oci/image.h"
#include "source/records.h"

namespace wherry {

// Unset when there is no container record or no image.
std::optional<Manifest> manifest_of_container(Records& records, const std::string& id);

Manifest manifest_of_image(Records& records, const std::string& name);

}  // namespace wherry
