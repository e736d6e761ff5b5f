// Which manifest a Docker container was created from.
//
// Docker makes containerd's record anew at each start, and names in it whatever the tag stands for by then. What dates
// from `docker create` is a lease with the container's id, which holds the container's snapshot. So the tag is believed
// only if it has not moved since that lease was made. A manifest with Wasm layers then joins the lease, where later
// starts find it, and where it stays until the container is removed.
#pragma once

#include <optional>
#include <string>

#include "oci/image.h"
#include "source/records.h"

namespace wherry {

bool is_made_by_docker(const pb::ContainerRecord& record);

// `image_name` is the record's. It is empty once the tag is gone, and always up to Docker 26.
// Unset when the image is unknown, but cannot have had Wasm layers.
std::optional<Manifest> manifest_of_docker_container(Records& records, const std::string& id,
                                                     const std::string& image_name);

}  // namespace wherry
