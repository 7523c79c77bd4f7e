#include "views/recipe.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "tables/unicode.h"
#include "views/select/sampling.h"
#include "views/sql/template.h"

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
  return InvalidError(
      "--layout {} is no path of a file inside the view; write one such as "
      "'{{label}}/{{name}}', with no '..' and no slash at either end",
      ShellQuote(layout));
}

// A flag that would do nothing is likelier a slip than a wish.
Status CheckSummary(const Recipe& recipe) {
  FEEDFS_ASSIGN(const Method method, ParseMethod(recipe.select));
  if (!recipe.sample.empty()) FEEDFS_TRY(SampleSize::Parse(recipe.sample).status());
  if (!recipe.dedup.empty()) FEEDFS_TRY(ParseSimilarity(recipe.dedup).status());
  FEEDFS_TRY(SampleSize::ParseHardest(recipe.drop_hardest).status());
  const bool by_score = method == Method::kTop || method == Method::kCoverage;
  const bool by_embeddings = method == Method::kKCenter || !recipe.dedup.empty();
  const std::array<std::pair<bool, const char*>, 7> mistakes = {{
      {!(recipe.select + recipe.balance).empty() && recipe.sample.empty(),
       "--select and --balance say how to sample; give how many too, as in --sample 10%"},
      {!recipe.balance.empty() && recipe.balance != "labels" && recipe.balance != "none",
       "--balance is labels or none"},
      {by_score && recipe.score.empty(), "top and coverage go by a score; name its column with --score"},
      {!by_score && !recipe.score.empty(), "nothing uses --score; add --select top or --select coverage"},
      {by_embeddings && recipe.embeddings.empty(),
       "kcenter and --dedup compare embeddings; give --embeddings FILE.npy, which 'feedfs embed' makes"},
      {!by_embeddings && !recipe.embeddings.empty(),
       "nothing uses --embeddings; add --select kcenter or --dedup"},
      {method != Method::kCoverage && !recipe.drop_hardest.empty(),
       "nothing uses --drop-hardest; add --select coverage"},
  }};
  for (const auto& [made, message] : mistakes) {
    if (made) return InvalidError(message);
  }
  return {};
}

// Double quotes read better round SQL, which is full of single ones.
std::string QuoteForReading(std::string_view text) {
  bool safe = !HasAnyOf(text, "\"$`\\");
  // A shell's history takes any ! but that of !=.
  for (size_t i = 0; i < text.size(); ++i) safe &= text[i] != '!' || text.substr(i).starts_with("!=");
  return safe && Has(text, '\'') ? fmt::format("\"{}\"", text) : ShellQuote(text);
}

}  // namespace

Status CheckFolder(std::string_view folder) {
  if (IsSpellablePath(folder)) return {};
  return InvalidError("'{}' is no folder inside the tree; write FOLDER=SOURCE as in train=s3://bucket/a",
                      folder);
}

bool Recipe::HasSteps() const {
  return rows || !tables.empty() || !(label_from + metadata).empty() || !keep.empty() || Reshapes();
}

bool Recipe::Reshapes() const { return !where.empty() || Summarises() || !(group + layout + split).empty(); }

bool Recipe::IsBalanced() const {
  const Result<Method> method = ParseMethod(select);
  return balance.empty() ? !method.ok() || *method != Method::kTop : balance == "labels";
}

std::string Recipe::Expressions() const {
  return fmt::format("{} {} {} {} {} {}", fmt::join(where, " "), score, label_from, group, layout, metadata);
}

bool Recipe::Mentions(std::string_view column) const {
  std::string text = FoldCase(Expressions());
  RE2::GlobalReplace(&text, "\\B'[^']*'", " ");
  const std::string name = FoldCase(column);
  const auto is_letter = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = 0; !name.empty() && (at = text.find(name, at)) != std::string::npos; ++at) {
    if (!is_letter(at - 1) && !is_letter(at + name.size())) return true;
  }
  return false;
}

Status Recipe::Check() const {
  if (sources.empty()) return InvalidError("there is no source; give one such as s3://bucket/prefix");
  for (const Source& source : sources) {
    if (!source.folder.empty()) FEEDFS_TRY(CheckFolder(source.folder));
  }
  if (skip_damaged && !Unpacks())
    return InvalidError("--skip-damaged is about archives and Parquet files; give --expand or --rows too");
  if (!group.empty()) FEEDFS_TRY(Template::Parse("--group", group).status());
  FEEDFS_TRY(CheckSummary(*this));
  if (!layout.empty()) FEEDFS_TRY(CheckLayout(layout));
  if (!split.empty()) FEEDFS_TRY(Splitter::Parse(split).status());
  return {};
}

std::vector<std::string> Recipe::Spell() const {
  std::vector<std::string> words;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("{} {}", flag, QuoteForReading(value)));
  };
  for (const Source& source : sources)
    words.push_back(ShellQuote((source.folder.empty() ? "" : source.folder + "=") + source.uri));
  if (expand != Expand::kNo) words.emplace_back(expand == Expand::kMerge ? "--expand=merge" : "--expand");
  if (rows) words.emplace_back("--rows");
  if (skip_damaged) words.emplace_back("--skip-damaged");
  if (keep_junk) words.emplace_back("--keep-junk");
  const auto own = std::ranges::find_if(tables, [](const Table& table) { return !table.encoding.empty(); });
  add("--encoding", own == tables.end() ? encoding : own->encoding);
  for (const Table& table : tables) {
    add("--labels", table.uri);
    if (!table.on.empty()) words.back() += " --on " + ShellQuote(table.on);
  }
  add("--label-from", label_from);
  for (const std::string& glob : keep) add("--keep", glob);
  for (const std::string& condition : where) add("--where", condition);
  add("--group", group);
  for (const std::string& view : exclude) add("--exclude", view);
  add("--embeddings", embeddings);
  add("--dedup", dedup);
  add("--sample", sample);
  add("--select", select);
  add("--score", score);
  add("--drop-hardest", drop_hardest);
  add("--balance", balance);
  add("--seed", seed == 0 ? "" : std::to_string(seed));
  add("--layout", layout);
  add("--split", split);
  if (!metadata.empty())
    words.push_back(metadata == kAllColumns ? "--metadata" : "--metadata=" + ShellQuote(metadata));
  if (uneven_classes != UnevenClasses::kFail)
    words.emplace_back(uneven_classes == UnevenClasses::kDrop ? "--uneven-classes=drop"
                                                              : "--uneven-classes=keep");
  return words;
}

void Recipe::EncodeTo(Encoder& out) const {
  out.Varint(sources.size());
  for (const Source& source : sources) {
    catalog_format::EncodeSettings(source.settings, out.String(source.folder).String(source.uri));
    out.Varint(source.live ? 1 : 0);
  }
  out.Varint((keep_junk ? kKeepJunk : 0) + (skip_damaged ? kSkipDamaged : 0) +
             static_cast<uint64_t>(expand) * kExpand);
  out.Varint(tables.size());
  for (const Table& table : tables)
    catalog_format::EncodeSettings(table.settings, out.String(table.uri).String(table.on));
  out.String(label_from).Varint(where.size());
  for (const std::string& condition : where) out.String(condition);
  out.String(group).String(sample).String(layout).String(split).Varint(seed);
}

Recipe Recipe::DecodeFrom(Decoder& in) {
  const auto text = [&] { return std::string(in.String()); };
  Recipe recipe;
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    recipe.sources.push_back({text(), text(), catalog_format::DecodeSettings(in), in.Varint() != 0});
    MigrateSettings(recipe.sources.back().uri, recipe.sources.back().settings);
  }
  const uint64_t flags = in.Varint();
  recipe.keep_junk = (flags & kKeepJunk) != 0;
  recipe.skip_damaged = (flags & kSkipDamaged) != 0;
  recipe.expand = static_cast<Expand>(flags / kExpand);
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    recipe.tables.push_back({text(), text(), catalog_format::DecodeSettings(in)});
    MigrateSettings(recipe.tables.back().uri, recipe.tables.back().settings);
  }
  recipe.label_from = text();
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) recipe.where.push_back(text());
  for (std::string* value : {&recipe.group, &recipe.sample, &recipe.layout, &recipe.split}) *value = text();
  recipe.seed = in.Varint();
  return recipe;
}

void Recipe::EncodeSummaryTo(Encoder& out) const {
  out.Varint(exclude.size());
  for (const std::string& view : exclude) out.String(view);
  out.String(embeddings).String(dedup).String(select).String(score).String(drop_hardest).String(balance);
}

void Recipe::EncodeRulesTo(Encoder& out) const {
  out.String(encoding).Varint(static_cast<uint64_t>(uneven_classes)).Varint(is_migrated ? 1 : 0);
  for (const Table& table : tables) out.String(table.encoding);
}

void Recipe::DecodeRulesFrom(Decoder& in) {
  encoding = in.String();
  uneven_classes = static_cast<UnevenClasses>(in.Varint());
  is_migrated = in.Varint() != 0;
  for (Table& table : tables) table.encoding = in.String();
}

void Recipe::DecodeSummaryFrom(Decoder& in) {
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) exclude.emplace_back(in.String());
  for (std::string* value : {&embeddings, &dedup, &select, &score, &drop_hardest, &balance})
    *value = in.String();
}

}  // namespace feedfs
