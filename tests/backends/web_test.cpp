#include "backends/listing/brace_pattern.h"
#include "backends/pasted_url.h"
#include "backends/web/index_page.h"
#include "backends/web/spool.h"
#include "base/process.h"
#include "base/text.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(Braces, MeanWhatTheyDoInBash) {
  const std::vector<std::string> parts = {"a",       "-",         "/",          "{x,y}", "{08..11}",
                                          "{3..1}",  "{1..9..4}", "{a..c}",     "{,z}",  "{p,{q,r}s}",
                                          "{plain}", "{9..10}",   "{0..010..5}"};
  Random random(1);
  std::string script, expanded;
  for (int i = 0; i < 200; ++i) {
    std::string pattern = "n";
    for (uint64_t left = random.Below(4); left > 0; --left) pattern += random.Pick(parts);
    script += "echo " + pattern + "\n";
    for (const std::string& name : Must(ExpandBraces(pattern))) expanded += name + " ";
    expanded.back() = '\n';
  }
  EXPECT_EQ(expanded, Must(RunForOutput({"bash", "-c", script}, "/", std::chrono::minutes(1), {})));
}

TEST(Braces, CanBeEscapedAndAreLimited) {
  EXPECT_THAT(Must(ExpandBraces("\\{1,2}")), ElementsAre("{1,2}"));
  for (const std::string& huge :
       std::vector<std::string>{"{0..99999999999}", "{0..1000}{0..1000}", std::string(100000, '{')})
    EXPECT_EQ(ExpandBraces(huge).status().code(), Code::kInvalid) << huge.substr(0, 30);
}

TEST(Braces, ChooseLocalFilesAndFolders) {
  const TempDir folder;
  for (const char* name : {"s1/a", "s10/a", "s2/b/c", "s3"}) WriteFile(folder / name, "x");
  CollectingSink sink;
  EXPECT_EQ(Must(Must(OpenSource(folder / "{s1,s2/b,s3}", {}))->List(sink)), folder / "");
  EXPECT_THAT(sink.SortedPaths(), ElementsAre("s1/", "s1/a", "s2/b/", "s2/b/c", "s3"));
}

TEST(PastedUrls, AreUnderstoodOrAnsweredWithTheirSpelling) {
  for (const auto& [url, uri] : std::map<std::string, std::string>{
           {"https://huggingface.co/datasets/a/b", "hf://datasets/a/b"},
           {"https://huggingface.co/datasets/a/b/viewer/default/train?p=2", "hf://datasets/a/b"},
           {"https://huggingface.co/a/b/tree/v1/on%20nx", "hf://a/b@v1/on nx"},
           {"https://hf.co/datasets/a/b/resolve/refs%2Fconvert%2Fparquet/x?download=true",
            "hf://datasets/a/b@refs%2Fconvert%2Fparquet/x"},
           {"https://huggingface.co/gpt2/blob/main/config.json", "hf://gpt2@main/config.json"},
           {"https://b.s3.amazonaws.com/file.tar", ""},
           {"https://example.org/folder/", ""},
       }) {
    EXPECT_EQ(Must(RespellPastedUrl(url)), uri);
  }
  for (const auto& [url, uri] : std::map<std::string, std::string>{
           {"https://eu-west-1.console.aws.amazon.com/s3/buckets/b?region=eu-west-1&prefix=x/y/",
            "s3://b/x/y"},
           {"https://my.b.s3.eu-west-1.amazonaws.com/x/", "s3://my.b/x"},
           {"https://s3.amazonaws.com/b", "s3://b"},
           {"https://console.cloud.google.com/storage/browser/b/x;tab=objects?project=p", "gs://b/x"},
           {"https://storage.googleapis.com/b/x/", "gs://b/x"},
           {"https://acct.blob.core.windows.net/c/x/?sig=hunter2", "az://c@acct/x"},
           {"https://id.r2.cloudflarestorage.com/b/",
            "s3://b --endpoint-url https://id.r2.cloudflarestorage.com"},
       }) {
    const std::string message = RespellPastedUrl(url).status().message();
    EXPECT_THAT(message, HasSubstr(uri));
    EXPECT_THAT(message, Not(HasSubstr("hunter2")));
  }
}

TEST(IndexPage, HasOnlyDirectChildrenNamedByTheirLinks) {
  Reply reply{.body =
                  "<html><title>Index of /set</title><a href='../'>up</a><a href=?C=N;O=D>sort</a>"
                  "<A HREF=\"a&amp;b+c%20d\">cut..&gt;</A><a href=/set/sub/>x</a><a href=sub/>again</a><a "
                  "href=sub/deep>x</a>"
                  "<a href=http://other/set/x>x</a><a href=%2E%2E/>x</a><a href=\"\xff\">x</a><!-- <a "
                  "href=no> --></html>"};
  reply.head.url = "http://host/set/";
  std::vector<std::string> names;
  for (const IndexPage::Child& child : Must(IndexPage::Parse(reply)).children) names.push_back(child.name);
  EXPECT_THAT(names, ElementsAre("a&b+c d", "sub/", "\xff"));
  reply.body.resize(100);
  EXPECT_TRUE(IndexPage::Parse(reply).status().transient());
}

TEST(Spool, CopiesThatGrowTogetherKeepTheirBytes) {
  Random random(2);
  Spool spool;
  std::vector<std::pair<std::unique_ptr<Spool::Copy>, std::string>> copies(4);
  for (int step = 0; step < 100; ++step) {
    auto& [copy, bytes] = copies[random.Below(copies.size())];
    if (!copy || random.OneIn(10)) {
      copy = std::make_unique<Spool::Copy>(spool);
      bytes.clear();
    }
    const uint64_t offset = random.Below(bytes.size() + 1);
    bytes += random.Bytes(1 + random.Below(400'000));
    ASSERT_OK(copy->Extend(offset, std::string_view(bytes).substr(offset)));
    const ByteRange range = random.RangeIn(bytes.size(), 2'000'000);
    std::string read(range.size(), 0);
    ASSERT_OK(copy->Read(range.begin, read));
    ASSERT_TRUE(read == bytes.substr(range.begin, range.size()));
  }
}

}  // namespace
}  // namespace feedfs::test
