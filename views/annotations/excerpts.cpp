// Writes annotation files that have been cut down.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/text.h"
#include "tables/unicode.h"
#include "views/annotations/annotation_file.h"

namespace feedfs {
namespace {

using Span = AnnotationFile::Span;
using Format = AnnotationFile::Format;

struct Edit {
  Span span;
  std::string text;
};

// Appends `span` with the `edits`, which lie in it.
void AppendEdited(const AnnotationFile& from, Span span, std::vector<Edit>& edits, std::string& out) {
  std::ranges::sort(edits, {}, [](const Edit& edit) { return edit.span.begin; });
  for (const Edit& edit : edits) {
    out.append(from[{span.begin, edit.span.begin}]).append(edit.text);
    span.begin = edit.span.end;
  }
  out += from[span];
  edits.clear();
}

Result<std::string> SpellName(const AnnotationFile& file, std::string_view name) {
  if (!IsUtf8(name)) return InvalidError("the path {} is not UTF-8", Quoted(name));
  if (file.format != Format::kCsv) return nlohmann::json(name).dump();
  if (!Has(name, file.delimiter) && !HasAnyOf(name, "\"\r\n") && TrimCell(name) == name)
    return std::string(name);
  return QuoteCell(name);
}

// Gives `visit` each row, with the edits of its names.
Status ForEachRow(const Excerpt& excerpt, const auto& visit) {
  const AnnotationFile& from = *excerpt.from;
  std::vector<Edit> edits;
  size_t next = 0;
  for (const uint32_t row : excerpt.rows) {
    for (uint32_t name = from.rows[row].first_name; name < from.EndOfNames(row); ++name) {
      const std::string_view path = excerpt.names[next++];
      if (path == from.names[name] || from.name_spans[name].empty()) continue;
      FEEDFS_ASSIGN(std::string spelt, SpellName(from, path));
      edits.push_back({from.name_spans[name], std::move(spelt)});
    }
    visit(row, edits);
  }
  return {};
}

Result<CutText> JoinLines(std::span<const Excerpt> excerpts) {
  const AnnotationFile& first = *excerpts.front().from;
  CutText cut{std::string(first[first.header])};
  if (!first.header.empty()) cut.text += first.line_end;
  for (const Excerpt& excerpt : excerpts) {
    const AnnotationFile& from = *excerpt.from;
    if (from[from.header] != first[first.header] || from.delimiter != first.delimiter)
      return InvalidError("their columns differ");
    FEEDFS_TRY(ForEachRow(excerpt, [&](uint32_t row, std::vector<Edit>& edits) {
      AppendEdited(from, from.rows[row].span, edits, cut.text);
      cut.text += first.line_end;
    }));
  }
  return cut;
}

// An excerpt keeps its ids unless an earlier one has some of them. Then it gets numbers that none has.
class CocoWriter {
 public:
  explicit CocoWriter(std::span<const Excerpt> excerpts) : excerpts_(excerpts), objects_(excerpts.size()) {
    std::vector<std::vector<std::string_view>> image_ids(excerpts.size());
    std::vector<std::vector<std::string_view>> object_ids(excerpts.size());
    for (size_t i = 0; i < excerpts.size(); ++i) {
      const AnnotationFile& from = *excerpts[i].from;
      std::vector<uint32_t> place_of_row(from.rows.size(), UINT32_MAX);
      for (const uint32_t row : excerpts[i].rows) {
        place_of_row[row] = image_ids[i].size();
        image_ids[i].push_back(from[from.rows[row].id]);
      }
      for (const AnnotationFile::Object& object : from.objects) {
        if (object.row == UINT32_MAX || place_of_row[object.row] == UINT32_MAX) continue;
        objects_[i].push_back({&object, place_of_row[object.row]});
        if (!object.id.empty()) object_ids[i].push_back(from[object.id]);
        size_ += object.span.end - object.span.begin + 1;
      }
    }
    first_image_ids_ = FirstNewIds(image_ids);
    first_object_ids_ = FirstNewIds(object_ids);
  }

  Result<CutText> Write() {
    const auto with_most = std::ranges::max_element(
        excerpts_, {}, [](const Excerpt& each) { return !each.from->annotations.empty(); });
    const AnnotationFile& frame = *with_most->from;
    for (const Excerpt& excerpt : excerpts_) {
      const AnnotationFile& from = *excerpt.from;
      if (!AreSame(from[from.categories], frame[frame.categories]))
        return InvalidError("their categories differ");
      if (!AreSame(from[from.licenses], frame[frame.licenses])) return InvalidError("their licences differ");
      size_ += from.text.size() - from[from.annotations].size() + excerpt.names.bytes();
    }
    cut_.text.reserve(size_);
    std::array lists = {frame.images, frame.annotations};
    std::ranges::sort(lists, {}, &Span::begin);
    uint32_t done = 0;
    for (const Span list : lists) {
      if (list.empty()) continue;
      cut_.text += frame[{std::exchange(done, list.end - 1), list.begin + 1}];
      for (size_t i = 0; i < excerpts_.size(); ++i) {
        if (list.begin == frame.images.begin) {
          FEEDFS_TRY(WriteImages(i));
        } else {
          WriteObjects(i);
        }
      }
    }
    cut_.text += std::string_view(frame.text).substr(done);
    return std::move(cut_);
  }

 private:
  struct KeptObject {
    const AnnotationFile::Object* object;
    uint32_t image;  // Among the excerpt's rows.
  };

  static bool AreSame(std::string_view one, std::string_view other) {
    const auto parse = [](std::string_view text) { return nlohmann::json::parse(text, nullptr, false); };
    return one == other || parse(one) == parse(other);
  }

  // For each excerpt; 0 if it keeps its own.
  std::vector<uint64_t> FirstNewIds(const std::vector<std::vector<std::string_view>>& ids) {
    std::vector<uint64_t> firsts(ids.size());
    if (ids.size() == 1) return firsts;
    uint64_t next = 1;
    for (const std::vector<std::string_view>& own : ids) {
      for (const std::string_view id : own)
        next = std::max(next, ParseUnsigned(SplitAt(id, '.').first).value_or(0) + 1);
    }
    std::unordered_set<std::string_view> taken;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (std::ranges::none_of(ids[i], [&](std::string_view id) { return taken.contains(id); })) {
        taken.insert(ids[i].begin(), ids[i].end());
      } else {
        firsts[i] = std::exchange(next, next + ids[i].size());
        cut_.has_new_ids = true;
      }
    }
    return firsts;
  }

  void Append(const AnnotationFile& from, Span element, std::vector<Edit>& edits) {
    if (cut_.text.back() != '[') cut_.text += ',';
    AppendEdited(from, element, edits, cut_.text);
  }

  Status WriteImages(size_t i) {
    const AnnotationFile& from = *excerpts_[i].from;
    uint64_t id = first_image_ids_[i];
    return ForEachRow(excerpts_[i], [&](uint32_t row, std::vector<Edit>& edits) {
      if (id != 0) edits.push_back({from.rows[row].id, std::to_string(id++)});
      Append(from, from.rows[row].span, edits);
    });
  }

  void WriteObjects(size_t i) {
    uint64_t id = first_object_ids_[i];
    std::vector<Edit> edits;
    for (const auto& [object, image] : objects_[i]) {
      if (first_image_ids_[i] != 0)
        edits.push_back({object->image_id, std::to_string(first_image_ids_[i] + image)});
      if (id != 0 && !object->id.empty()) edits.push_back({object->id, std::to_string(id++)});
      Append(*excerpts_[i].from, object->span, edits);
    }
  }

  const std::span<const Excerpt> excerpts_;
  // These three are by excerpt.
  std::vector<uint64_t> first_image_ids_;
  std::vector<std::vector<KeptObject>> objects_;
  std::vector<uint64_t> first_object_ids_;
  size_t size_ = 0;
  CutText cut_;
};

}  // namespace

Result<CutText> JoinExcerpts(std::span<const Excerpt> excerpts) {
  return excerpts.front().from->format == Format::kCoco ? CocoWriter(excerpts).Write() : JoinLines(excerpts);
}

}  // namespace feedfs
