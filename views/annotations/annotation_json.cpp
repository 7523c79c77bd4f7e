// Finds the rows and names of a COCO file and of a metadata.jsonl. RapidJSON is used here because it tells
// where in the text each value lies.
#include <fmt/ranges.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <unordered_map>

#include "base/encoding.h"
#include "base/text.h"
#include "tables/json_table.h"
#include "tables/unicode.h"
#include "views/annotations/annotation_file.h"

namespace feedfs {
namespace {

using Span = AnnotationFile::Span;

// Tells `Visitor` of each value once it has ended: Value(keys, span, string), with the keys that lead to it.
// An element of a list has the key "", and `string` is null unless it is one.
template <typename Visitor>
class Walker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Walker<Visitor>> {
 public:
  Walker(std::string_view text, Span span, Visitor& visitor)
      : text_(text),
        start_(span.begin),
        end_(span.begin),
        stream_(text.data() + span.begin, span.end - span.begin),
        visitor_(visitor) {}

  Status Run() {
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag>(
            stream_, *this);
    if (!result.IsError()) return {};
    std::string cause = result.Code() == rapidjson::kParseErrorTermination
                            ? fmt::format("A value is nested deeper than the limit of {}.", kMaxJsonDepth)
                            : rapidjson::GetParseError_En(result.Code());
    cause.pop_back();
    return InvalidError("line {}: {}",
                        1 + std::ranges::count(text_.substr(0, start_ + result.Offset()), '\n'), cause);
  }

  bool Default() { return Scalar(nullptr); }
  bool RawNumber(const char*, rapidjson::SizeType, bool) { return Scalar(nullptr); }
  bool String(const char* data, rapidjson::SizeType size, bool) {
    const std::string_view string(data, size);
    return Scalar(&string);
  }
  bool Key(const char* data, rapidjson::SizeType size, bool) {
    keys_.back().assign(data, size);
    Advance();
    return true;
  }
  bool StartObject() { return Open(); }
  bool StartArray() { return Open(); }
  bool EndObject(rapidjson::SizeType) { return Close(); }
  bool EndArray(rapidjson::SizeType) { return Close(); }

 private:
  uint32_t Advance() { return end_ = start_ + stream_.Tell(); }
  bool Scalar(const std::string_view* string) {
    uint32_t begin = end_;
    while (text_[begin] <= ' ' || text_[begin] == ',' || text_[begin] == ':') ++begin;
    visitor_.Value(keys_, {begin, Advance()}, string);
    return true;
  }
  bool Open() {
    begins_.push_back(Advance() - 1);
    keys_.emplace_back();
    return keys_.size() <= kMaxJsonDepth;
  }
  bool Close() {
    keys_.pop_back();
    visitor_.Value(keys_, {begins_.back(), Advance()}, nullptr);
    begins_.pop_back();
    return true;
  }

  const std::string_view text_;
  const uint32_t start_;
  uint32_t end_;  // Of the latest token.
  rapidjson::MemoryStream stream_;
  Visitor& visitor_;
  std::vector<std::string> keys_;
  std::vector<uint32_t> begins_;
};

class CocoVisitor {
 public:
  struct Name {
    uint32_t owner;  // A row, or an object.
    std::string text;
    Span span;
  };

  explicit CocoVisitor(AnnotationFile& coco) : coco_(coco) {}

  void Value(std::span<const std::string> keys, Span span, const std::string_view* string) {
    if (keys.empty() || keys.size() > 3) return;
    if (keys.size() == 1) return Member(keys[0], span);
    if (!keys[1].empty()) return;
    const std::string_view field = keys.size() == 3 ? std::string_view(keys[2]) : "";
    if (keys[0] == "images") keys.size() == 2 ? EndImage(span) : ImageField(field, span, string);
    if (keys[0] != "annotations") return;
    if (field == "id") object_.id = span;
    if (field == "image_id") object_.image_id = span;
    if (field == "file_name" && string != nullptr) name_ = {0, std::string(*string), span};
    is_panoptic_ |= field == "segments_info";
    if (keys.size() == 2) EndObject(span);
  }

  uint64_t nameless = 0;
  std::vector<Name> images;
  std::vector<Name> masks;

 private:
  void Member(std::string_view name, Span span) {
    if (coco_.text[span.begin] != '[') return;
    if (name == "images") coco_.images = span;
    if (name == "annotations") coco_.annotations = span;
    if (name == "categories") coco_.categories = span;
    if (name == "licenses") coco_.licenses = span;
  }
  void ImageField(std::string_view name, Span span, const std::string_view* string) {
    if (name == "id") id_ = span;
    if (string != nullptr && name == "file_name") name_ = {0, std::string(*string), span};
    // LVIS has nothing else.
    if (string != nullptr && name == "coco_url" && name_.text.empty())
      name_ = {0, std::string(string->substr(FolderOf(DirOf(*string)).size())), span};
  }
  void EndImage(Span span) {
    if (id_.empty() || name_.text.empty()) {
      ++nameless;
    } else {
      name_.owner = coco_.rows.size();
      images.push_back(name_);
      coco_.rows.push_back({span, 0, id_});
    }
    name_ = {};
    id_ = {};
  }
  void EndObject(Span span) {
    object_.span = span;
    name_.owner = coco_.objects.size();
    if (!object_.image_id.empty()) {
      if (is_panoptic_ && !name_.text.empty()) masks.push_back(name_);
      coco_.objects.push_back(object_);
    }
    name_ = {};
    object_ = {};
  }

  AnnotationFile& coco_;
  AnnotationFile::Object object_;
  Span id_;
  Name name_{};
  bool is_panoptic_ = false;
};

struct LineVisitor {
  void Value(std::span<const std::string> keys, Span span, const std::string_view* string) const {
    while (!keys.empty() && keys.back().empty()) keys = keys.first(keys.size() - 1);
    if (string == nullptr || string->empty() || keys.empty() || !IsFileNameColumn(keys.back())) return;
    lines.AddName(fmt::format("{}", fmt::join(keys, ".")), *string, span);
  }

  AnnotationFile& lines;
};

}  // namespace

std::string_view PlainId(std::string_view id) {
  if (id.starts_with('"')) return id.substr(1, id.size() - 2);
  return id.ends_with(".0") ? id.substr(0, id.size() - 2) : id;
}

bool MayBeCoco(std::string_view head) {
  std::string narrow(head);
  std::erase(narrow, '\0');
  return narrow.find('{') < narrow.find('[') &&
         std::ranges::any_of(std::array{"\"images\"", "\"annotations\"", "\"categories\""},
                             [&](std::string_view member) { return Has(narrow, member); });
}

Result<std::optional<AnnotationFile>> ParseCoco(std::string text) {
  AnnotationFile coco{.format = AnnotationFile::Format::kCoco, .text = std::move(text)};
  CocoVisitor visitor(coco);
  const auto end = static_cast<uint32_t>(coco.text.size());
  const auto begin = static_cast<uint32_t>(std::min<size_t>(end, coco.text.find('{')));
  const Status parsed = Walker(coco.text, {begin, end}, visitor).Run();
  if (coco.rows.empty() && (parsed.ok() || coco.objects.empty())) return std::optional<AnnotationFile>();
  if (!Trim(coco[{0, begin}]).empty()) return InvalidError("line 1: there is other text before the JSON");
  FEEDFS_TRY(parsed);
  if (visitor.nameless > 0)
    return InvalidError("there is no id or no file_name for {}", FormatCount(visitor.nameless, "image"));
  std::unordered_map<std::string_view, uint32_t> row_of_id;
  for (uint32_t row = 0; row < coco.rows.size(); ++row) {
    const std::string_view id = PlainId(coco[coco.rows[row].id]);
    if (!row_of_id.emplace(id, row).second) return InvalidError("two images have the id {}", Quoted(id));
  }
  for (AnnotationFile::Object& object : coco.objects) {
    if (const auto image = row_of_id.find(PlainId(coco[object.image_id])); image != row_of_id.end())
      object.row = image->second;
  }
  for (CocoVisitor::Name& mask : visitor.masks) mask.owner = coco.objects[mask.owner].row;
  std::ranges::stable_sort(visitor.masks, {}, &CocoVisitor::Name::owner);
  auto mask = visitor.masks.begin();
  for (const auto& [row, name, span] : visitor.images) {
    coco.rows[row].first_name = coco.names.size();
    coco.AddName("image", name, span);
    for (; mask != visitor.masks.end() && mask->owner == row; ++mask)
      coco.AddName("mask", mask->text, mask->span);
  }
  return std::optional(std::move(coco));
}

Result<std::optional<AnnotationFile>> ParseMetadataLines(std::string text) {
  AnnotationFile lines{
      .format = AnnotationFile::Format::kJsonLines, .text = std::move(text), .is_beside_files = true};
  if (!Has(lines.text, "file_name")) return std::optional<AnnotationFile>();
  const LineVisitor visitor{lines};
  if (Has(lines.text, "\r\n")) lines.line_end = "\r\n";
  for (const std::string_view line : SplitLines(lines.text)) {
    if (Trim(line).empty()) continue;
    const auto begin = static_cast<uint32_t>(line.data() - lines.text.data());
    const Span span{begin, static_cast<uint32_t>(begin + line.size())};
    lines.rows.push_back({span, static_cast<uint32_t>(lines.names.size())});
    FEEDFS_TRY(Walker(lines.text, span, visitor).Run());
  }
  return lines.names.size() == 0 ? std::nullopt : std::optional(std::move(lines));
}

}  // namespace feedfs
