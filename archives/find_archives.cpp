#include "archives/find_archives.h"

#include <map>

#include "archives/archive_names.h"
#include "base/path.h"
#include "catalog/listing_spool.h"

namespace feedfs {
namespace {

ArchiveFile FileAt(const Entry& entry, std::string_view path) {
  return {entry, std::string(path), std::string(entry.key.empty() ? path : entry.key)};
}

// None unless they are whole objects that lie side by side.
std::vector<ArchiveFile> FindParts(const Catalog& catalog, const Entry& top, const ArchiveFile& first) {
  std::map<std::string, ArchiveFile> found;
  const auto exists = [&](const std::string& path) {
    const Result<Entry> entry = catalog.Resolve(path);
    if (!entry.ok() || entry->is_folder || !top.Contains(entry->id)) return false;
    const ArchiveFile& part = found[path] = FileAt(*entry, path);
    return entry->member.empty() && !entry->is_inline && entry->origin == first.entry.origin &&
           FolderOf(part.key) == FolderOf(first.key);
  };
  std::vector<ArchiveFile> parts;
  for (const std::string& path : PartsFrom(first.path, exists)) parts.push_back(found.at(path));
  return parts;
}

}  // namespace

Result<std::vector<FoundArchive>> FindArchives(const Catalog& catalog, const Entry& top) {
  std::map<std::string_view, std::string_view> download_names;
  FEEDFS_ASSIGN(const std::string_view attachment, catalog.Attachment(kDownloadNames));
  for (Decoder in(attachment); in.ok() && !in.rest().empty();) {
    const std::string_view path = in.String();
    if (const std::string_view name = in.String(); WithoutArchiveExtension(name) && IsSpellable(name))
      download_names[path] = name;
  }
  std::vector<FoundArchive> archives;
  std::vector<ArchiveFile> firsts;
  FEEDFS_TRY(catalog.ForEachFile(top.id, top.end, [&](const Entry& file, std::string_view path) {
    if (WithoutArchiveExtension(path)) {
      archives.push_back({std::string(path), {FileAt(file, path)}});
    } else if (const auto name = download_names.find(path); name != download_names.end()) {
      archives.push_back({std::string(FolderOf(path)).append(name->second), {FileAt(file, path)}});
    } else if (file.size > 0 && WholeOfFirstPart(path)) {
      firsts.push_back(FileAt(file, path));
    }
    return true;
  }));
  std::map<std::string, std::vector<ArchiveFile>> split;
  for (const ArchiveFile& first : firsts) {
    if (std::vector<ArchiveFile> parts = FindParts(catalog, top, first); !parts.empty())
      split.emplace(WholeOfFirstPart(first.path).value(), std::move(parts));
  }
  std::erase_if(archives,
                [&](const FoundArchive& last_part) { return split.contains(last_part.files.front().path); });
  for (auto& [path, parts] : split) archives.push_back({path, std::move(parts)});
  return archives;
}

}  // namespace feedfs
