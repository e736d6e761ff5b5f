// Finds the file in an image's unpacked layer that a container's root shows. Such a file never changes: whatever the
// container writes goes to a copy in its writable layer.
//
// The proof rests on inodes, not on paths, so no rename, whiteout or mount can mislead it. Whenever it fails, the
// caller treats the file as one that can change. It holds only for an overlay of containerd's snapshots on one file
// system.
#pragma once

#include <optional>
#include <string>

#include "task.pb.h"
#include "wherry/blob.h"

namespace wherry {

using RootMounts = google::protobuf::RepeatedPtrField<pb::Mount>;

// `shown` was opened at `path`, which is free of links, in the container whose root is at `root`. `mounts` made that
// root; there are none if the client mounted it, as Docker does. The result is on a read-only mount that nobody else
// has, so it does not keep the root mounted.
std::optional<Blob> open_in_image(const std::string& root, const RootMounts& mounts, const std::string& path,
                                  const Blob& shown);

// Whether `shown`, of the container with this root, is the result of open_in_image, and has not been written to.
bool shows_image_file(int root, const Blob& shown, const Blob& in_image);

}  // namespace wherry
