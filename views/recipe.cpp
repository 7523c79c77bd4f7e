#include "views/recipe.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "catalog/catalog_format.h"
#include "views/sampling.h"
#include "views/template.h"

namespace feedfs {
namespace {

constexpr uint64_t kKeepJunk = 1;
constexpr uint64_t kSkipDamaged = 2;
constexpr uint64_t kExpand = 4;

Status CheckLayout(const std::string& layout) {
  FEEDFS_ASSIGN(const std::vector<Template::Piece> pieces, Template::Parse("--layout", layout));
  std::string example;
  for (const Template::Piece& piece : pieces) example += piece.in_braces ? "x" : piece.text;
  if (IsSpellablePath(example)) return {};
  return {Code::kInvalid, fmt::format("--layout {} is no path of a file inside the view; write one such as "
                                      "'{{label}}/{{name}}', with no '..' and no slash at either end",
                                      ShellQuote(layout))};
}

// Double quotes read better round SQL, which is full of single ones.
std::string QuoteForReading(std::string_view text) {
  bool safe = text.find_first_of("\"$`\\") == std::string_view::npos;
  // A shell's history takes any ! but that of !=.
  for (size_t i = 0; i < text.size(); ++i) safe &= text[i] != '!' || text.substr(i).starts_with("!=");
  return safe && text.find('\'') != std::string_view::npos ? fmt::format("\"{}\"", text) : ShellQuote(text);
}

}  // namespace

Status CheckFolder(std::string_view folder) {
  if (IsSpellablePath(folder)) return {};
  return {Code::kInvalid,
          fmt::format("'{}' is no folder inside the tree; write FOLDER=SOURCE as in train=s3://bucket/a",
                      folder)};
}

bool Recipe::HasSteps() const {
  return !tables.empty() || !where.empty() || !(label_from + group + sample + layout + split).empty();
}

Status Recipe::Check() const {
  if (sources.empty()) return {Code::kInvalid, "there is no source; give one such as s3://bucket/prefix"};
  for (const Source& source : sources) {
    if (!source.folder.empty()) FEEDFS_TRY(CheckFolder(source.folder));
  }
  if (skip_damaged && expand == Expand::kNo)
    return {Code::kInvalid, "--skip-damaged is about archives; give --expand too"};
  if (!group.empty()) FEEDFS_TRY(Template::Parse("--group", group).status());
  if (!sample.empty()) FEEDFS_TRY(SampleSize::Parse(sample).status());
  if (!layout.empty()) FEEDFS_TRY(CheckLayout(layout));
  if (!split.empty()) FEEDFS_TRY(Splitter::Parse(split).status());
  return {};
}

std::vector<std::string> Recipe::Spell() const {
  std::vector<std::string> words;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("{} {}", flag, QuoteForReading(value)));
  };
  for (const Source& source : sources) {
    words.push_back(ShellQuote((source.folder.empty() ? "" : source.folder + "=") + source.spelling));
  }
  if (expand != Expand::kNo) words.emplace_back(expand == Expand::kMerge ? "--expand=merge" : "--expand");
  if (skip_damaged) words.emplace_back("--skip-damaged");
  if (keep_junk) words.emplace_back("--keep-junk");
  for (const Table& table : tables) {
    add("--labels", table.spelling);
    if (!table.on.empty()) words.back() += " --on " + ShellQuote(table.on);
  }
  add("--label-from", label_from);
  for (const std::string& condition : where) add("--where", condition);
  add("--group", group);
  add("--sample", sample);
  add("--seed", seed == 0 ? "" : std::to_string(seed));
  add("--layout", layout);
  add("--split", split);
  return words;
}

void Recipe::EncodeTo(Encoder& out) const {
  out.Varint(sources.size());
  for (const Source& source : sources) {
    catalog_format::EncodeSettings(source.settings, out.String(source.folder).String(source.spelling));
    out.Varint(source.live ? 1 : 0);
  }
  out.Varint((keep_junk ? kKeepJunk : 0) + (skip_damaged ? kSkipDamaged : 0) +
             static_cast<uint64_t>(expand) * kExpand);
  out.Varint(tables.size());
  for (const Table& table : tables)
    catalog_format::EncodeSettings(table.settings, out.String(table.spelling).String(table.on));
  out.String(label_from).Varint(where.size());
  for (const std::string& condition : where) out.String(condition);
  out.String(group).String(sample).String(layout).String(split).Varint(seed);
}

Recipe Recipe::DecodeFrom(Decoder& in) {
  const auto text = [&] { return std::string(in.String()); };
  Recipe recipe;
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    recipe.sources.push_back({text(), text(), catalog_format::DecodeSettings(in), in.Varint() != 0});
  }
  const uint64_t flags = in.Varint();
  recipe.keep_junk = (flags & kKeepJunk) != 0;
  recipe.skip_damaged = (flags & kSkipDamaged) != 0;
  recipe.expand = static_cast<Expand>(flags / kExpand);
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    recipe.tables.push_back({text(), text(), catalog_format::DecodeSettings(in)});
  }
  recipe.label_from = text();
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) recipe.where.push_back(text());
  for (std::string* value : {&recipe.group, &recipe.sample, &recipe.layout, &recipe.split}) *value = text();
  recipe.seed = in.Varint();
  return recipe;
}

}  // namespace feedfs
