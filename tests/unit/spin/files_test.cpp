#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "spin/app/layer_types.h"
#include "spin/files/archive_layer.h"
#include "spin/files/code.h"
#include "spin/files/copies.h"
#include "wherry/digest.h"

namespace wherry::spin {
namespace {

using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

Bytes bytes_in(const std::string& text) { return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()}; }
std::string text_in(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

Blob blob_of(const std::string& content) {
  const int fd = ::memfd_create("test", MFD_CLOEXEC);
  EXPECT_EQ(::write(fd, content.data(), content.size()), std::ssize(content));
  return {fd, content.size()};
}

std::string tar_gz(const std::vector<std::string>& contents) {
  std::string output(1 << 20, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_gnutar(writer);
  archive_write_add_filter_gzip(writer);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, output.data(), output.size(), &size);
  for (const std::string& content : contents) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, "../the same name");
    archive_entry_set_mode(entry, S_IFREG | 0644);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return output.substr(0, size);
}

std::string unpack(const std::string& layer) {
  Fd output(::memfd_create("test", MFD_CLOEXEC));
  unpack_archive({.inputs = {{"layer", blob_of(layer), kArchiveLayer}}, .options = {}, .output_fd = output.get()});
  const auto size = static_cast<std::size_t>(::lseek(output.get(), 0, SEEK_END));
  return text_in(Blob(output.release(), size).bytes());
}

ino_t inode_of(const Fd& file) {
  struct stat status{};
  EXPECT_EQ(::fstat(file.get(), &status), 0);
  return status.st_ino;
}

TEST(ArchiveLayer, FilesAreFoundByTheirOwnDigests) {
  const std::vector<std::string> contents{"first", "", std::string(200'000, 'x') + "end"};
  const std::string unpacked = unpack(tar_gz(contents));
  const auto files = unpacked_files(bytes_in(unpacked));
  EXPECT_EQ(files.size(), contents.size());
  for (const std::string& content : contents) EXPECT_EQ(text_in(files.at(digest_of(bytes_in(content)))), content);
  EXPECT_TRUE(files.contains("sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"));
}

TEST(ArchiveLayer, MayHoldNothing) { EXPECT_TRUE(unpacked_files(bytes_in(unpack(tar_gz({})))).empty()); }

TEST(ArchiveLayer, ABombIsRefused) {
  const std::string bomb = tar_gz({std::string(6 << 20, '\0')});
  EXPECT_THAT([&] { unpack(bomb); }, ThrowsMessage<Error>(HasSubstr("the limit for its size")));
}

TEST(ArchiveLayer, DamageIsRefused) {
  const std::string whole = tar_gz({std::string(200'000, 'x')});
  for (const std::string& layer : {whole.substr(0, whole.size() / 2), std::string(2000, 'x')}) {
    EXPECT_THAT([&] { unpack(layer); }, ThrowsMessage<Error>(HasSubstr("is truncated or is not a tar archive")));
  }
}

TEST(ArchiveLayer, NoTableLeadsOutOfTheUnpackedFile) {
  const std::string good = unpack(tar_gz({"first", "second"}));
  int refused = 0;
  for (std::size_t place = 0; place < good.size(); ++place) {
    std::string forged = good;
    forged[place] = '\xFF';
    try {
      for (const auto& [digest, content] : unpacked_files(bytes_in(forged))) {
        EXPECT_LE(content.size(), forged.size());
        EXPECT_LE(static_cast<std::size_t>(content.data() - bytes_in(forged).data()), forged.size() - content.size());
      }
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::DataLoss);
      ++refused;
    }
  }
  EXPECT_GE(refused, 36);
  EXPECT_THAT([] { unpacked_files({}); }, Throws<Error>(Property(&Error::code, Code::DataLoss)));
}

TEST(Copies, OneCannotBeWrittenAndHasTheGivenTime) {
  const std::string content = "content";
  const Fd copy = Copies().open(bytes_in(content), {1234, 0});
  EXPECT_EQ(text_in(Blob(::dup(copy.get()), content.size()).bytes()), content);
  struct stat status{};
  ::fstat(copy.get(), &status);
  EXPECT_EQ(status.st_mtim.tv_sec, 1234);
  EXPECT_LT(::pwrite(copy.get(), "x", 1, 0), 0);
}

TEST(Copies, ALargeOneIsSharedUntilItIsDisplaced) {
  const std::string first(Copies::kLeastShared, 'a');
  const std::string second(Copies::kLeastShared, 'b');
  const std::string huge(Copies::kMostKept, 'c');
  Copies copies;
  const Fd original = copies.open(bytes_in(first), {});
  EXPECT_NE(inode_of(copies.open(bytes_in(second), {})), inode_of(original));
  EXPECT_EQ(inode_of(copies.open(bytes_in(first), {})), inode_of(original));
  copies.open(bytes_in(huge), {});
  EXPECT_NE(inode_of(copies.open(bytes_in(first), {})), inode_of(original));
}

TEST(Artifacts, OneForEachDistinctWasmOrArchive) {
  const auto layer = [](const char* type, const char* digest, const char* title = "title") {
    return Layer{{type, digest, 0, {{"org.opencontainers.image.title", title}}}, blob_of("")};
  };
  const Oci image{{layer(kLockedAppLayer, "app"), layer(kWasmLayer, "a"), layer(kWasmLayer, "a"),
                   layer(kDataLayer, "b"), layer(kArchiveLayer, "a"),
                   layer("application/wasm", "", "/on/a/volume.wasm")}};
  std::map<std::string, std::vector<std::size_t>> found;
  for (const Artifact& artifact : artifacts_of(image))
    EXPECT_TRUE(found.emplace(artifact.name, artifact.layers).second);
  EXPECT_EQ(found, (decltype(found){{"a", {1}}, {"files of a", {4}}, {"/on/a/volume.wasm", {5}}}));
}

}  // namespace
}  // namespace wherry::spin
