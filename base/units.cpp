#include "base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/text.h"

namespace feedfs {
namespace {

struct Quantity {
  double number = 0;
  std::string unit;
};

// Removes a decimal number and the letters after it from the front of `text`.
std::optional<Quantity> TakeQuantity(std::string_view& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  Quantity quantity;
  const auto [end, error] = std::from_chars(text.data(), text.data() + digits, quantity.number);
  if (error != std::errc() || end != text.data() + digits) return std::nullopt;
  const size_t next = std::min(text.find_first_of("0123456789", digits), text.size());
  quantity.unit = ToLower(Trim(text.substr(digits, next - digits)));
  text.remove_prefix(next);
  return quantity;
}

std::optional<double> BytesPer(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgtp").find(unit[0]);
  unit.remove_prefix(1);
  const bool known = unit.empty() || unit == "b" || unit == "i" || unit == "ib";
  if (power == std::string_view::npos || !known) return std::nullopt;
  return std::pow(1024.0, power + 1);
}

std::optional<double> SecondsPer(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (unit == "s" || unit == "sec") return 1;
  if (unit == "m" || unit == "min") return 60;
  if (unit == "h") return 3600;
  if (unit == "d") return 24 * 3600;
  if (unit == "w") return 7 * 24 * 3600;
  return std::nullopt;
}

}  // namespace

Result<uint64_t> ParseSize(std::string_view text) {
  std::string_view rest = Trim(text);
  const std::optional<Quantity> quantity = TakeQuantity(rest);
  const std::optional<double> unit = quantity && rest.empty() ? BytesPer(quantity->unit) : std::nullopt;
  if (!unit) return InvalidError("'{}' is not a size; write one such as 500M or 1.5T", text);
  const double bytes = quantity->number * *unit;
  if (bytes > 0x1p60) return InvalidError("'{}' is too large; the limit is 1024P", text);
  return static_cast<uint64_t>(bytes);
}

Result<Duration> ParseDuration(std::string_view text) {
  constexpr double kMaxSeconds = 36500.0 * 24 * 3600;
  std::string_view rest = Trim(text);
  if (rest == "0") return Duration::zero();
  double seconds = 0;
  do {
    const std::optional<Quantity> quantity = TakeQuantity(rest);
    const std::optional<double> unit = quantity ? SecondsPer(quantity->unit) : std::nullopt;
    if (!unit) return InvalidError("'{}' is not a duration; write one such as 30s, 10m, 12h or 7d", text);
    seconds += quantity->number * *unit;
  } while (!rest.empty());
  if (seconds > kMaxSeconds) return InvalidError("'{}' is too long; the limit is 36500d", text);
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

std::string FormatSize(uint64_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1023.95; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kUnits.at(unit));
}

std::string FormatDuration(Duration duration) {
  const double seconds = Seconds(duration);
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.1f} min", seconds / 60);
  if (seconds < 48 * 3600) return fmt::format("{:.1f} h", seconds / 3600);
  return fmt::format("{:.1f} days", seconds / (24 * 3600));
}

std::string FormatCount(uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", FormatCount(count / 1000), count % 1000);
}

std::string FormatCount(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", FormatCount(count), noun, count == 1 ? "" : "s");
}

std::string FormatAge(WallTime time) {
  return FormatDuration(std::chrono::milliseconds(std::max<WallTime>(0, WallNow() - time))) + " ago";
}

}  // namespace feedfs
