// Shared by the library's unit tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "sys/files.h"
#include "wherry/blob.h"
#include "wherry/error.h"

#define EXPECT_REFUSED(statement, part) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<wherry::Error>(testing::HasSubstr(part)))

namespace wherry {

inline Blob blob_of(std::string_view content) { return {sealed_file("test", content).release(), content.size()}; }

class TempFolder {
 public:
  TempFolder() : path(testing::TempDir() + "wherry-XXXXXX") { EXPECT_NE(::mkdtemp(path.data()), nullptr); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path); }

  void write(const std::string& name, std::string_view content) const { publish_file(parent_made(name), content); }
  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_symlink(target, parent_made(name));
  }

  std::string path;

 private:
  std::string parent_made(const std::string& name) const {
    const std::filesystem::path file = path + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    return file;
  }
};

}  // namespace wherry
