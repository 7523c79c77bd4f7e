#include "backends/net/reply_parser.h"

#include <gtest/gtest.h>

#include <random>

namespace feedfs {
namespace {

struct Heard : HttpHandler {
  bool OnHead(const HttpHead&) override { return true; }
  bool OnBody(std::string_view bytes) override { return !body.append(bytes).empty(); }
  void OnDone(const HttpHead&, Status) override {}

  HttpHead head;
  std::string body;
  std::string rest;
  Status outcome;
  bool keeps_alive = false;
};

// As if it came in pieces of up to `most` bytes, and the connection was then closed.
Heard Hear(std::string_view text, size_t most = SIZE_MAX, unsigned seed = 0) {
  std::mt19937 random(seed);
  Heard heard;
  ReplyParser parser(heard.head, heard);
  std::optional<Status> outcome;
  while (!outcome && !text.empty()) {
    std::string_view piece = text.substr(0, 1 + random() % most);
    text.remove_prefix(piece.size());
    outcome = parser.Parse(piece);
    heard.rest = std::string(piece).append(text);
  }
  heard.outcome = outcome.value_or(parser.Close());
  heard.keeps_alive = outcome && parser.keeps_alive();
  return heard;
}

TEST(ReplyParser, GivesTheBodyHoweverItIsFramedAndCut) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::string body(random() % 60, 0);
    for (char& c : body) c = "0a\r\n:;"[random() % 6];
    const std::string end = seed % 5 == 0 ? "\n" : "\r\n";
    std::string text = seed % 3 == 0 ? "HTTP/1.1 103 Early\r\nContent-Length: 1\r\nETag: no\r\n\r\n" : "";
    text += fmt::format("HTTP/1.1 206{1}{0}Long: a,{0} ETag: folded{0}ETag: yes{0}", end,
                        seed % 7 == 0 ? "" : " Partial Content");
    if (seed % 2 == 0) {
      text += fmt::format("content-LENGTH:  {1} {0}{0}{2}", end, body.size(), body);
    } else {
      text += fmt::format("Transfer-Encoding: Chunked{0}{0}", end);
      for (std::string_view rest = body; !rest.empty();) {
        const std::string_view chunk = rest.substr(0, 1 + random() % 30);
        text += fmt::format("{1:X}{2}{0}{3}{0}", end, chunk.size(), random() % 2 == 0 ? ";a=b" : "", chunk);
        rest.remove_prefix(chunk.size());
      }
      text += fmt::format("0{0}{1}{0}", end, random() % 2 == 0 ? "ETag: late" + end : "");
    }
    const Heard heard = Hear(text + "next", 1 + seed % 40, seed);
    ASSERT_TRUE(heard.outcome.ok()) << text;
    EXPECT_EQ(std::tuple(heard.head.status, heard.head.Find("etag"), heard.body, heard.rest),
              std::tuple(206, "yes", body, "next"));
    for (size_t size = 0; size < text.size(); ++size) {
      const Heard cut = Hear(text.substr(0, size));
      ASSERT_TRUE(!cut.outcome.ok() && body.starts_with(cut.body)) << text.substr(0, size);
    }
  }
}

TEST(ReplyParser, RefusesWhatLeavesTheBodyInDoubt) {
  for (const std::string& rest : std::vector<std::string>{
           "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "Content-Length: -1\r\n\r\nab",
           "Content-Length: 1, 2\r\n\r\nab", "Content-Length: 99999999999999999999\r\n\r\n",
           "Content-Length : 1\r\n\r\nab", "No colon\r\n\r\nab",
           "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           "Transfer-Encoding: gzip, chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
           "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
           "Transfer-Encoding: chunked\r\n\r\nx\r\na\r\n0\r\n\r\n",
           "Long: " + std::string(kMaxHeadSize, 'a') + "\r\n\r\n"}) {
    EXPECT_EQ(Hear("HTTP/1.1 200 OK\r\n" + rest).outcome.code(), Code::kUnreachable) << rest.substr(0, 80);
  }
  for (const char* text : {"SSH-2.0-OpenSSH\r\n\r\n", "HTTP/1.1 20 OK\r\n\r\n", "HTTP/2 200\r\n\r\n"})
    EXPECT_FALSE(Hear(text).outcome.ok()) << text;
}

TEST(ReplyParser, KnowsWhetherTheConnectionServesAgain) {
  for (const auto& [head, expected] : std::vector<std::pair<std::string, bool>>{
           {"HTTP/1.1 204 None\r\n", true},
           {"HTTP/1.1 304 Same\r\nContent-Length: 9\r\n", true},
           {"HTTP/1.1 200 OK\r\n", false},
           {"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: Close\r\n", false},
           {"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n", false},
           {"HTTP/1.0 200 OK\r\nContent-Length: 0\r\nConnection: Keep-Alive\r\n", true}}) {
    const Heard heard = Hear(head + "\r\n");
    EXPECT_EQ(std::pair(heard.outcome.ok(), heard.keeps_alive), std::pair(true, expected)) << head;
  }
}

}  // namespace
}  // namespace feedfs
