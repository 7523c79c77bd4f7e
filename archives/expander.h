// Turns an archive into the files that it holds, and those that are nested in it, from stored indexes where
// there are any and otherwise by scanning.
#pragma once

#include <deque>
#include <span>

#include "archives/index_file.h"
#include "archives/member_tree.h"
#include "archives/object_stream.h"
#include "catalog/location.h"

namespace feedfs {

struct ExpandOptions {
  bool merge = false;  // Members land beside their archive, and not in a folder of its name.
  bool skip_damaged = false;
  std::string index_directory;
  std::string encoding;  // Of zips' names that are not Unicode; or empty.
};

// With a slash, the folders for the members of `archives`, which are sorted paths. `is_taken` tells whether a
// file or folder has a path. An archive whose name is needed to tell it apart keeps its extension.
std::vector<std::string> FoldersFor(std::span<const std::string_view> archives, bool merge,
                                    const std::function<bool(std::string_view path)>& is_taken);

// Thread-safe.
class Expander {
 public:
  static constexpr size_t kDeepestNesting = 8;
  static constexpr size_t kScansAtOnce = 32;

  struct Archive {
    std::string name;    // For messages.
    std::string path;    // In the tree.
    std::string folder;  // For its members: empty, or with a slash.
    SourceAddress source;
    ObjectRef object;
    std::string member;  // An encoded Member, if it is not the whole object.
    FindSeekPoints find_points;
  };

  struct Tally {
    void Add(const Tally& other);

    uint64_t count = 0;
    uint64_t bytes = 0;
    std::string example;
  };

  struct Contents {
    struct File {
      std::string path;  // A folder's ends in a slash.
      uint64_t size = 0;
      int64_t mtime_ns = 0;
      std::string member;
    };
    void Append(Contents other);

    bool stays_a_file = false;  // It is no archive after all, and has no contents.
    bool is_cut_short = false;  // Its members are whole, but more may have followed.
    std::vector<File> files;
    std::vector<std::pair<Omission, std::string>> omitted;
    std::vector<SeekPoints> points;
    std::vector<std::string> warnings;
    // What can be unpacked only from its start.
    Tally unseekable_archives;
    Tally unseekable_members;
  };

  // `fetcher` has an Unpacker. `total` is the size of all that is going to be expanded.
  Expander(Fetcher& fetcher, ExpandOptions options, uint64_t total);

  // Blocks. A failure names the archive and a remedy.
  Result<Contents> Expand(const Archive& archive);
  // Ends the waits for other processes. Stopping the Fetcher ends the rest.
  void Cancel() { cancelled_ = true; }
  // How much of the total has been dealt with.
  uint64_t done() const { return done_; }

 private:
  struct Job;
  struct Stream;
  struct Task;

  Result<Contents> ExpandOrSkip(Job& job, const Task& task);
  Status ExpandInto(Job& job, const Task& task, Contents& contents, std::vector<Task>& nested);
  Result<ArchiveIndex> IndexOf(Job& job, const Task& task, const Stream& stream, const Step& step,
                               std::optional<uint32_t> crc);
  Status PlaceMembers(Job& job, const Task& task, const Stream& stream, uint64_t offset,
                      const MemberTree& tree, Contents& contents, std::vector<Task>& nested);
  Status ExpandNested(Job& job, const std::vector<Task>& tasks, Contents& contents);

  Fetcher& fetcher_;
  const ExpandOptions options_;
  const uint64_t room_;
  StreamCount streams_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::atomic<uint64_t> done_ = 0;
  std::deque<ThreadPool> pools_;  // By depth, since an archive waits for those in it.
};

}  // namespace feedfs
