#include "node/file_edits.h"

#include <filesystem>
#include <list>
#include <set>

#include "io/output_file.h"
#include "io/terminal.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

void show_missing_lines(char sign, const std::string& document, const std::string& other) {
  std::multiset<std::string_view> others;
  for (const auto line : split(other, '\n')) others.insert(trim(line));
  for (const auto line : split(document, '\n')) {
    if (!others.extract(trim(line))) say("{} {}", sign, line.substr(0, line.find('\r')));
  }
}

// A node that regenerates its configuration at each boot would otherwise gather copies without end.
std::string back_up(const FileEdit& original, const BackupPath& backup_path) {
  for (int number = 1;; ++number) {
    const std::string name = text("{}.wherry-{}.bak", fs::path(original.path).filename().string(), number);
    const fs::path backup = backup_path(name);
    if (fs::exists(fs::symlink_status(backup))) {
      if (fs::is_regular_file(backup) && read_file(backup) == original.document) return backup;
      continue;
    }
    make_dirs(backup.parent_path(), 0700);
    // The configuration may hold passwords for registries.
    Draft draft(backup, S_IRUSR | S_IWUSR, backup);
    write_all(draft.fd(), original.document.value_or(""), backup.string());
    check(::fsync(draft.fd()), "write {}", backup.string());
    draft.commit();
    return backup;
  }
}

// An edit whose bytes are on the disk already, so that making it needs no more room.
class ReadyEdit {
 public:
  explicit ReadyEdit(const FileEdit& edit) : path_(edit.path) {
    if (!edit.document) return;
    make_dirs(fs::path(path_).parent_path(), 0755);
    file_.emplace(path_).write(*edit.document);
    check(::fsync(file_->fd()), "write {}", path_);
  }

  void commit() {
    if (file_) return file_->commit();
    check(::unlink(path_.c_str()), "remove {}", path_);
  }

 private:
  std::string path_;
  std::optional<OutputFile> file_;
};

}  // namespace

std::vector<FileEdit> real_changes(std::vector<FileEdit> edits) {
  std::erase_if(edits, [](const FileEdit& edit) {
    const auto before = read_if_exists(AT_FDCWD, edit.path);
    return before == edit.document || (!before && edit.document == "");
  });
  return edits;
}

void show_edits(const std::vector<FileEdit>& edits) {
  for (const FileEdit& edit : edits) {
    const std::string before = read_if_exists(AT_FDCWD, edit.path).value_or("");
    say("{}:", edit.path);
    show_missing_lines('-', before, edit.document.value_or(""));
    show_missing_lines('+', edit.document.value_or(""), before);
  }
}

void make_edits(const std::vector<FileEdit>& edits, const BackupPath& backup_path,
                const std::function<void()>& verify) {
  std::vector<FileEdit> originals;
  std::list<ReadyEdit> ready;
  for (const FileEdit& edit : edits) {
    originals.push_back({edit.path, read_if_exists(AT_FDCWD, edit.path)});
    ready.emplace_back(edit);
  }
  for (const FileEdit& original : originals) {
    if (original.document) say("Kept a backup as {}", back_up(original, backup_path));
  }
  try {
    for (ReadyEdit& edit : ready) edit.commit();
    verify();
  } catch (const std::exception&) {
    for (const FileEdit& original : real_changes(originals)) ReadyEdit(original).commit();
    throw;
  }
}

}  // namespace wherry::cli
