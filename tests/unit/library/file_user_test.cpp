#include "jail/file_user.h"

#include <unistd.h>

#include "expect.h"
#include "sys/text.h"

namespace wherry {
namespace {

std::string rights_of_this_thread() {
  const std::string status = read_file("/proc/thread-self/status");
  std::string rights;
  for (const char* field : {"Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff"}) {
    rights += text("{}\n", status_field(status, field));
  }
  return rights;
}

// Whoever runs this: root is refused the file, and anybody else the change of user.
TEST(FileUser, LeavesTheThreadItsOwnRights) {
  const TempFolder root;
  root.write("closed", "");
  const Fd folder = open_file(root.path, O_PATH);
  ProcessSpec process;
  process.uid = ::getuid() + 1000;
  process.gid = 1001;
  process.additional_gids = {1002, 1003};
  const std::string before = rights_of_this_thread();
  EXPECT_THROW(FileUser({}, process)(folder.get(), "closed", O_RDONLY), Error);
  EXPECT_EQ(rights_of_this_thread(), before);
}

}  // namespace
}  // namespace wherry
