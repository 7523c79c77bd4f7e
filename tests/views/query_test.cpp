#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "tests/views/cook.h"

namespace feedfs::test {
namespace {

std::string Where(const std::string& condition) {
  return Outcome({".rc", "10/x/b.tar.gz", "9/a.JPG", "top"}, {.where = {condition}});
}

TEST(Query, Columns) {
  EXPECT_EQ(Where("dir = '10/x' AND name = 'b.tar.gz' AND stem = 'b.tar' AND ext = 'gz' AND label = '10'"),
            "10/x/b.tar.gz");
  EXPECT_EQ(Where("ext = 'jpg' AND size = 7 AND mtime = unixepoch('2023-11-14 22:13:20')"), "9/a.JPG");
  EXPECT_EQ(Where("ext = '' AND dir = '' AND stem = name AND label IS NULL"), ".rc top");
  EXPECT_EQ(Where("label > 9"), "10/x/b.tar.gz");
}

TEST(Query, Operators) {
  EXPECT_EQ(Where("path GLOB '*/?.JPG' -- a comment"), "9/a.JPG");
  EXPECT_EQ(Where("name LIKE '%.jpg'"), "9/a.JPG");
  EXPECT_EQ(Where(R"(path REGEXP '^\d{2}/')"), "10/x/b.tar.gz");
  EXPECT_EQ(Where(R"(regexp_extract(name, '\.(\w+)\.') = 'tar')"), "10/x/b.tar.gz");
  EXPECT_EQ(Where(R"(name IN (SELECT value FROM json_each('["top"]')) AND '{"a": 1}' ->> 'a' = 1)"), "top");
  EXPECT_EQ(Where("size = (SELECT max(size) FROM files)"), "10/x/b.tar.gz");
  EXPECT_EQ(Where("name = ';'"), "");
}

TEST(Query, MistakesAreExplained) {
  EXPECT_THAT(Where("lable = 'x'"), HasSubstr("did you mean 'label'"));
  EXPECT_THAT(Where("\"lable\" = 'x'"), HasSubstr("did you mean 'label'"));
  EXPECT_THAT(Where("label = zebra"), HasSubstr("text goes in single quotes"));
  EXPECT_THAT(Where("size >"), HasSubstr("syntax error"));
  EXPECT_THAT(Where("size > '10M'"), HasSubstr("'size' is a number"));
  EXPECT_THAT(Where("mtime < '2024-01-01'"), HasSubstr("unixepoch"));
  EXPECT_THAT(Where("name REGEXP '('"), HasSubstr("in the regular expression"));
  EXPECT_THAT(Where("name ->> 'a'"), HasSubstr("malformed JSON, at '.rc'"));
  EXPECT_THAT(Where(R"(regexp_extract(path, '(\d+)') > 9)"), HasSubstr("CAST"));
  EXPECT_EQ(Where(R"(CAST(regexp_extract(path, '(\d+)') AS INTEGER) > 9)"), "10/x/b.tar.gz");
  EXPECT_THAT(Where("mtime > 2024-06-01"), HasSubstr("is a subtraction"));
  EXPECT_THAT(Where("random() > 0"), HasSubstr("--sample"));
  EXPECT_THAT(Where("count(*) > 0"), HasSubstr("aggregate"));
}

TEST(Query, ItCanOnlyReadAndMustEnd) {
  const TempDir dir;
  for (const std::string& condition : std::vector<std::string>{
           "1); ATTACH '" + dir / "x" + "' AS x; SELECT (1", "1; VACUUM INTO '" + dir / "x" + "'", "0) OR (1",
           "1) UNION SELECT (1", "1 /*", "?", "load_extension('x')", "fts3_tokenizer('x')",
           "writefile('" + dir / "x" + "', 'x')", "(SELECT 1 FROM pragma_database_list)",
           "(SELECT 1 FROM dbstat)", "length(zeroblob(1e9))",
           "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n)",
           std::string(5000, '(') + "1" + std::string(5000, ')')}) {
    EXPECT_THAT(Where(condition), HasSubstr("error: --where")) << condition.substr(0, 100);
  }
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST(Layout, ValuesCannotEscapeOrCollide) {
  const auto laid_out = [](const std::string& layout, const std::string& label) {
    return Outcome({"x/a.jpg", "y/a.png"}, {.layout = layout}, {"f,label\na.jpg," + label + "\na.png,z"});
  };
  EXPECT_EQ(laid_out("{label}/{name}", "../../etc"), ".._.._etc/a.jpg z/a.png");
  EXPECT_EQ(laid_out("{(label)}/{name}", "/abs//olute"), "abs/olute/a.jpg z/a.png");
  EXPECT_EQ(laid_out(R"({{{LABEL}}}{regexp_extract(name, '\w{3}$')})", "q"), "{q}jpg {z}png");
  EXPECT_EQ(laid_out(R"({CASE WHEN label REGEXP 'q{2}' THEN 'a' ELSE 'b' END})", "qq"), "a b");
  for (const std::string& label : std::vector<std::string>{"..", ".", "a/../..", std::string(2000, 'x')}) {
    EXPECT_THAT(laid_out("{(label)}/{name}", label), HasSubstr("would put 'x/a.jpg' at"));
  }
  for (const char* layout : {"../{name}", "/{name}", "{label}/", "{name", "name}", "{}", "name"}) {
    EXPECT_THAT(laid_out(layout, "q"), HasSubstr("error: --layout")) << layout;
  }
  EXPECT_THAT(laid_out("{lable}/{name}", "q"), HasSubstr("did you mean 'label'"));
  EXPECT_THAT(laid_out("{stem}", "q"), HasSubstr("'x/a.jpg' and 'y/a.png' would both be at 'a'"));
  EXPECT_THAT(laid_out("{(label)}", "z/1"),
              HasSubstr("'y/a.png' and 'x/a.jpg' would make 'z' both a file and a folder"));
  EXPECT_THAT(Outcome(Cook({InputOf({"a", "a-b"}), InputOf(Paths{"a/b"})}, {})),
              HasSubstr("both a file and a folder"));
}

TEST(Stacking, TheSamplesOfAViewStayWhole) {
  Paths files;
  std::string table = "f,label\n";
  for (int i = 10; i < 60; ++i) {
    files.push_back(fmt::format("a/{}.jpg", i));
    table += fmt::format("{0},x\n{0},y\n", i);
  }
  const auto parts_by = [&](const Recipe& parent, size_t digits) {
    std::map<std::string, std::set<char>> parts;
    const auto view =
        Must(Cook({InputOf(Must(Cook({InputOf(files)}, parent, {table})))}, {.split = "p=1,q=1"}));
    for (const auto& [path, source] : Contents(*view)) parts[source.substr(2, digits)].insert(path[0]);
    return parts;
  };
  const auto whole = testing::Each(testing::Pair(testing::_, testing::SizeIs(1)));
  EXPECT_THAT(parts_by({.layout = "{label}/{name}"}, 2), whole);
  EXPECT_THAT(parts_by({.group = "{substr(name, 1, 1)}"}, 1), whole);
}

TEST(Stacking, ASplitViewBesideASourceMovesNoneOfItsSamples) {
  Paths files;
  for (int i = 0; i < 50; ++i) files.push_back(std::to_string(i));
  const Recipe split{.split = "p=1,q=1"};
  const auto alone = Contents(*Must(Cook({InputOf(files)}, split)));
  EXPECT_THAT(Contents(*Must(Cook({InputOf(files), InputOf(Must(Cook({InputOf({"x"})}, split)))}, split))),
              testing::IsSupersetOf(alone));
}

TEST(Stacking, AViewPassesOnTheRowsOfEachPath) {
  const std::string table = "f,label,n\na,dog,1\na,cat,2\nb,cat,3";
  const auto dogs = Must(Cook({InputOf({"a", "b"})}, {.where = {"label = 'dog'"}}, {table}));
  const auto sorted = Must(Cook({InputOf({"a", "b"})}, {.layout = "{label}/{name}"}, {table}));
  EXPECT_EQ(Outcome(Cook({InputOf(dogs)}, {.where = {"label = 'cat'"}})), "a");
  EXPECT_EQ(Outcome(Cook({InputOf(sorted)}, {.where = {"n < 3 AND label = 'cat'"}})), "cat/a");
  EXPECT_EQ(Outcome(Cook({InputOf(dogs)}, {.layout = "{label}/{name}"}, {"f,label\na,new"})), "new/a");
  EXPECT_EQ(Outcome(Cook({InputOf(dogs), InputOf({"a", "x/c"})}, {.where = {"label IN ('dog', 'x')"}})),
            "a x/c");
  Input part = InputOf(sorted);
  part.top = Must(sorted->Resolve("dog"));
  part.folder = "in/";
  EXPECT_EQ(Contents(*Must(Cook({part}, {.layout = "{n}/{path}"}))),
            (std::map<std::string, std::string>{{"1/in/a", "a"}}));
}

}  // namespace
}  // namespace feedfs::test
