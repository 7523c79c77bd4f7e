#include "dataset/rows/row_catalog.h"

#include <numeric>

#include "archives/rows/cell.h"
#include "catalog/catalog_writer.h"
#include "tables/unicode.h"
#include "views/path_checker.h"
#include "views/store/stored_values.h"

namespace feedfs {
namespace {

// What the Hub and save_to_disk put beside shards.
constexpr std::array<std::string_view, 6> kDescriptions = {"README.md",          ".gitattributes",
                                                           "dataset_dict.json",  "dataset_info.json",
                                                           "dataset_infos.json", "state.json"};

size_t DigitsBelow(uint64_t count) { return std::to_string(Excess(count, 1)).size(); }

class RowCatalog {
 public:
  RowCatalog(RowSource& source, CatalogWriter& writer)
      : source_(source), input_(*source.input), old_(source.files), writer_(writer) {
    media_.is_key = items_.is_key = stored_paths_.is_key = true;
  }

  Status Write(bool keeps_descriptions) {
    auto shard = source_.shards.begin();
    for (FileId file = 0; file < old_.size(); ++file) {
      RowSource::Shard* own = shard != source_.shards.end() && shard->file == file ? &*shard++ : nullptr;
      if (own != nullptr && !own->damage.ok()) {
        FEEDFS_TRY(writer_.AddLeftOut(LeftOut::kDamaged, own->path));
      } else if (own != nullptr && own->has_files()) {
        FEEDFS_TRY(AddShard(*own));
      } else if (keeps_descriptions || !IsIn(NameOf(old_.paths[file]), kDescriptions)) {
        Add(old_.paths[file], "", {.old = file});
      }
    }
    std::vector<uint32_t> order(files_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto path_of = [&](uint32_t file) { return paths_[file]; };
    if (!std::ranges::is_sorted(order, {}, path_of)) std::ranges::sort(order, {}, path_of);
    FEEDFS_TRY(WriteFiles(order));
    FEEDFS_TRY(WriteValues(order));
    FEEDFS_ASSIGN(const std::string top, input_.catalog->PathOf(input_.top));
    FEEDFS_TRY(writer_.KeepLeftOut(*input_.catalog, top.empty() ? "" : top + "/", ""));
    const CatalogInfo& info = input_.catalog->info();
    return writer_.Finish({.source = info.source, .origins = input_.origins, .listed_at = info.listed_at});
  }

 private:
  struct File {
    FileId old = 0;          // Itself, or its shard.
    FileId row = kNoFileId;  // In the source's rows.
    uint32_t medium = Column::kNull;
    uint32_t stored_path = Column::kNull;
    uint32_t item = Column::kNull;
    uint64_t size = 0;
    uint64_t group = 0;
  };

  void Add(std::string_view path, std::string_view member, const File& file) {
    paths_.Add(path);
    members_.Add(member);
    files_.push_back(file);
  }

  Status AddShard(RowSource::Shard& shard) {
    for (size_t medium = 0; medium < shard.index.shard.media.size(); ++medium)
      FEEDFS_TRY(AddMedium(shard, medium));
    shard.index = {};
    return CheckRows(files_.size(), source_.rows.columns.size());
  }

  Status AddMedium(const RowSource::Shard& shard, size_t number) {
    const ShardIndex& index = shard.index;
    const Shard::Medium& medium = index.shard.media[number];
    const uint32_t medium_value = media_.AddValue(medium.name);
    std::string infix = index.shard.media.size() > 1 ? "." + medium.name : "";
    std::ranges::replace(infix, '/', '_');
    const uint64_t seed = HashTo64(input_.folder + shard.path);
    const std::string_view stem = *WithoutShardExtension(shard.path);
    const size_t digits = DigitsBelow(index.shard.rows);
    uint64_t row = 0;
    uint64_t slot = 0;
    std::vector<Cell> cells;  // Of one row.
    const auto add_row = [&]() -> Status {
      for (size_t i = 0; i < cells.size(); ++i, ++slot) {
        std::string path = fmt::format("{}-{:0{}}{}", stem, row, digits, infix);
        if (medium.repetition > 0) path += fmt::format(".{:0{}}", i, DigitsBelow(cells.size()));
        if (!cells[i].has_bytes()) {
          FEEDFS_TRY(writer_.AddLeftOut(LeftOut::kNoBytes, path));
          continue;
        }
        const std::string_view stored = slot < medium.stored_paths.size() ? medium.stored_paths[slot] : "";
        Add(path + cells[i].ExtensionFor(stored), index.way + cells[i].steps,
            {shard.file, static_cast<FileId>(shard.first_row + row), medium_value,
             stored_paths_.AddValue(stored), items_.AddValue(medium.repetition > 0 ? std::to_string(i) : ""),
             cells[i].size, HashTo64(Encoder().Varint(row).bytes(), seed) | 1});
      }
      ++row;
      cells.clear();
      return {};
    };
    for (size_t group = 0; group < index.groups.size(); ++group) {
      const uint64_t end = row + index.groups[group].rows;
      if (!index.groups[group].is_wanted) {
        row = end;
        slot += index.shard.groups.empty() ? 0 : index.shard.groups[group].chunks[number].slots;
        continue;
      }
      for (Decoder in(index.groups[group].cells[number]); !in.rest().empty() && in.ok() && row < end;) {
        Cell cell = Cell::DecodeFrom(in);
        if (cell.begins_row && !cells.empty()) FEEDFS_TRY(add_row());
        cells.push_back(std::move(cell));
      }
      if (!cells.empty() && row < end) FEEDFS_TRY(add_row());
      if (row != end || !cells.empty())
        return InvalidError("{} is damaged: its column {} has not as many rows as the others; replace it",
                            index.name, Quoted(medium.name));
    }
    return {};
  }

  Status WriteFiles(std::span<const uint32_t> order) {
    PathChecker checker;
    Entry old;
    std::string key;
    FileId loaded = kNoFileId;
    writer_.Reserve(order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      const File& file = files_[order[i]];
      const std::string_view path = paths_[order[i]];
      if (const std::optional<size_t> other = path == checker.last() ? i - 1 : checker.Add(path)) {
        return InvalidError("with --rows, {} and {} would both give {}; choose one with a view",
                            old_.Describe(files_[order[*other]].old), old_.Describe(file.old),
                            Quoted(paths_[order[*other]]));
      }
      if (!IsSpellablePath(path))
        return InvalidError("with --rows, {} would give {}, which cannot be a path; rename it or its column",
                            old_.Describe(file.old), Quoted(path));
      if (std::exchange(loaded, file.old) != file.old) {
        FEEDFS_ASSIGN(old, input_.catalog->Get(old_.files[file.old].entry));
        FEEDFS_ASSIGN(key, old.key.empty() ? input_.catalog->PathOf(old) : std::string(old.key));
        old.key = key;
        old.group = old_.groups.empty() ? 0 : old_.groups[file.old];
        FEEDFS_TRY(writer_.KeepAttachments(*input_.catalog, old));
      }
      FEEDFS_TRY(writer_.AddFile(path, file.row == kNoFileId ? old
                                                             : Entry{.size = file.size,
                                                                     .mtime_ns = old.mtime_ns,
                                                                     .version = old.version,
                                                                     .origin = old.origin,
                                                                     .key = key,
                                                                     .group = file.group,
                                                                     .member = members_[order[i]]}));
    }
    return {};
  }

  // What a row of the catalog's values is made of.
  struct Row {
    const File* file;
    RowId old;
    RowId own;  // If the file has a row.
  };

  // A column of the rows replaces one that their shard had from a view.
  std::vector<Column> ColumnsOf(std::span<const Row> rows) {
    FileSet all{.columns = std::move(source_.rows.columns)};
    const auto gather = [&](Column& column, const auto& value_of) {
      std::vector<uint32_t> values(rows.size(), Column::kNull);
      for (size_t i = 0; i < rows.size(); ++i) {
        if (rows[i].file->row != kNoFileId) values[i] = value_of(rows[i]);
      }
      column.value_of_row = std::move(values);
    };
    for (Column& column : all.columns)
      gather(column, [&](const Row& row) { return column.value_of_row[row.own]; });
    gather(media_, [](const Row& row) { return row.file->medium; });
    gather(stored_paths_, [](const Row& row) { return row.file->stored_path; });
    gather(items_, [](const Row& row) { return row.file->item; });
    for (Column* column : {&media_, &items_, &stored_paths_}) {
      if (all.FindColumn(column->name) == nullptr) all.columns.push_back(std::move(*column));
    }
    for (const Column& inherited : old_.columns) {
      Column* own = all.FindColumn(inherited.name);
      Column& column = own != nullptr ? *own : all.columns.emplace_back(inherited.WithoutValues());
      column.value_of_row.resize(rows.size());
      for (size_t i = 0; i < rows.size(); ++i) {
        if (own == nullptr || rows[i].file->row == kNoFileId)
          column.value_of_row[i] = column.AddValue(inherited[rows[i].old]);
      }
    }
    return std::move(all.columns);
  }

  Status WriteValues(std::span<const uint32_t> order) {
    std::vector<Row> rows;
    std::vector<RowId> first_row = {0};
    const std::vector<RowId>& first_own = source_.rows.first_row;
    for (const uint32_t number : order) {
      const File& file = files_[number];
      const auto [begin, end] =
          file.row == kNoFileId ? std::pair(0U, 1U) : std::pair(first_own[file.row], first_own[file.row + 1]);
      for (RowId old = old_.first_row[file.old]; old < old_.first_row[file.old + 1]; ++old) {
        for (RowId own = begin; own < end; ++own) rows.push_back({&file, old, own});
      }
      first_row.push_back(rows.size());
      if (rows.size() >= first_row.size()) FEEDFS_TRY(CheckRows(rows.size(), source_.rows.columns.size()));
    }
    std::vector<RowId> all(rows.size());
    std::iota(all.begin(), all.end(), 0);
    return writer_.Attach(kValuesAttachment, StoredValues::Encode(ColumnsOf(rows), all, first_row));
  }

  RowSource& source_;
  const Input& input_;
  const FileSet& old_;
  CatalogWriter& writer_;
  std::vector<File> files_;
  StringList paths_;
  StringList members_;
  Column media_{"media"};
  Column items_{"item"};
  Column stored_paths_{"stored_path"};
};

}  // namespace

Status WriteRowCatalog(RowSource& source, const Recipe& recipe, const Fd& file) {
  FEEDFS_ASSIGN(const auto writer, CatalogWriter::Create(file));
  // They are no samples, and untrue of a part.
  return RowCatalog(source, *writer).Write(!recipe.Reshapes() || !recipe.keep.empty());
}

}  // namespace feedfs
