#include "views/store/view_export.h"

#include <map>
#include <set>

#include "base/compression.h"
#include "base/hash.h"
#include "base/text.h"
#include "catalog/catalog_writer.h"
#include "catalog/inline_file.h"
#include "views/annotations/data_yaml.h"
#include "views/join/own_rows.h"
#include "views/path_checker.h"
#include "views/store/stored_values.h"
#include "views/view.h"

namespace feedfs {
namespace {

// Earlier versions have their files in earlier kinds of block, and each part that has changed tells its own
// version.
constexpr std::string_view kFirstLine = "feedfs view export 5\n";
constexpr uint64_t kExportVersion = 5;
constexpr size_t kChecksumSize = 16;
constexpr size_t kBatchSize = 4 * kMiB;
constexpr uint64_t kLargestBlock = kGiB;
constexpr uint64_t kLargestTotal = uint64_t{1} << 62;

// The values are stored.
enum Block : uint64_t {
  kName,
  kInfo,
  kDescription,
  kAttachment,
  kFiles,
  kLeftOut,
  kFilesWithMembers,
  kSeekPoints,
  kFilesWithContent,
  kFilesWithMarks,
  kInlineBytes
};

Status DamagedExport() { return CorruptError("it is damaged or cut short; copy or export it again"); }

std::string Checksum(std::string_view body) {
  const Hash128 hash = HashTo128(body);
  return Encoder().Fixed64(hash.high).Fixed64(hash.low).Take();
}

void KeepPortableSettings(CatalogInfo& info) {
  for (Origin& origin : info.origins) KeepPortable(origin.address.settings);
}

void KeepPortableSettings(Recipe& recipe) {
  for (Recipe::Source& source : recipe.sources) KeepPortable(source.settings);
  for (Recipe::Table& table : recipe.tables) KeepPortable(table.settings);
}

std::vector<std::string> AttachmentsOf(const Recipe& recipe) {
  std::vector<std::string> names = {std::string(kValuesAttachment)};
  for (size_t i = 0; i < recipe.tables.size(); ++i) names.push_back(TableAttachment(i));
  return names;
}

// The blocks of an export whose checksum holds.
Result<Decoder> BlocksOf(std::string_view bytes) {
  if (!bytes.starts_with(kExportMagic))
    return InvalidError("it is not an exported view; make one with 'feedfs view export'");
  if (bytes.size() < kFirstLine.size() + kChecksumSize) return DamagedExport();
  const uint64_t version =
      ParseUnsigned(bytes.substr(kExportMagic.size(), bytes.find('\n') - kExportMagic.size())).value_or(0);
  if (version == 0) return DamagedExport();
  if (version > kExportVersion) return InvalidError("a newer version of feedfs wrote it; upgrade feedfs");
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumSize);
  if (!bytes.ends_with(Checksum(body))) return DamagedExport();
  return Decoder(body.substr(kFirstLine.size()));
}

std::optional<std::string> TakeBlock(Decoder& blocks, Block kind) {
  if (blocks.Varint() != kind) return std::nullopt;
  return Decompress(blocks.String(), kind == kSeekPoints    ? kMaxAttachmentSize
                                     : kind == kInlineBytes ? inline_file::kLargest
                                                            : kLargestBlock);
}

class Importer {
 public:
  Importer(CatalogWriter& writer, size_t origins) : writer_(writer), origins_(origins) {}

  Status Add(Block kind, const std::string& block) {
    if (kind == kFiles || kind == kFilesWithMembers || kind == kFilesWithContent || kind == kFilesWithMarks)
      return AddFiles(Decoder(block), kind);
    if (kind == kInlineBytes) {
      FEEDFS_ASSIGN(std::string version, writer_.AddInlineBytes(block));
      inline_files_.emplace(std::move(version), block.size());
      return {};
    }
    if (kind == kLeftOut) return AddLeftOut(Decoder(block));
    const SeekPoints points(block);
    return kind == kSeekPoints && points.IsSound() ? writer_.AddSeekPoints(points) : DamagedExport();
  }

 private:
  Status AddFiles(Decoder in, Block kind) {
    while (!in.rest().empty()) {
      const std::string_view path = in.String();
      Entry file{.size = in.Varint(), .mtime_ns = static_cast<int64_t>(in.Fixed64()), .version = in.String()};
      const uint64_t origin = in.Varint();
      file.origin = origin;
      file.key = in.String();
      file.group = in.Varint();
      file.rank = in.Varint();
      if (kind != kFiles) file.member = in.String();
      if (kind >= kFilesWithContent) file.content = in.Varint();
      if (kind >= kFilesWithMarks && !file.SetMarks(in.Varint())) return DamagedExport();
      if (file.is_inline &&
          (!file.member.empty() || !inline_files_.contains({std::string(file.version), file.size})))
        return DamagedExport();
      const bool sound = in.ok() && origin < origins_ && IsSpellablePath(path) && path > paths_.last() &&
                         (file.key.empty() || IsSpellablePath(file.key)) && IsPlainVersion(file.version) &&
                         file.size <= kLargestTotal - bytes_ && !paths_.Add(path);
      if (!sound) return DamagedExport();
      bytes_ += file.size;
      FEEDFS_TRY(writer_.AddFile(path, file));
    }
    return {};
  }

  Status AddLeftOut(Decoder in) {
    while (!in.rest().empty()) {
      const uint64_t reason = in.Varint();
      const std::string_view path = in.String();
      if (!in.ok() || reason >= kLeftOutTexts.size()) return DamagedExport();
      FEEDFS_TRY(writer_.AddLeftOut(static_cast<LeftOut>(reason), path));
    }
    return {};
  }

  CatalogWriter& writer_;
  const size_t origins_;
  PathChecker paths_;
  std::set<std::pair<std::string, uint64_t>> inline_files_;  // Their versions and sizes.
  uint64_t bytes_ = 0;
};

}  // namespace

Result<std::string> ExportView(const Catalog& view, const std::string& name) {
  FEEDFS_ASSIGN(ViewDescription description, ViewDescription::Of(view));
  CatalogInfo info = view.info();
  KeepPortableSettings(info);
  KeepPortableSettings(description.recipe);
  // A label that no file of the view has is from a row that was filtered out.
  std::erase_if(description.profile.labels,
                [](const LabelProfile::Label& label) { return label.kept.files == 0; });
  Encoder out;
  const auto add = [&](Block kind, std::string_view bytes) { out.Varint(kind).String(Compress(bytes)); };
  out.Raw(kFirstLine);
  add(kName, name);
  add(kInfo, catalog_format::EncodeInfo(info));
  add(kDescription, description.Encode());
  FEEDFS_ASSIGN(const std::string_view compressed_values, view.Attachment(kValuesAttachment));
  out.Varint(kAttachment).String(compressed_values);
  FEEDFS_ASSIGN(const StoredValues values, StoredValues::Of(view));
  for (size_t i = 0; i < description.recipe.tables.size(); ++i) {
    FEEDFS_ASSIGN(Table table, StoredTable(view, i));
    if (!IsNamedAsYaml(description.recipe.tables[i].uri)) KeepOwnRows(table, values);
    add(kAttachment, table.Encode());
  }

  std::map<std::string_view, Entry> inline_files;
  FEEDFS_TRY(view.ForEachFile(kRootEntry, view.root().end, [&](const Entry& file, std::string_view) {
    if (file.is_inline) inline_files.emplace(file.version, file);
    return true;
  }));
  for (const auto& [version, file] : inline_files) {
    FEEDFS_ASSIGN(const std::string bytes, inline_file::Read(view, file, {0, file.size}));
    add(kInlineBytes, bytes);
  }

  Encoder batch;
  const auto flush = [&](Block kind, size_t at_least) {
    if (batch.bytes().size() >= at_least) add(kind, batch.Take());
    return true;
  };
  std::set<uint64_t> seek_points;
  FEEDFS_TRY(view.ForEachFile(kRootEntry, view.root().end, [&](const Entry& file, std::string_view path) {
    batch.String(path).Varint(file.size).Fixed64(file.mtime_ns).String(file.version);
    batch.Varint(file.origin).String(file.key).Varint(file.group).Varint(file.rank);
    batch.String(file.member).Varint(file.content).Varint(file.marks());
    for (const uint64_t id : Member::SeekPointsOf(file.member)) seek_points.insert(id);
    return flush(kFilesWithMarks, kBatchSize);
  }));
  flush(kFilesWithMarks, 1);
  for (const uint64_t id : seek_points) add(kSeekPoints, view.SeekPointsOf(id).bytes());
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    FEEDFS_TRY(view.ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      batch.Varint(reason).String(path);
      return flush(kLeftOut, kBatchSize);
    }));
  }
  flush(kLeftOut, 1);
  return out.Raw(Checksum(out.bytes())).Take();
}

Result<std::string> NameOfExport(std::string_view bytes) {
  FEEDFS_ASSIGN(Decoder blocks, BlocksOf(bytes));
  std::optional<std::string> name = TakeBlock(blocks, kName);
  if (!name) return DamagedExport();
  return *std::move(name);
}

Status ImportView(std::string_view bytes, const std::string& source, uint64_t id, const Fd& file) {
  FEEDFS_ASSIGN(Decoder blocks, BlocksOf(bytes));
  if (!TakeBlock(blocks, kName)) return DamagedExport();
  std::optional<CatalogInfo> info = catalog_format::DecodeInfo(TakeBlock(blocks, kInfo).value_or(""));
  std::optional<ViewDescription> description =
      ViewDescription::Decode(TakeBlock(blocks, kDescription).value_or(""));
  if (!info || !description || !description->recipe.Check().ok()) return DamagedExport();
  KeepPortableSettings(*info);
  KeepPortableSettings(description->recipe);
  info->source = source;
  description->id = id;

  FEEDFS_ASSIGN(const auto writer, CatalogWriter::Create(file));
  FEEDFS_TRY(writer->Attach(ViewDescription::kAttachment, description->Encode()));
  for (const std::string& attachment : AttachmentsOf(description->recipe)) {
    if (blocks.Varint() != kAttachment) return DamagedExport();
    FEEDFS_TRY(writer->Attach(attachment, blocks.String()));
  }
  Importer importer(*writer, info->origins.size());
  while (!blocks.rest().empty()) {
    const auto kind = static_cast<Block>(Decoder(blocks).Varint());
    const std::optional<std::string> batch = TakeBlock(blocks, kind);
    if (!batch) return DamagedExport();
    FEEDFS_TRY(importer.Add(kind, *batch));
  }
  if (!blocks.ok()) return DamagedExport();
  FEEDFS_TRY(writer->Finish(*std::move(info)));

  FEEDFS_ASSIGN(const auto view, Catalog::Open(file));
  if (!StoredValues::Of(*view).ok()) return DamagedExport();
  for (size_t i = 0; i < description->recipe.tables.size(); ++i) {
    if (!StoredTable(*view, i).ok()) return DamagedExport();
  }
  return {};
}

}  // namespace feedfs
