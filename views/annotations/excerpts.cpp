// Writes annotation files that have been cut down.
#include <algorithm>
#include <map>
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

// In place of the file's name with that `number`.
Result<std::string> SpellName(const AnnotationFile& file, uint32_t number, std::string_view name) {
  if (!IsUtf8(name)) return InvalidError("the path {} is not UTF-8", Quoted(name));
  if (file.format != Format::kCsv) {
    const auto parsed = nlohmann::json::parse(file[file.name_spans[number]], nullptr, false);
    std::string string = parsed.is_string() ? parsed.get<std::string>() : "";
    string.resize(Excess(string.size(), file.names[number].size()));
    return nlohmann::json(string.append(name)).dump();
  }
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
      if (path == from.names[name]) continue;
      FEEDFS_ASSIGN(std::string spelt, SpellName(from, name, path));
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

// An excerpt keeps its ids unless an earlier one has some of them. Then each gets the excerpt's number in
// front, so that the files of instances and of captions still agree.
class NewIds {
 public:
  NewIds() = default;
  // Those of each excerpt.
  explicit NewIds(const std::vector<std::vector<std::string_view>>& ids) : is_renewed_(ids.size()) {
    std::unordered_set<std::string_view> taken;
    for (size_t i = 0; i < ids.size() && ids.size() > 1; ++i) {
      is_renewed_[i] = std::ranges::any_of(ids[i], [&](std::string_view id) { return taken.contains(id); });
      if (!is_renewed_[i]) taken.insert(ids[i].begin(), ids[i].end());
      for (const std::string_view id : ids[i]) width_ = std::max(width_, id.size());
    }
  }

  bool any() const { return IsIn(true, is_renewed_); }
  void Renew(size_t excerpt, const AnnotationFile& from, Span id, std::vector<Edit>& edits) const {
    if (!is_renewed_[excerpt] || id.empty()) return;
    const std::string_view plain = PlainId(from[id]);
    const char* quote = from[id].starts_with('"') || !HasOnly(plain, "0123456789") ? "\"" : "";
    edits.push_back(
        {id, fmt::format("{0}{1}{2}{3}{0}", quote, excerpt, std::string(width_ - plain.size(), '0'), plain)});
  }

 private:
  std::vector<bool> is_renewed_;
  size_t width_ = 7;  // Enough for most, so that it seldom depends on which images a file has.
};

class CocoWriter {
 public:
  explicit CocoWriter(std::span<const Excerpt> excerpts) : excerpts_(excerpts), objects_(excerpts.size()) {
    std::vector<std::vector<std::string_view>> image_ids(excerpts.size());
    std::vector<std::vector<std::string_view>> object_ids(excerpts.size());
    for (size_t i = 0; i < excerpts.size(); ++i) {
      const AnnotationFile& from = *excerpts[i].from;
      std::vector<bool> is_kept(from.rows.size());
      for (const uint32_t row : excerpts[i].rows) {
        is_kept[row] = true;
        image_ids[i].push_back(PlainId(from[from.rows[row].id]));
      }
      for (const AnnotationFile::Object& object : from.objects) {
        if (object.row == UINT32_MAX || !is_kept[object.row]) continue;
        objects_[i].push_back(&object);
        if (!object.id.empty()) object_ids[i].push_back(PlainId(from[object.id]));
        size_ += object.span.end - object.span.begin + 1;
      }
    }
    image_ids_ = NewIds(image_ids);
    object_ids_ = NewIds(object_ids);
    cut_.has_new_ids = image_ids_.any() || object_ids_.any();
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
    std::vector<std::string> images(excerpts_.size());
    for (size_t i = 0; i < excerpts_.size(); ++i) FEEDFS_TRY(WriteImages(i, images[i]));
    std::array lists = {frame.images, frame.annotations};
    std::ranges::sort(lists, {}, &Span::begin);
    uint32_t done = 0;
    for (const Span list : lists) {
      if (list.empty()) continue;
      cut_.text += frame[{std::exchange(done, list.end - 1), list.begin + 1}];
      for (size_t i = 0; i < excerpts_.size(); ++i) {
        if (list.begin == frame.images.begin) {
          Separate(cut_.text).append(images[i]);
        } else {
          WriteObjects(i);
        }
      }
    }
    cut_.text += std::string_view(frame.text).substr(done);
    return std::move(cut_);
  }

 private:
  static bool AreSame(std::string_view one, std::string_view other) {
    const auto parse = [](std::string_view text) { return nlohmann::json::parse(text, nullptr, false); };
    return one == other || parse(one) == parse(other);
  }

  static std::string& Separate(std::string& list) {
    return list.empty() || list.back() == '[' ? list : list += ',';
  }

  Status WriteImages(size_t i, std::string& out) {
    const AnnotationFile& from = *excerpts_[i].from;
    return ForEachRow(excerpts_[i], [&](uint32_t row, std::vector<Edit>& edits) {
      const Span span = from.rows[row].span;
      std::erase_if(edits, [&](const Edit& edit) {
        return (edit.span.begin < span.begin || edit.span.begin >= span.end) &&
               mask_edits_.emplace(std::pair(i, edit.span.begin), edit).second;
      });
      image_ids_.Renew(i, from, from.rows[row].id, edits);
      AppendEdited(from, span, edits, Separate(out));
    });
  }

  void WriteObjects(size_t i) {
    const AnnotationFile& from = *excerpts_[i].from;
    std::vector<Edit> edits;
    for (const AnnotationFile::Object* object : objects_[i]) {
      image_ids_.Renew(i, from, object->image_id, edits);
      object_ids_.Renew(i, from, object->id, edits);
      const auto mask = mask_edits_.lower_bound({i, object->span.begin});
      if (mask != mask_edits_.end() && mask->first < std::pair(i, object->span.end))
        edits.push_back(mask->second);
      AppendEdited(from, object->span, edits, Separate(cut_.text));
    }
  }

  const std::span<const Excerpt> excerpts_;
  std::vector<std::vector<const AnnotationFile::Object*>> objects_;  // By excerpt.
  NewIds image_ids_;
  NewIds object_ids_;
  std::map<std::pair<size_t, uint32_t>, Edit> mask_edits_;  // By excerpt and place.
  size_t size_ = 0;
  CutText cut_;
};

}  // namespace

Result<CutText> JoinExcerpts(std::span<const Excerpt> excerpts) {
  return excerpts.front().from->format == Format::kCoco ? CocoWriter(excerpts).Write() : JoinLines(excerpts);
}

}  // namespace feedfs
