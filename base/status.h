// Errors as values. A message names its cause and, where there is one, the remedy; never a secret.
#pragma once

#include <fmt/format.h>

#include <cassert>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace feedfs {

enum class Code {
  kOk,
  kInvalid,      // The request or the configuration is wrong.
  kNotFound,     // No such bucket, file or stored listing.
  kDenied,       // The credentials are missing, wrong or insufficient.
  kStale,        // The object changed or vanished since it was listed.
  kCorrupt,      // Stored data failed its check.
  kBadArchive,   // An archive is damaged, unsupported or beyond a limit.
  kTooLarge,     // An object unpacks to more than its limit.
  kNoSpace,      // The disk or the cache has no room.
  kIo,           // Any other failure that a retry will not mend.
  kCancelled,    // The caller, or a shutdown, ended the work.
  kThrottled,    // The store asks for fewer requests. Transient.
  kUnavailable,  // The store answered with a failure of its own. Transient.
  kUnreachable,  // No intelligible answer arrived. Transient.
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message, int error = 0)
      : code_(code), errno_(error), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  // Whether the same request may succeed later.
  bool transient() const {
    return code_ == Code::kThrottled || code_ == Code::kUnavailable || code_ == Code::kUnreachable;
  }
  Code code() const { return code_; }
  // The code, and the errno if a system call failed.
  std::pair<Code, int> cause() const { return {code_, errno_}; }
  const std::string& message() const { return message_; }
  Status WithMessage(std::string message) const {
    return ok() ? *this : Status(code_, std::move(message), errno_);
  }
  // A failure between its context and its remedy. Success stays success.
  Status Wrap(std::string_view before, std::string_view after = "") const {
    return ok() ? *this : WithMessage(fmt::format("{}{}{}", before, message_, after));
  }

 private:
  Code code_ = Code::kOk;
  int errno_ = 0;
  std::string message_;
};

// Makes a Status of one code from plain text, or from a format: InvalidError("there is no column {}", name).
struct ErrorMaker {
  Status operator()(std::string message) const { return {code, std::move(message)}; }
  template <typename First, typename... Rest>
  Status operator()(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) const {
    return {code, fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)};
  }
  Code code;
};
inline constexpr ErrorMaker InvalidError{Code::kInvalid};
inline constexpr ErrorMaker NotFoundError{Code::kNotFound};
inline constexpr ErrorMaker DeniedError{Code::kDenied};
inline constexpr ErrorMaker StaleError{Code::kStale};
inline constexpr ErrorMaker CorruptError{Code::kCorrupt};
inline constexpr ErrorMaker BadArchiveError{Code::kBadArchive};
inline constexpr ErrorMaker NoSpaceError{Code::kNoSpace};
inline constexpr ErrorMaker IoError{Code::kIo};
inline constexpr ErrorMaker UnavailableError{Code::kUnavailable};
inline constexpr ErrorMaker UnreachableError{Code::kUnreachable};

// "`what`: <the system's text for `error`>", with the nearest code.
Status ErrnoStatus(int error, std::string_view what);

inline Status Stopping() { return {Code::kCancelled, "feedfs is stopping"}; }

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a function returns either as it is.
  Result(T value) : value_(std::move(value)) {}
  Result(Status status) : status_(std::move(status)) { assert(!status_.ok()); }
  // NOLINTEND(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }
  Result Wrap(std::string_view before, std::string_view after = "") && {
    return ok() ? std::move(*this) : Result(status_.Wrap(before, after));
  }
  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T&& operator*() && { return std::move(value_).value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace feedfs

// Returns the Status of `expression` unless it is ok.
#define FEEDFS_TRY(expression)                                            \
  do {                                                                    \
    if (::feedfs::Status tried = (expression); !tried.ok()) return tried; \
  } while (false)

// Moves the value of a Result into `target`, which may be a declaration, or returns its Status.
#define FEEDFS_ASSIGN(target, ...) FEEDFS_ASSIGN_VIA(FEEDFS_JOIN(result_, __LINE__), target, __VA_ARGS__)
#define FEEDFS_JOIN(a, b) FEEDFS_JOIN_TOKENS(a, b)
#define FEEDFS_JOIN_TOKENS(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define FEEDFS_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                 \
  if (!result.ok()) return result.status();    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
