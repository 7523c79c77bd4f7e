#include "backends/net/url.h"
#include "backends/s3/s3_xml.h"
#include "backends/s3/sigv4.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(SigV4, MatchesAmazonsPublishedExample) {
  const Credential keys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  HeaderMap earlier = {{"host", "elsewhere"}};
  SignV4(keys, {"/", "", "eu-west-1", 0}, earlier);  // Its key must not be used again.
  HeaderMap headers = {{"host", "examplebucket.s3.amazonaws.com"}, {"range", "bytes=0-9"}};
  SignV4(keys, {"/test.txt", "", "us-east-1", 1369353600}, headers);
  EXPECT_EQ(headers["authorization"],
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
            "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
            "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
}

TEST(SigV4, SignsTheSessionToken) {
  HeaderMap headers = {{"host", "h"}};
  SignV4({"id", "secret", "token"}, {"/", "", "us-east-1", 0}, headers);
  EXPECT_EQ(headers["x-amz-security-token"], "token");
  EXPECT_THAT(headers["authorization"], HasSubstr("x-amz-date;x-amz-security-token,"));
}

TEST(Url, EncodingRoundTrips) {
  EXPECT_EQ(EncodePath("a b/+é~"), "a%20b/%2B%C3%A9~");
  EXPECT_EQ(DecodeForm("a+b%2B%zz%4"), "a b+%zz%4");
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const std::string text = random.Bytes(random.Below(20));
    EXPECT_EQ(DecodeForm(EncodeQueryValue(text)), text);
  }
}

TEST(Url, EndpointsHaveOneSpelling) {
  EXPECT_EQ(Must(ParseEndpoint(" HTTPS://Store.example:443/ ")).ToString(), "https://store.example");
  EXPECT_EQ(Must(ParseEndpoint("http://[::1]:9000/s3/")).ToString(), "http://[::1]:9000/s3");
}

TEST(Url, BadEndpointsAreRefusedWithoutBeingRepeated) {
  for (const char* url :
       {"hunter2:9000", "ftp://hunter2", "http://me:hunter2@host", "http://host?sig=hunter2"}) {
    const Status status = ParseEndpoint(url).status();
    EXPECT_EQ(status.code(), Code::kInvalid) << url;
    EXPECT_THAT(status.message(), Not(HasSubstr("hunter2")));
  }
}

std::string Listing(const std::string& inside) {
  return "<ListBucketResult>" + inside + "</ListBucketResult>";
}
std::string Item(
    const std::string& key,
    const std::string& rest = "<Size>5</Size><ETag>&quot;9e107d9d372bb6826bd81d3542a419d6-1&quot;</ETag>") {
  return "<Contents><Key>" + key + "</Key><LastModified>2024-02-29T01:02:03.456Z</LastModified>" + rest +
         "</Contents>";
}
const std::string kLast = "<IsTruncated>false</IsTruncated>";

TEST(ListPage, DecodesKeysOnlyIfTheStoreSaysThatItEncodedThem) {
  const std::string more =
      "<IsTruncated>true</IsTruncated><NextContinuationToken>a+%2F</NextContinuationToken>";
  const Page page =
      Must(ParseListPage(Listing(more + "<EncodingType>url</EncodingType>" + Item("p/a+b%2B")), "p/"));
  EXPECT_EQ(page.objects.at(0).path, "a b+");
  EXPECT_EQ(page.objects.at(0).version, "9e107d9d372bb6826bd81d3542a419d6-1");
  EXPECT_EQ(page.objects.at(0).mtime_ns, 1709168523'000'000'000);
  EXPECT_EQ(page.next_token, "a+%2F");
  EXPECT_EQ(Must(ParseListPage(Listing(kLast + Item("a+b%2B&amp;\r\n")), "")).objects.at(0).path,
            "a+b%2B&\r\n");
  EXPECT_EQ(Must(ParseListPage(Listing(kLast + Item(" ")), "")).objects.at(0).path, " ");
}

TEST(ListPage, NoTruncationOfAPageIsTakenForAShortOne) {
  const std::string body = Listing(kLast + Item("a") + Item("b"));
  for (size_t size = 0; size < body.size(); ++size) {
    EXPECT_TRUE(ParseListPage(body.substr(0, size), "").status().transient()) << size;
  }
}

TEST(ListPage, RefusesWhatCouldHideObjects) {
  for (const std::string& body : {
           std::string("<html>Please log in</html>"),
           Listing(Item("p/a")),
           Listing("<IsTruncated>true</IsTruncated>" + Item("p/a")),
           Listing(kLast + Item("elsewhere")),
           Listing(kLast + Item("p/a", "<Size>-1</Size>")),
           Listing(kLast + Item("p/a", "<Size>1</Size><ETag>a&#13;&#10;X-Injected: 1</ETag>")),
           Listing(kLast + "<CommonPrefixes><Prefix>p/x/</Prefix></CommonPrefixes>"),
       }) {
    EXPECT_FALSE(ParseListPage(body, "p/").ok()) << body;
  }
}

}  // namespace
}  // namespace feedfs::test
