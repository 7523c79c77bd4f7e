// A file with a row for each of some samples: a COCO file, or a metadata.csv or .jsonl. It is held as its
// text and the places of its rows and names, so that cutting it down leaves every other byte as it was.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tables/table.h"
#include "views/file_set.h"

namespace feedfs {

inline constexpr uint64_t kLargestAnnotationFile = 4 * kGiB - 1;
inline constexpr size_t kMostNameColumns = 255;

struct AnnotationFile {
  enum class Format { kCoco, kJsonLines, kCsv };
  struct Span {
    uint32_t begin = 0;
    uint32_t end = 0;

    bool empty() const { return begin == end; }
  };
  struct Row {
    Span span;  // Without what parts it from the next.
    uint32_t first_name = 0;
    Span id;  // Of a COCO image.
  };
  // An element of COCO's "annotations".
  struct Object {
    Span span;
    Span id;
    Span image_id;
    uint32_t row = UINT32_MAX;
  };
  // Where a row has names, such as file_name and mask_file_name.
  struct NameColumn {
    std::string title;
    // Once the names are resolved.
    std::string base;  // The folder that they start from, with its slash.
    bool omits_extensions = false;
  };

  std::string_view operator[](Span span) const {
    return std::string_view(text).substr(span.begin, span.end - span.begin);
  }
  uint32_t EndOfNames(uint32_t row) const {
    return row + 1 < rows.size() ? rows[row + 1].first_name : names.size();
  }
  std::span<const FileId> NamedBy(uint32_t row) const {
    return std::span(named).first(EndOfNames(row)).subspan(rows[row].first_name);
  }
  // To the latest row. Those of columns beyond the limit are plain data.
  void AddName(std::string_view column, std::string_view name, Span span);
  // Their names become plain data.
  void DropColumns(const std::vector<bool>& is_dropped);

  Format format = Format::kCsv;
  std::string text;
  std::vector<Row> rows;
  std::vector<NameColumn> columns;
  // These three are by name, row by row.
  StringList names;
  std::vector<Span> name_spans;  // With their quotes. In JSON, a name may be only the end of its string.
  std::vector<uint8_t> column_of_name;
  // As Hugging Face has it: the names are paths from the file's own folder.
  bool is_beside_files = false;
  std::string_view line_end = "\n";

  // CSV only.
  Span header;
  char delimiter = ',';
  // COCO only: the values of its members.
  Span images;
  Span annotations;
  Span categories;
  Span licenses;
  std::vector<Object> objects;

  // Once its names are resolved.
  FileId file = 0;
  std::vector<FileId> named;  // For each name, or kNoFileId.
};

// These give none if the text is of another kind.
Result<std::optional<AnnotationFile>> ParseCoco(std::string text);
Result<std::optional<AnnotationFile>> ParseMetadataLines(std::string text);
Result<std::optional<AnnotationFile>> ParseMetadataCsv(std::string text, const TableHints& hints);
// Of an id as JSON spells it: the same for 7, 7.0 and "7".
std::string_view PlainId(std::string_view id);
// By its first bytes.
bool MayBeCoco(std::string_view head);
// As file_name and mask_file_name do.
bool IsFileNameColumn(std::string_view name);

// Some rows of a file, and what their names are to be.
struct Excerpt {
  const AnnotationFile* from = nullptr;
  std::vector<uint32_t> rows;
  StringList names;
};

struct CutText {
  std::string text;
  bool has_new_ids = false;
};
// One file of all `excerpts`, which have one format. Fails if they do not go together.
Result<CutText> JoinExcerpts(std::span<const Excerpt> excerpts);

}  // namespace feedfs
