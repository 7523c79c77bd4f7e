#include <unistd.h>

#include "backends/s3/aws_profile.h"
#include "backends/s3/s3_config.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(AwsProfiles, ReadsFilesAsPeopleSaveThem) {
  const AwsProfiles expected = {{"default", {{"key", "a=b/+c"}}}, {"my lab", {{"region", "eu-west-1"}}}};
  for (const char* text : {
           "[default]\nkey = a=b/+c\n[profile my lab]\nregion = eu-west-1\n",
           "\xef\xbb\xbf[default]\r\nkey=a=b/+c\r\n\r\n[profile \"my lab\"]\r\nregion=eu-west-1",
           "# keys\r[ default ] ; mine\r  KEY\t=\t'a=b/+c'  \r[my lab]\rregion: eu-west-1 # Ireland\r",
       }) {
    EXPECT_EQ(Must(ParseAwsProfiles(text)), expected) << text;
  }
}

TEST(AwsProfiles, SubSettingsDoNotOverrideSettings) {
  const auto profiles = Must(ParseAwsProfiles("[a]\nregion = x\ns3 =\n  region = y\noutput = json\n"));
  EXPECT_EQ(profiles.at("a"),
            (AwsProfile{{"region", "x"}, {"s3", ""}, {"s3.region", "y"}, {"output", "json"}}));
}

TEST(AwsProfiles, ErrorsGiveTheLineAndNotItsText) {
  const Status status = ParseAwsProfiles("[a]\r\n\r\nhunter2\r\n").status();
  EXPECT_THAT(status.message(), HasSubstr("line 3"));
  EXPECT_THAT(status.message(), Not(HasSubstr("hunter2")));
}

TEST(AwsProfiles, MayBeSavedAsPowerShellDoes) {
  EXPECT_TRUE(Must(ParseAwsProfiles(std::string("\xff\xfe[\0a\0]\0", 8))).contains("a"));
}

// Each test has an environment of its own, with no credentials and no way to a metadata service.
class S3ConfigTest : public ::testing::Test {
 protected:
  S3ConfigTest() {
    for (char** variable = environ; *variable != nullptr; ++variable) saved_.emplace_back(*variable);
    clearenv();
    Set("HOME", home_.path());
    Set("AWS_EC2_METADATA_DISABLED", "true");
    WriteFile(home_ / ".aws/credentials",
              "[default]\naws_access_key_id = DEFAULT\naws_secret_access_key = s\n"
              "[lab]\naws_access_key_id = LAB\naws_secret_access_key = s\n");
    WriteFile(
        home_ / ".aws/config",
        "[profile lab]\nregion = eu-north-1\nendpoint_url = http://lab:9000\naws_access_key_id = LOSES\n"
        "[profile role]\nrole_arn = arn:aws:iam::1:role/x\nsource_profile = lab\nmfa_serial = x\n");
  }
  ~S3ConfigTest() override {
    clearenv();
    for (const std::string& pair : saved_)
      Set(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
  }
  static void Set(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  static std::string KeyFor(const SourceOptions& options) {
    Transport transport({}, {});
    const Credential keys = Must(Must(LoadS3Config(options)).credentials({transport}));
    return keys.is_anonymous() ? "anonymous" : keys.id;
  }

 private:
  TempDir home_;
  std::vector<std::string> saved_;
};

TEST_F(S3ConfigTest, CredentialsComeInTheOrderOfAmazonsTools) {
  EXPECT_EQ(KeyFor({}), "DEFAULT");
  Set("AWS_PROFILE", "lab");
  EXPECT_EQ(KeyFor({}), "LAB");
  Set("AWS_ACCESS_KEY_ID", "ENV\r");
  Set("AWS_SECRET_ACCESS_KEY", "s");
  EXPECT_EQ(KeyFor({}), "ENV");
  EXPECT_EQ(KeyFor({.profile = "default"}), "DEFAULT");
  EXPECT_EQ(KeyFor({.no_sign_request = true}), "anonymous");
}

TEST_F(S3ConfigTest, FlagsBeatTheEnvironmentWhichBeatsTheProfile) {
  EXPECT_EQ(Must(LoadS3Config({.profile = "lab"})).region, "eu-north-1");
  EXPECT_EQ(Must(LoadS3Config({.profile = "lab"})).endpoint.value().host, "lab:9000");
  Set("AWS_DEFAULT_REGION", "us-west-2");
  Set("AWS_ENDPOINT_URL", "http://env");
  EXPECT_EQ(Must(LoadS3Config({.profile = "lab"})).region, "us-west-2");
  EXPECT_EQ(Must(LoadS3Config({.profile = "lab"})).endpoint.value().host, "env");
  EXPECT_EQ(Must(LoadS3Config({.region = "auto"})).region, "auto");
  EXPECT_EQ(Must(LoadS3Config({.endpoint_url = "http://flag"})).endpoint.value().host, "flag");
}

TEST_F(S3ConfigTest, MistakesAreNamed) {
  const auto error = [](const SourceOptions& options) { return LoadS3Config(options).status().message(); };
  EXPECT_THAT(error({.profile = "typo"}), HasSubstr("no profile 'typo'"));
  EXPECT_THAT(error({.profile = "role"}), HasSubstr("export-credentials"));
  EXPECT_THAT(error({.region = "evil.example/"}), HasSubstr("not a region"));
  EXPECT_THAT(error({.ca_bundle = "/nowhere.pem"}), HasSubstr("/nowhere.pem"));
  Set("AWS_ACCESS_KEY_ID", "a\r\nX-Injected: 1");
  EXPECT_THAT(error({}), HasSubstr("set both"));
  Set("AWS_SECRET_ACCESS_KEY", "s");
  EXPECT_THAT(error({}), HasSubstr("line break"));
}

TEST(BucketEndpoint, UsesTheHostNameOnlyWhereTheCertificateFits) {
  EXPECT_EQ(BucketEndpoint({}, {"data"}, "eu-west-1").ToString(), "https://data.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(BucketEndpoint({}, {"a.b"}, "eu-west-1").ToString(), "https://s3.eu-west-1.amazonaws.com/a.b");
  EXPECT_EQ(BucketEndpoint({}, {"data"}, "cn-north-1").ToString(),
            "https://data.s3.cn-north-1.amazonaws.com.cn");
  S3Config custom{.endpoint = Endpoint{"http", "lab:9000", ""}};
  EXPECT_EQ(BucketEndpoint(custom, {"data"}, "x").ToString(), "http://lab:9000/data");
  custom.addressing = S3Config::Addressing::kVirtualHost;
  EXPECT_EQ(BucketEndpoint(custom, {"data"}, "x").ToString(), "http://data.lab:9000");
}

}  // namespace
}  // namespace feedfs::test
