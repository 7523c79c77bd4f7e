// What people type or save, and what servers answer.
#include <algorithm>

#include "backends/azure/azure_config.h"
#include "backends/hub/hub_location.h"
#include "backends/listing/brace_pattern.h"
#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "backends/pasted_url.h"
#include "backends/s3/aws_profile.h"
#include "backends/s3/s3_xml.h"
#include "backends/web/index_page.h"
#include "backends/web/url_table.h"
#include "base/mount_table.h"
#include "base/process.h"
#include "base/text.h"
#include "fs/dying_process.h"
#include "tables/dates.h"
#include "tables/numbers.h"
#include "tables/packed_table.h"
#include "tables/table.h"
#include "tables/unicode.h"
#include "tests/fuzz/targets.h"
#include "views/annotations/annotation_file.h"
#include "views/annotations/data_yaml.h"
#include "views/select/sampling.h"
#include "views/sql/sql_pitfalls.h"
#include "views/sql/sql_uses.h"
#include "views/sql/template.h"

namespace feedfs::fuzz {
namespace {

TableHints::Naming NamingOf(std::string_view cell) {
  return cell.ends_with(".jpg") ? TableHints::Naming::kName
         : ParseUnsigned(cell)  ? TableHints::Naming::kStem
                                : TableHints::Naming::kNone;
}

// Cuts every other row out of `text`, and moves the files of the rest.
void CutAndParseAgain(const std::string& text, const auto& parse) {
  const Result<std::optional<AnnotationFile>> whole = parse(text);
  if (!whole.ok() || !*whole) return;
  const AnnotationFile& from = **whole;
  Excerpt excerpt{&from};
  for (uint32_t row = 0; row < from.rows.size(); row += 2) {
    if (from.rows[row].first_name < from.EndOfNames(row)) excerpt.rows.push_back(row);
    for (uint32_t name = from.rows[row].first_name; name < from.EndOfNames(row); ++name)
      excerpt.names.Add(fmt::format("a \"b,/{}.jpg", name));
  }
  const Result<CutText> cut = JoinExcerpts({&excerpt, 1});
  // A CSV file's dialect is guessed, and fewer rows may not show it.
  if (!cut.ok() || excerpt.rows.empty() || from.format == AnnotationFile::Format::kCsv) return;
  const Result<std::optional<AnnotationFile>> again = parse(cut->text);
  Require(again.ok() && *again && (*again)->rows.size() == excerpt.rows.size(), "a cut has its rows");
  for (size_t name = 0; name < excerpt.names.size(); ++name)
    Require((*again)->names[name] == excerpt.names[name], "a cut has its names");
}

}  // namespace

void Address(const std::string& input) {
  if (const std::optional<Url> url = Url::Parse(input)) {
    Require(url->path.starts_with('/'), "a URL's path begins with a slash");
    Require(url->ToString().find_first_of("\r\n") == std::string::npos, "a URL is one line");
    (void)url->Follow(SplitAt(input, ' ').second);
    (void)BucketUri(*url);
  }
  Require(DecodePath(EncodePath(input)) == input, "a path decodes as it was");
  Require(WithSecretsStarred(input).size() == input.size(), "stars take the secrets' place");
  (void)DecodeFields(input);
  (void)ParseEndpoint(input);
  (void)RespellPastedUrl(input);
  (void)HubLocation::Parse(input);
  (void)HubLocation::FromPage(input);
  // More would spend the run on making up to a million names.
  if (std::ranges::count_if(input, [](char c) { return c >= '0' && c <= '9'; }) > 4 ||
      std::ranges::count(input, '.') > 6 || std::ranges::count(input, ',') > 12)
    return;
  const auto names = ExpandBraces(input);
  Require(!names.ok() || names->size() <= kMaxPatternNames, "a pattern keeps to its limit");
}

void Settings(const std::string& input) {
  (void)ParseAwsProfiles(input);
  (void)ParseSize(input);
  const Result<Duration> time = ParseDuration(input);
  Require(!time.ok() || *time >= Duration::zero(), "no time is negative");
  (void)SplitCommand(input);
  (void)ParseMountInfo(input);
  (void)StatusShowsDying(input);
  const std::string shown = Printable(input);
  Require(IsUtf8(shown) && shown.find_first_of("\x1b\r\n") == std::string::npos, "text is safe to show");
  setenv("AZURE_STORAGE_CONNECTION_STRING", input.c_str(), 1);
  (void)LoadAzureConfig("", {});  // Sends nothing.
}

void Listing(const std::string& input) {
  (void)ParseListPage(input, "train/");
  (void)SearchVersions(input, "train/a", "1");
  (void)ParseIsoTime(input);
  (void)ParseHttpTime(input);
  const std::optional<ContentRange> range = ParseContentRange(input);
  Require(!range || !range->range.empty(), "a range holds bytes");
  for (const char* type : {"text/html", "application/json"}) {
    const HttpHead head{"http://127.0.0.1/data/", 200, std::string("content-type: ") + type + "\r\n"};
    const Result<IndexPage> page = IndexPage::Parse({head, input});
    if (!page.ok()) continue;
    for (const IndexPage::Child& child : page->children)
      Require(!child.name.empty() && child.name != "../", "a child lies below its page");
  }
}

void Labels(const std::string& input) {
  if (Result<std::vector<UrlRow>> rows = ParseUrlRows(input, "urls"); rows.ok())
    (void)UrlList::Of(*std::move(rows));
  const Result<std::string> text = DecodeTable(input, "labels", "cp1252");
  const Result<Table> table = text.ok() ? ParseTable(*text, {"labels", NamingOf}) : text.status();
  if (!table.ok()) return;
  const std::optional<Table> stored = Table::Decode(table->Encode());
  Require(stored && stored->rows() == table->rows(), "a table can be stored");
  for (const Table::Column& column : table->columns) {
    Require(column.values.size() == table->rows(), "columns are of one length");
    const DecimalMark mark = DecimalEvidence::Of(column.values).Judge({}, table->semicolons);
    const DateOrder order = DateOrderOf(column.values);
    for (size_t row = 0; row < table->rows(); ++row) {
      (void)ReadNumber(column.values[row], mark);
      (void)ReadDate(column.values[row], order);
    }
  }
}

void AnnotationFiles(const std::string& input) {
  if (!IsUtf8(input)) return;
  CutAndParseAgain(input, ParseCoco);
  CutAndParseAgain(input, ParseMetadataLines);
  CutAndParseAgain(input, [](const std::string& text) {
    return ParseMetadataCsv(text, {"metadata.csv", NamingOf, IsFileNameColumn});
  });
  const Result<std::optional<DataYaml>> yaml = DataYaml::Parse(input);
  const DataYaml::Places places = {{{"a: b"}, {"c", "1"}, {}}};
  const Result<std::string> moved = yaml.ok() && *yaml ? (*yaml)->WithPlaces(places) : NotFoundError("");
  if (!moved.ok()) return;
  const Result<std::optional<DataYaml>> again = DataYaml::Parse(*moved);
  Require(again.ok() && *again && (*again)->names == (*yaml)->names && (*again)->places == places,
          "a data.yaml keeps its classes, and has its new places");
}

void Workbook(const std::string& input) {
  std::map<std::string, std::string> members;
  std::string_view rest = input;
  for (const char* name :
       {"workbook.xml", "_rels/workbook.xml.rels", "sharedStrings.xml", "styles.xml", "s"}) {
    const auto [member, others] = SplitAt(rest, '|');
    members[std::string("xl/") + name] = member;
    rest = others;
  }
  (void)WorkbookAsCsv(members, "labels.xlsx");
}

void RecipeFlags(const std::string& input) {
  (void)Template::Parse("--layout", input);
  (void)FindPitfall(input);
  const std::vector<SqlToken> tokens = TokenizeSql(input);
  for (size_t at = 1; at + 1 < tokens.size(); ++at) {
    if (SqlUse::IsOperand(tokens, at)) (void)SqlUse::Of(tokens, at, true);
  }
  (void)ParseNumber(input);
  (void)FoldCase(input);
  if (const Result<SampleSize> size = SampleSize::Parse(input); size.ok()) (void)size->Of(1'281'167);
  if (const Result<Splitter> split = Splitter::Parse(input); split.ok())
    Require(split->PartOf(HashTo128(input), 0) < split->names().size(), "a sample has a part");
}

}  // namespace feedfs::fuzz
