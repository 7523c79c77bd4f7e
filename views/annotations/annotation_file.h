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

  std::string_view operator[](Span span) const {
    return std::string_view(text).substr(span.begin, span.end - span.begin);
  }
  uint32_t EndOfNames(uint32_t row) const {
    return row + 1 < rows.size() ? rows[row + 1].first_name : names.size();
  }

  Format format = Format::kCsv;
  std::string text;
  std::vector<Row> rows;
  StringList names;              // Of files, row by row.
  std::vector<Span> name_spans;  // With their quotes. Empty for one that cannot be changed.
  // As Hugging Face has it: the names are paths from the file's own folder.
  bool is_beside_files = false;

  // CSV only.
  Span header;
  char delimiter = ',';
  std::string_view line_end = "\n";
  // COCO only: the values of its members.
  Span images;
  Span annotations;
  Span categories;
  Span licenses;
  std::vector<Object> objects;

  // Once its names are resolved.
  FileId file = 0;
  std::vector<FileId> named;  // For each name, or kNoFileId.
  std::string base;           // The folder that the names start from, with its slash.
  bool omits_extensions = false;
};

// These give none if the text is of another kind.
Result<std::optional<AnnotationFile>> ParseCoco(std::string text);
Result<std::optional<AnnotationFile>> ParseMetadataLines(std::string text);
Result<std::optional<AnnotationFile>> ParseMetadataCsv(std::string text, const TableHints& hints);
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
