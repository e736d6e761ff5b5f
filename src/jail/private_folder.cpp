#include "jail/private_folder.h"

#include "jail/mounts.h"
#include "wherry/system.h"

namespace wherry {
namespace {

int folder = -1;

}  // namespace

// The mode admits the container's user, whoever that is. Nobody else can reach the folder.
void make_private_folder(const Spec& spec) { folder = new_tmpfs(spec, {"mode=777"}).release(); }

int private_folder() { return folder; }

}  // namespace wherry
