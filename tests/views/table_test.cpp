#include <fmt/ranges.h>

#include "backends/web/url_table.h"
#include "base/text.h"
#include "tables/json_table.h"
#include "tables/table.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

using Grid = std::vector<std::vector<std::string>>;

Grid GridOf(const Table& table) {
  Grid grid(1 + table.rows());
  for (const Table::Column& column : table.columns) {
    grid[0].push_back(column.name);
    for (size_t row = 0; row < table.rows(); ++row) grid[1 + row].emplace_back(column.values[row]);
  }
  return grid;
}

// The source's files are those that end in .jpg.
Result<Table> Parse(std::string_view bytes, const std::string& encoding = "") {
  FEEDFS_ASSIGN(const std::string text, DecodeTable(bytes, "t", encoding));
  return ParseTable(text, {"t", [](std::string_view cell) {
                             return cell.ends_with(".jpg") ? TableHints::Naming::kName
                                                           : TableHints::Naming::kNone;
                           }});
}

// Cells with bars between them, and rows with slashes.
std::string Read(const std::string& text) {
  const Result<Table> table = Parse(text);
  if (!table.ok()) return table.status().message();
  std::vector<std::string> rows;
  for (const auto& row : GridOf(*table)) rows.push_back(fmt::format("{}", fmt::join(row, "|")));
  return fmt::format("{}", fmt::join(rows, " / "));
}

std::string Encode(std::string_view text, const std::string& encoding) {
  if (encoding == "utf-8") return std::string(text);
  if (encoding == "utf-8 with mark") return "\xef\xbb\xbf" + std::string(text);
  std::string bytes = encoding == "utf-16le with mark"   ? "\xff\xfe"
                      : encoding == "utf-16be with mark" ? "\xfe\xff"
                                                         : "";
  while (const std::optional<char32_t> code_point = TakeCodePoint(text)) {
    const std::string unit = {static_cast<char>(*code_point >> 8), static_cast<char>(*code_point)};
    if (encoding == "1252") {
      bytes += *code_point == 0x20ac ? '\x80' : unit[1];
    } else {
      bytes += encoding.starts_with("utf-16be") ? unit : std::string(unit.rbegin(), unit.rend());
    }
  }
  return bytes;
}

std::string Save(const Grid& grid, Random& random) {
  const std::string delimiter = random.Pick<std::string>({",", ";", "\t", "|"});
  const std::string end = random.Pick<std::string>({"\n", "\r\n", "\r"});
  const bool quote_all = random.OneIn(3);
  const std::string padding = random.OneIn(3) ? delimiter + delimiter : "";
  std::string text =
      random.Pick<std::string>({"", "", "Labels of 2024" + padding + end + end, "Cats, dogs; others" + end,
                                "Exported" + delimiter + "yesterday" + end, "sep=" + delimiter + end});
  for (const auto& row : grid) {
    for (const std::string& cell : row) {
      const bool quoted = quote_all || cell.find_first_of(delimiter + "\"\n") != std::string::npos;
      text += &cell == row.data() ? "" : delimiter + (random.OneIn(9) ? " " : "");
      text += quoted ? "\"" : "";
      for (const char c : cell) text += c == '"' ? "\"\"" : c == '\n' && end == "\r\n" ? end : std::string{c};
      text += quoted ? "\"" : "";
    }
    text.append(padding).append(end);
    if (random.OneIn(5)) text.append(padding).append(end);
  }
  if (random.OneIn(3)) text.resize(text.size() - end.size());
  return Encode(text, random.Pick<std::string>(
                          {"utf-8", "utf-8 with mark", "utf-16le with mark", "utf-16be with mark", "1252"}));
}

TEST(Table, HoweverItIsSavedItReadsTheSame) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Random random(seed);
    Grid grid = {{"File", "label", "note", "extra"}};
    grid[0].resize(2 + random.Below(3));
    for (uint64_t row = 0, rows = 2 + random.Below(8); row < rows; ++row) {
      grid.push_back(
          {fmt::format("{:03}.jpg", row), random.Pick<std::string>({"dog", "café", "5 €", "a,b", "x;y"})});
      while (grid.back().size() < grid[0].size()) {
        grid.back().push_back(
            random.Pick<std::string>({"", "1.5", "say \"hi\"", "two\nlines", "C:\\x", "a|b\tc"}));
      }
    }
    const std::string saved = Save(grid, random);
    SCOPED_TRACE(Printable(saved));
    const Table table = Must(Parse(saved, "cp1252"));
    ASSERT_EQ(GridOf(table), grid) << "seed " << seed;
    EXPECT_EQ(GridOf(Table::Decode(table.Encode()).value()), grid);
  }
}

TEST(Table, OddCsv) {
  EXPECT_EQ(Read("file\na b.jpg\nc,d.jpg\ne.jpg\n"), "file / a b.jpg / c,d.jpg / e.jpg");
  EXPECT_EQ(Read(",x,y\n0,a,b\n1,c\n"), "|x|y / 0|a|b / 1|c|");
  EXPECT_EQ(Read("x,y\n=\"007\",5\" disk\nx,y\nb,c"), "x|y / 007|5\" disk / b|c");
  EXPECT_EQ(Read("x\ty\na\t\"Hi\" he said\nb\tc\n"), "x|y / a|\"Hi\" he said / b|c");
  EXPECT_EQ(Read("[draft]\nx,y\na,b\nc,d\n"), "x|y / a|b / c|d");
  EXPECT_EQ(Read("x,kind\na,image\nb,image\n"), "x|kind / a|image / b|image");
}

TEST(Table, WhatCannotBeReadSaysWhy) {
  EXPECT_THAT(Read("file,label\na,dog\nb,\"cat\nc,dog\n"), HasSubstr("a quote on line 3 is not closed"));
  EXPECT_THAT(Read("file,label\na,\"dog\nb,\"cat\"\nc,dog\n"), HasSubstr("a quote on line 2"));
  EXPECT_THAT(Read("file,label\na,dog\n\nb,big, cat\n"),
              HasSubstr("line 4 has 3 cells, but the header has 2"));
  EXPECT_THAT(Read("file,label\na,café\nb,caf\xe9\n"), HasSubstr("line 3 is not text in UTF-8"));
  EXPECT_THAT(Read("PAR1\x15\x04...PAR1"), HasSubstr("it is Parquet or Arrow, packed again"));
  EXPECT_THAT(Read("PK\x03\x04"), HasSubstr("damaged or cut short"));
  EXPECT_THAT(Read(std::string("\x89PNG\r\n\0\0", 8)), HasSubstr("not text"));
  EXPECT_THAT(Read(" \n\n"), HasSubstr("no rows"));
  EXPECT_THAT(Read("[]"), HasSubstr("no rows"));
  EXPECT_THAT(Read("{\"a\": 1}\n\n{\"a\": }\n"), HasSubstr("line 3: syntax error"));
  EXPECT_THAT(Read("[\n{\"a\": 1},\n{\"a\": 2"), HasSubstr("line 3: syntax error"));
  EXPECT_THAT(Read(R"([{"a": 1, "a": 2}])"), HasSubstr("'a' twice"));
  EXPECT_THAT(Read(R"({"file": ["a", "b"], "label": ["x", "y"]})"), HasSubstr("orient='records'"));
  EXPECT_THAT(Read(std::string(100'000, '[')), HasSubstr("deeper than the limit"));
  std::string wide = "a";
  for (size_t i = 0; i < 10 * kMaxColumns; ++i) wide += ",a";
  EXPECT_THAT(Read(wide + "\n" + wide), HasSubstr("limit of 1,900 columns"));
}

TEST(Table, JsonShapes) {
  const std::string rows = R"(f|n|m / a|1.50| / b||{"x":[1,"é\"",null,{}],"y":true})";
  const std::string a = R"({"f": "a", "n": 1.50})";
  const std::string b = R"({"m": {"x": [1, "\u00e9\"", null, {}], "y": true}, "f": "b", "n": null})";
  EXPECT_EQ(Read("[" + a + ",\n" + b + "]"), rows);
  EXPECT_EQ(Read(a + "\r\n\r\n" + b + "\r\n"), rows);
  EXPECT_EQ(Read(R"({"version": 2, "data": [)" + a + "," + b + "]}"), rows);
  EXPECT_EQ(Read(R"({"f": "a", "label": "x"})"), "f|label / a|x");
  EXPECT_EQ(Read(R"({"a": "x", "b": ["y", 2]})"), "key|column1 / a|x / b|y / b|2");
  EXPECT_EQ(Read(R"({"a": {"n": 1}, "b": {"n": 2}})"), "key|n / a|1 / b|2");
  EXPECT_EQ(Read(R"({"a": [{"n": 1}, {"n": 2}], "b": [{"n": 3}]})"), "key|n / a|1 / a|2 / b|3");
  EXPECT_EQ(Read(R"([["a", 1], ["b", 2]])"), "column1|column2 / a|1 / b|2");
  EXPECT_EQ(Read(R"([{"a": NaN, "b": -Infinity, "c": "\" NaN"}])"), "a|b|c / |-Infinity|\" NaN");
  EXPECT_THAT(ParseJsonList(R"(["a", 2])").value(), ElementsAre("a", "2"));
  EXPECT_FALSE(ParseJsonList("[draft]"));
  EXPECT_FALSE(ParseJsonList(R"([{"a": 1}])"));
}

TEST(Table, Coco) {
  const std::string images =
      R"("images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}])";
  const std::string rest = R"("info": {"year": 2017}, "licenses": [{"id": 1, "name": "CC"}],
      "annotations": [{"id": 1, "image_id": 7, "category_id": 18, "segmentation": [[1, 2]], "bbox": [1, 2]},
                      {"id": 2, "image_id": 7, "category_id": 1, "segmentation": {"counts": [3]}}],
      "categories": [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}])";
  EXPECT_EQ(Read("{" + images + "," + rest + "}"),
            "image_id|file_name|annotation_id|category_id|bbox|label / 7|a.jpg|1|18|[1,2]|dog / "
            "7|a.jpg|2|1||person / 8|b.jpg||||");
  EXPECT_THAT(Read(R"({"images": [{"id": 7}, {"id": 7}],)" + rest + "}"),
              HasSubstr("two images have the id '7'"));
}

TEST(Json, FormsThatWouldBeMisreadAreRefused) {
  EXPECT_THAT(Read(R"({"file": ["a.jpg", "b.jpg"], "class": ["cat", "dog"]})"),
              HasSubstr("stored by columns"));
  EXPECT_THAT(Read(R"({"a.jpg": {"label": "cat"}, "b.jpg": [{"label": "dog"}]})"), HasSubstr("one form"));
  std::string empty_rows = "[{";
  for (int i = 0; i < 1800; ++i) empty_rows += fmt::format(R"({}"{}": 1)", i > 0 ? "," : "", i);
  for (int i = 0; i < 300'000; ++i) empty_rows += "},{";
  EXPECT_THAT(Read(empty_rows + "}]"), HasSubstr("limit"));
}

TEST(Coco, TheLabelIsTheCategorysName) {
  const Table table =
      Must(Parse(R"({"images": [{"id": 1, "file_name": "a"}], "categories": [{"id": 2, "name": "dog"}],
      "annotations": [{"image_id": 1, "category_id": 2, "label": 3}]})"));
  EXPECT_EQ(table.columns[table.Find("label").value()].values[0], "dog");
}

TEST(UrlRows, AreTheSameHoweverTheyWereSaved) {
  for (const char* text : {
           "https://h/a,1?s=1&t=2\nhttps://h/b\n",
           "\xef\xbb\xbf# mine\r\n\r\n https://h/a,1?s=1&t=2 \r\nhttps://h/b",
           "URL\r\"https://h/a,1?s=1&t=2\"\rhttps://h/b\r",
           "My files\n\nid;Url\n1;https://h/a,1?s=1&t=2\n;\n2;https://h/b\n",
           "image_url\tcaption\nhttps://h/a,1?s=1&t=2\tx\nhttps://h/b\ty\n",
           R"([{"url": "https://h/a,1?s=1&t=2"}, {"url": "https://h/b"}])",
       }) {
    std::vector<std::string> urls;
    for (const UrlRow& row : Must(ParseUrlRows(text, "list"))) urls.push_back(row.url);
    EXPECT_THAT(urls, ElementsAre("https://h/a,1?s=1&t=2", "https://h/b")) << text;
  }
  // Its first row would be lost as a header.
  EXPECT_FALSE(ParseUrlRows("1,https://h/a\n2,https://h/b\n", "list").ok());
}

}  // namespace
}  // namespace feedfs::test
