// The user that an image's config names, and what that user may read among the image's files.
#pragma once

#include <set>
#include <string>

#include "image/unpack.h"
#include "sys/root_view.h"

namespace wherry::cli {

class ImageUser {
 public:
  // `name` is `USER[:GROUP]`, by numbers or names. Throws Code::NotFound for a name that the image does not list.
  ImageUser(const std::string& name, const RootView& root, const Owners& owners);

  // An Opener.
  Fd operator()(int folder, const std::string& name, int flags) const;

  // `rights` are as for access(2).
  bool may(int file, int rights) const;

 private:
  const Owners& owners_;
  uid_t uid_ = 0;
  std::set<gid_t> groups_;
};

}  // namespace wherry::cli
