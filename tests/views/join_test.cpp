#include <fmt/format.h>

#include "tests/views/cook.h"

namespace feedfs::test {
namespace {

const Recipe kByLabel{.layout = "{label}/{name}"};

std::string Where(const std::string& condition, const std::string& table) {
  return Outcome({"a", "b", "c"}, {.where = {condition}}, {table});
}

TEST(Join, KeysAreSpeltInManyWays) {
  for (const std::string prefix : {"", "./", "img/", "data/img/", "s3://bucket/data/img/",
                                   R"(C:\Users\me\img\)", R"(D:\pics\)", "/mnt/x/", R"(.\img\)"}) {
    for (const std::string extension : {".jpg", ".JPG", ""}) {
      const std::string table = fmt::format("n,f,label\n1,{0}a{1},x\n2,{0}b{1},y\n", prefix, extension);
      EXPECT_EQ(Outcome({"img/a.jpg", "img/b.jpg", "img/c.jpg"}, kByLabel, {table}), "x/a.jpg y/b.jpg")
          << table;
    }
  }
  EXPECT_EQ(Outcome({"a.jpg", "b.jpg"}, kByLabel, {"f,label\nimages\\a.jpg,x\nimages\\b.jpg,y"}),
            "x/a.jpg y/b.jpg");
  EXPECT_EQ(Outcome({"cafe\u0301.jpg"}, kByLabel, {"f,label\ncaf\u00e9.jpg,x"}), "x/cafe\u0301.jpg");
}

TEST(Join, AKeyDoesNotStrayToANamesake) {
  const Recipe recipe{.layout = "{label}/{path}"};
  EXPECT_EQ(Outcome({"007.jpg", "7.jpg", "8.jpg"}, recipe, {"id,label\n007,x\n7,y\n08,z"}),
            "x/007.jpg y/7.jpg");
  EXPECT_EQ(Outcome({"aB.jpg", "Ab.jpg"}, recipe, {"id,label\naB,x\nAb,y\nAB,z"}), "x/aB.jpg y/Ab.jpg");
  EXPECT_EQ(Outcome({"1.jpg", "s/1.jpg", "s/2.jpg"}, recipe, {"f,label\n1.jpg,x\ns/2.jpg,y"}),
            "x/1.jpg y/s/2.jpg");
  EXPECT_EQ(Outcome({"1.jpg"}, recipe, {"f,label\nval/1.jpg,x\ndata/1.jpg,y"}), "y/1.jpg");
  EXPECT_THAT(Outcome({"val/1.jpg"}, recipe, {"f,label\ntrain/1.jpg,x"}),
              HasSubstr("no value of 'f', such as 'train/1.jpg'"));
  EXPECT_THAT(Outcome({"aB.jpg", "Ab.jpg"}, recipe, {"id,label\nAB,z"}),
              HasSubstr("could be 'Ab.jpg' or 'aB.jpg'"));
}

TEST(Join, FindsTheKeyColumnOrSaysWhyNot) {
  const Paths files = {"0.jpg", "1.jpg", "2.jpg"};
  EXPECT_EQ(Outcome(files, kByLabel, {"n,f,label\n0,2.jpg,x\n1,0.jpg,y\n2,1.jpg,y"}),
            "x/2.jpg y/0.jpg y/1.jpg");
  EXPECT_EQ(Outcome(files, kByLabel, {",id,label\n0,2,x\n1,0,y\n2,1,y"}), "x/2.jpg y/0.jpg y/1.jpg");
  const std::string two = "a,b,label\n0,2,x\n1,0,y\n2,1,y";
  EXPECT_THAT(Outcome(files, kByLabel, {two}), HasSubstr("both 'a' and 'b' name files"));
  EXPECT_EQ(Outcome(files, {.tables = {{.on = "B"}}, .layout = "{label}/{name}"}, {two}),
            "x/2.jpg y/0.jpg y/1.jpg");
  EXPECT_THAT(Outcome(files, {.tables = {{.on = "lable"}}}, {two}), HasSubstr("did you mean 'label'?"));
  EXPECT_THAT(Outcome(files, kByLabel, {"f,label\n1.png,x"}), HasSubstr("--on 'stem(f)'"));
  EXPECT_EQ(Outcome(files, {.tables = {{.on = "stem(f)"}}, .layout = "{label}/{name}"}, {"f,label\n1.png,x"}),
            "x/1.jpg");
  EXPECT_THAT(Outcome(files, kByLabel, {"f,label\n"}), HasSubstr("no rows"));
}

TEST(Join, NumbersThatMatchByChanceAreNotTakenForKeys) {
  const Paths files = {"0.jpg", "1.jpg", "2.jpg"};
  for (const char* table :
       {",f,label\n0,2.png,x\n1,0.png,y\n2,1.png,y", "n,f,label\n0,2.0,x\n1,0.0,y\n2,1.0,y",
        "n,f,label\n0,002,x\n1,000,y\n2,001,y", "Unnamed: 0,f,label\n0,c.jpg,x\n1,a.jpg,y\n2,b.jpg,y"}) {
    EXPECT_THAT(Outcome(files, kByLabel, {table}), HasSubstr("may only number the rows")) << table;
  }
  EXPECT_THAT(Outcome(files, kByLabel, {"f,label\na,0\nb,1"}), HasSubstr("no column holds"));
  EXPECT_EQ(Outcome(files, kByLabel, {",label\n0,2\n1,0\n2,1"}), "0/1.jpg 1/2.jpg 2/0.jpg");
  EXPECT_EQ(Outcome(files, kByLabel, {"id,url,label\n0,h/a.jpg,x\n1,h/b.jpg,y"}), "x/0.jpg y/1.jpg");
}

TEST(Join, ATableMayHaveNoHeader) {
  EXPECT_EQ(Outcome({"1.jpg", "2.jpg"}, kByLabel, {"9,w\n1,x\n2,y"}), "x/1.jpg y/2.jpg");
  EXPECT_EQ(Outcome({"a.jpg", "b.jpg"}, kByLabel, {"a.jpg 0\nb.jpg 1\n"}), "0/a.jpg 1/b.jpg");
  EXPECT_EQ(Outcome({"v1.0 a.jpg", "b"}, {.where = {"column1 NOTNULL"}}, {"v1.0 a.jpg\nv1.0 c.jpg"}),
            "v1.0 a.jpg");
  for (const char* table :
       {"a.jpg,x\nb.jpg,y", "z.jpg,w\na.jpg,x\nb.jpg,y", "x,a\ny,b", R"({"x": ["a.jpg"], "y": ["b.jpg"]})"}) {
    EXPECT_EQ(Outcome({"a.jpg", "b.jpg"}, kByLabel, {table}), "x/a.jpg y/b.jpg") << table;
  }
  EXPECT_EQ(Outcome({"1.jpg", "image.png"}, kByLabel, {"image,label\n1.jpg,x"}), "x/1.jpg");
}

TEST(Join, SeveralLabelsAndSeveralTables) {
  const Paths files = {"a", "b", "c"};
  for (const std::vector<std::string>& tables : std::vector<std::vector<std::string>>{
           {"f,label\na,dog\na,cat\na,dog\nb,cat"},
           {R"([{"f": "a", "label": ["dog", "cat"]}, {"f": "b", "label": "cat"}, {"f": "c", "label": []}])"},
           {"f,label\na,\"['dog', 'cat']\"\nb,['cat']\nc,[]"},
           {"f,label\na,dog", "file,Label,n\na,cat,1\nb,cat,2"}}) {
    EXPECT_EQ(Outcome(files, kByLabel, tables), "cat/a cat/b dog/a");
    EXPECT_EQ(Outcome(files, {.where = {"label = 'dog'"}}, tables), "a");
    EXPECT_EQ(Outcome(files, {.where = {"label = 'dog'"}, .layout = "{label}/{name}"}, tables), "dog/a");
    EXPECT_EQ(Outcome(files, {.where = {"has_label('cat') AND NOT has_label('dog')"}}, tables), "b");
    EXPECT_EQ(Outcome(files, {.where = {"label IS NULL"}}, tables), "c");
  }
  EXPECT_EQ(Outcome(files, {.label_from = "split(label, '|')", .layout = "{label}/{name}"},
                    {"f,label\na,x | y\"\nb,x|"}),
            "x/a x/b y\"/a");
  EXPECT_EQ(Outcome(files, {.layout = "{site}/{label}/{name}"}, {"f,label\na,x\nb,y", "f,site\nb,s\nc,t"}),
            "s/y/b");
  EXPECT_EQ(Outcome(files, {.where = {"size_2 = 'big' AND size = 1"}}, {"name,size\na,big\nb,small"}), "a");
}

TEST(Join, NumbersCompareAsNumbers) {
  EXPECT_EQ(Where("n > 9", "f,n\na,10\nb,9\nc,NA\nTotal,nineteen"), "a");
  EXPECT_EQ(Where("n > 9", "f,n\na,inf\nb,-inf\nc,#DIV/0!"), "a");
  EXPECT_EQ(Where("n = '1.50' AND n = 1.5", "f,n\na,1.50\nb,1.5"), "a");
  EXPECT_EQ(Where("n BETWEEN 1.2 AND 1.3", "f;n\na;1,234\nb;2,000"), "a");
  EXPECT_EQ(Where("n < 0 OR n = 1234.5", "f;n\na;1.234,5\nb;-0,5\nc;7"), "a b");
  EXPECT_EQ(Where("n > 1000", "f,n\na,\"1,234.5\"\nb,999"), "a");
  EXPECT_EQ(Where("n > 1000", "f;n\na;1.234\nb;1001.5"), "b");
  EXPECT_THAT(Where("n > 1000", "f;n\na;1.234\nb;1001"), HasSubstr("'1.234' in the column 'n' may have"));
  EXPECT_THAT(Where("n > 1", "f,n\na,\"1,234\"\nb,999"),
              HasSubstr("'1,234' in the column 'n' may have a decimal mark or"));
  EXPECT_THAT(Where("n > 1", "f;n;m\na;1.234;0,5"), HasSubstr("'1.234' in the column 'n' may have"));
  EXPECT_EQ(Where("m > 0", "f;n;m\na;1.234;0,5"), "a");
  EXPECT_THAT(Where("n > 5", "f,n\na,10%\nb,9%"), HasSubstr("'10%' in the column 'n' is no number"));
}

TEST(Join, CodesStayText) {
  EXPECT_EQ(Where("n = '007'", "f,n\na,007\nb,7"), "a");
  EXPECT_EQ(Where("n = 7", "f,n\na,007\nb,7"), "a b");
  EXPECT_EQ(Where("n BETWEEN 5 AND 10", "f,n\na,05\nb,10\nc,100"), "a b");
  EXPECT_EQ(Where("n = '12345678901234567890'", "f,n\na,12345678901234567890\nb,12345678901234567891"), "a");
  EXPECT_EQ(Where("d < '2024'", "f,d\na,2023-12-31\nb,2024-01-01"), "a");
  EXPECT_EQ(Where("NOT ok", "f,ok\na,True\nb,False\nc,NA"), "b");
  EXPECT_EQ(Where("has_label(1)", "f,label\na,1.0\nb,2.0"), "a");
  EXPECT_EQ(Where("has_label(1)", "f,label\na,True\nb,False"), "a");
  EXPECT_EQ(Where("n = 'None'", "f,n\na,None\nb,some"), "a");
  for (const char* condition : {"ok", "ok = 'true'", "ok = 1", "ok IS TRUE", "NOT ok = 'FALSE'"}) {
    EXPECT_EQ(Where(condition, "f,ok\na,True\nb,False"), "a") << condition;
  }
}

}  // namespace
}  // namespace feedfs::test
