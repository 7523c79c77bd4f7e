#include "prefetch/order/indexes.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

// The extensions that a kind of dataset takes.
enum Filter : uint8_t { kAsSeen = 1, kTorchvision = 2, kTimm = 4 };

struct File {
  const char* name;  // In the catalog.
  FileNumber number;
  uint16_t name_size;
  uint8_t filters;
};

struct Folder {
  std::string path;  // Below the scope, with a slash unless it is empty.
  std::vector<File> files;
};

uint8_t FiltersOf(std::string_view extension, const IndexClues& clues) {
  constexpr std::array<std::string_view, 9> kImages = {".jpg", ".jpeg", ".png",  ".ppm", ".bmp",
                                                       ".pgm", ".tif",  ".tiff", ".webp"};
  constexpr size_t kOfTimm = 3;
  const size_t image = std::ranges::find(kImages, extension) - kImages.begin();
  return (clues.extensions.contains(extension) ? kAsSeen : 0) | (image < kImages.size() ? kTorchvision : 0) |
         (image < kOfTimm ? kTimm : 0);
}

class IndexMaker {
 public:
  IndexMaker(const Entry& scope, const IndexClues& clues, uint64_t memory)
      : scope_(scope), clues_(clues), memory_(memory) {
    for (const std::string& extension : clues.extensions) filters_ &= FiltersOf(extension, clues);
  }

  Status Scan(const Catalog& catalog) {
    FEEDFS_ASSIGN(const std::string top, catalog.PathOf(scope_));
    const size_t cut = top.empty() ? 0 : top.size() + 1;
    std::string_view extension = "?";
    uint8_t filters = 0;
    return catalog.ForEachFile(scope_.id, scope_.end, [&](const Entry& file, std::string_view path) {
      if (ExtensionOf(file.name) != extension) {
        extension = ExtensionOf(file.name);
        filters = FiltersOf(ToLower(extension), clues_) & filters_;
      }
      if (filters == 0 ||
          std::ranges::any_of(clues_.sidecars, [&](const auto& form) { return form.Matches(path); }))
        return true;
      Folder& folder = folders_[file.parent];
      if (folder.files.empty()) folder.path = path.substr(cut, path.size() - cut - file.name.size());
      const auto number = static_cast<FileNumber>(file.id);
      folder.files.push_back({file.name.data(), number, static_cast<uint16_t>(file.name.size()), filters});
      if (file.rank != 0 && (filters & kAsSeen) != 0) ranked_.emplace_back(file.rank, number);
      return true;
    });
  }

  std::vector<Order::Ptr> Make() {
    const Filter images = (filters_ & kTorchvision) != 0 ? kTorchvision : kAsSeen;
    std::ranges::sort(ranked_);
    std::vector<FileNumber> by_row(ranked_.size());
    std::ranges::transform(ranked_, by_row.begin(), [](const auto& file) { return file.second; });

    Add("in ImageFolder's order", AsImageFolder(images));
    for (const Filter filter : {kAsSeen, images}) {
      std::vector<FileNumber> files = AsWalked(filter);
      if (!std::ranges::is_sorted(files)) std::ranges::sort(files);
      Add("sorted by path", std::move(files));
    }
    Add("in the order of the table's rows", std::move(by_row));
    const Filter timm = (filters_ & kTimm) != 0 ? kTimm : kAsSeen;
    const std::vector<const File*> natural =
        CanSortNaturally() ? SortNaturally() : std::vector<const File*>();
    for (const Filter filter : {timm, kAsSeen}) {
      std::vector<FileNumber> files;
      for (const File* file : natural) Take(*file, filter, files);
      Add("in natural order", std::move(files));
    }
    Add("in ImageFolder's order", AsImageFolder(kAsSeen));
    Add("in listing order", AsWalked(kAsSeen));
    return std::move(indexes_);
  }

 private:
  static void Take(const File& file, Filter filter, std::vector<FileNumber>& files) {
    if ((file.filters & filter) != 0) files.push_back(file.number);
  }

  void Add(const char* name, std::vector<FileNumber> files) {
    const auto same = [&](const Order::Ptr& index) { return index->files() == files; };
    if (files.empty() || std::ranges::any_of(indexes_, same)) return;
    indexes_.push_back(Order::Index(name, scope_, std::move(files)));
  }

  template <typename Key>
  std::vector<const Folder*> FoldersBy(const Key& key) const {
    std::multimap<std::string, const Folder*> sorted;
    for (const auto& [id, folder] : folders_) sorted.emplace(key(folder.path), &folder);
    std::vector<const Folder*> folders;
    for (const auto& [text, folder] : sorted) folders.push_back(folder);
    return folders;
  }

  // As os.walk has them: a folder's files before its subfolders'.
  std::vector<FileNumber> AsWalked(Filter filter) const {
    std::vector<FileNumber> files;
    for (const auto& [id, folder] : folders_) {
      for (const File& file : folder.files) Take(file, filter, files);
    }
    return files;
  }

  // By class, then by the folder's path, then by name. Loose files have no class.
  std::vector<FileNumber> AsImageFolder(Filter filter) const {
    std::vector<FileNumber> files;
    const auto key = [](std::string path) {
      if (path.empty()) return path;
      path[path.find('/')] = '\0';
      path.pop_back();
      return path;
    };
    for (const Folder* folder : FoldersBy(key)) {
      for (const File& file : folder->path.empty() ? std::span<const File>() : folder->files)
        Take(file, filter, files);
    }
    return files;
  }

  bool CanSortNaturally() const {
    constexpr uint64_t kBytesPerKey = 96;
    size_t most = 0;
    for (const auto& [id, folder] : folders_) most = std::max(most, folder.files.size());
    return scope_.files * kOrderBytesPerFile + most * kBytesPerKey <= memory_;
  }

  // Folder by folder, unless one's files mingle with its subfolders.
  std::vector<const File*> SortNaturally() const {
    std::vector<const File*> files;
    std::vector<std::pair<std::string, const File*>> keyed;
    const auto flush = [&] {
      if (!std::ranges::is_sorted(keyed)) std::ranges::sort(keyed);
      for (const auto& [key, file] : keyed) files.push_back(file);
      keyed.clear();
    };
    const Folder* outer = nullptr;
    for (const Folder* folder : FoldersBy(NaturalKey)) {
      if (outer == nullptr || !folder->path.starts_with(outer->path)) {
        flush();
        outer = folder;
      }
      const std::string below = NaturalKey(std::string_view(folder->path).substr(outer->path.size()));
      for (const File& file : folder->files)
        keyed.emplace_back(below + NaturalKey({file.name, file.name_size}), &file);
    }
    flush();
    return files;
  }

  const Entry scope_;
  const IndexClues& clues_;
  const uint64_t memory_;
  uint8_t filters_ = kAsSeen | kTorchvision | kTimm;  // Those that pass all that was read.
  std::map<EntryId, Folder> folders_;
  std::vector<std::pair<uint64_t, FileNumber>> ranked_;
  std::vector<Order::Ptr> indexes_;
};

}  // namespace

std::string NaturalKey(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string key;
  for (size_t at = 0; at < text.size();) {
    if (const char c = text[at]; !is_digit(c)) {
      key += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
      ++at;
      continue;
    }
    const size_t end = std::find_if_not(text.begin() + at, text.end(), is_digit) - text.begin();
    while (at < end && text[at] == '0') ++at;
    key.append({'\0', static_cast<char>(std::min<size_t>(end - at, UINT8_MAX))})
        .append(text.substr(at, end - at));
    at = end;
  }
  return key;
}

Result<std::vector<Order::Ptr>> MakeIndexes(const Catalog& catalog, const IndexClues& clues,
                                            uint64_t memory) {
  FEEDFS_ASSIGN(const Entry scope, catalog.Get(clues.scope));
  if (scope.files * kOrderBytesPerFile > memory) {
    return NoSpaceError(
        "no order is looked for among {}, for lack of memory; mount with --memory {}M, or announce it",
        FormatCount(scope.files, "file"), 2 * (scope.files * kOrderBytesPerFile / kMiB + 1));
  }
  IndexMaker maker(scope, clues, memory);
  FEEDFS_TRY(maker.Scan(catalog));
  return maker.Make();
}

}  // namespace feedfs
