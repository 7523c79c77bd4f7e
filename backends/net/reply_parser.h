// Reads one HTTP/1.1 reply to a GET, from bytes that may be cut anywhere (RFC 9112). Private to the HTTP
// client.
#pragma once

#include "backends/net/http_client.h"

namespace feedfs {

inline constexpr size_t kMaxHeadSize = 256 << 10;

class ReplyParser {
 public:
  // Both must outlive it. It does not call OnDone.
  ReplyParser(HttpHead& head, HttpHandler& handler) : head_(head), handler_(handler) {}

  // Takes what belongs to the reply off the front of `bytes`. The result is none while more is to come.
  std::optional<Status> Parse(std::string_view& bytes);
  // The server has closed the connection, which may be how it ends a reply.
  Status Close() const;

  bool has_begun() const { return has_begun_; }
  bool has_head() const { return part_ > Part::kFields; }
  bool keeps_alive() const { return keeps_alive_; }

 private:
  enum class Part { kStatus, kFields, kBody, kOpenBody, kChunkSize, kChunk, kChunkEnd, kTrailers, kDone };

  Status TakeBody(std::string_view& bytes);
  Status TakeLine(std::string_view& bytes);
  Status OnLine(std::string_view line);
  Status OnStatus(std::string_view line);
  Status OnField(std::string_view line);
  Status OnEndOfHead();

  HttpHead& head_;
  HttpHandler& handler_;
  Part part_ = Part::kStatus;
  std::string line_;                // The start of one whose end has not come.
  size_t framing_ = 0;              // Bytes since the start, or the last of the body.
  std::optional<uint64_t> length_;  // What is left of the body, or of the chunk.
  int status_ = 0;
  bool is_chunked_ = false;
  bool has_begun_ = false;
  bool keeps_alive_ = false;
};

}  // namespace feedfs
