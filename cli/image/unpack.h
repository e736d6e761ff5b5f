// An image's layers of files, stacked in a folder as containerd's overlay would show them.
#pragma once

#include <sys/types.h>

#include <unordered_map>

#include "image/layout.h"

namespace wherry::cli {

struct Ownership {
  uid_t uid = 0;
  gid_t gid = 0;
  mode_t mode = 0;
};

// What the image says of each file and folder, by its inode. On the disk they are the caller's, and open to it.
using Owners = std::unordered_map<ino_t, Ownership>;

// Any user may. Nothing is written outside the folder, which must be empty, and devices are left out. Code::DataLoss
// says that containerd would fail too, and Code::Unimplemented that a layer is of a kind which the tool cannot read.
Owners unpack_files(const Image& image, int root_folder);

}  // namespace wherry::cli
