#include "tables/json_table.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/path.h"
#include "base/text.h"
#include "tables/coco.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

using Json = nlohmann::json;

// Rows that need not all have the same fields. The first column holds the top-level member that each was in.
class SparseTable {
 public:
  SparseTable() { table_.columns.push_back({"key"}); }

  void StartRow(std::string_view member) {
    table_.columns.front().values.Add(member);
    position_ = 0;
  }
  // A field with no name is known by its position. False if the row has it already.
  bool Set(const std::string* name, std::string_view value) {
    (name != nullptr ? named_ : positional_) = true;
    const auto [place, is_new] = places_.try_emplace(
        name != nullptr ? *name : fmt::format("column{}", ++position_), table_.columns.size());
    if (is_new) table_.columns.push_back({std::string(TrimCell(place->first))});
    StringList& values = table_.columns[place->second].values;
    if (values.size() == table_.rows()) return false;
    while (values.size() + 1 < table_.rows()) values.Add("");
    values.Add(TrimCell(value));
    return true;
  }
  const Table& table() const { return table_; }
  Table Finish() {
    for (Table::Column& column : table_.columns) {
      while (column.values.size() < table_.rows()) column.values.Add("");
    }
    if (positional_ && !named_) table_.header = Table::Header::kNone;
    return std::move(table_);
  }

 private:
  Table table_;
  std::unordered_map<std::string, size_t> places_;
  size_t position_ = 0;
  bool named_ = false;
  bool positional_ = false;
};

class Flattener : public nlohmann::json_sax<Json> {
 public:
  Flattener(bool lines, uint64_t text_size) : lines_(lines), text_size_(text_size) {}

  bool null() override { return Scalar("", "null"); }
  bool boolean(bool value) override { return value ? Scalar("true", "true") : Scalar("false", "false"); }
  bool number_integer(number_integer_t value) override { return Number(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return Number(std::to_string(value)); }
  bool number_float(number_float_t, const string_t& text) override { return Number(text); }
  bool string(string_t& text) override { return Scalar(text, nested_depth_ > 0 ? Json(text).dump() : ""); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return Open('{'); }
  bool start_array(size_t) override { return Open('['); }
  bool end_object() override { return Close('}'); }
  bool end_array() override { return Close(']'); }
  bool key(string_t& name) override {
    if (nested_depth_ > 0) {
      Nest(Json(name).dump() + ":");
    } else {
      (roles_.back() == Role::kMembers ? member_ : field_) = name;
    }
    return true;
  }
  bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
    const std::string_view said = error.what();
    const std::string_view cause = said.substr(std::min(said.size(), said.find(": ") + 2));
    error_offset = position;
    return Fail(
        fmt::format("{}; mend the JSON", cause.substr(0, std::min<size_t>(cause.find("; last read"), 200))));
  }

  SparseTable listed;  // The elements of lists.
  SparseTable mapped;  // The top-level members that are not lists of rows.
  std::string problem;
  std::optional<size_t> error_offset;

 private:
  enum class Role { kMembers, kList, kObjectRow, kArrayRow };

  bool Fail(std::string message) {
    problem = std::move(message);
    return false;
  }
  bool Number(const std::string& text) { return Scalar(text, text); }

  void Nest(std::string_view json) {
    if (skipping_) return;
    if (!nested_.empty() && !Has("[{:", nested_.back())) nested_ += ',';
    nested_ += json;
  }
  void StartRow(SparseTable& table) {
    row_ = &table;
    row_->StartRow(member_);
  }
  bool SetCell(bool named, std::string_view value) {
    if (!row_->Set(named ? &field_ : nullptr, value))
      return Fail(fmt::format("an object has {} twice; keep one, or make them a list", Quoted(field_)));
    const Status limits = row_->table().CheckLimits(text_size_);
    return limits.ok() || Fail(limits.message() + ", or from pandas save with orient='records'");
  }

  bool Scalar(std::string_view value, std::string_view json) {
    if (nested_depth_ > 0) {
      Nest(json);
      return true;
    }
    const Role role = roles_.empty() ? Role::kList : roles_.back();
    if (role == Role::kMembers || role == Role::kList)
      StartRow(!roles_.empty() && roles_.front() == Role::kMembers ? mapped : listed);
    return SetCell(role == Role::kObjectRow, value);
  }

  bool Open(char bracket) {
    const bool object = bracket == '{';
    const Role role = roles_.empty() ? Role::kList : roles_.back();
    if (role == Role::kObjectRow || role == Role::kArrayRow) {
      if (nested_depth_++ == 0) skipping_ = IsCocoOutline(member_, field_);
      Nest({&bracket, 1});
      return nested_depth_ <= kMaxJsonDepth ||
             Fail(fmt::format("a value is nested deeper than the limit of {}; flatten it", kMaxJsonDepth));
    }
    if (roles_.empty() && !lines_) {
      roles_.push_back(object ? Role::kMembers : Role::kList);
    } else if (role == Role::kMembers && !object) {
      roles_.push_back(Role::kList);
    } else {
      StartRow(role == Role::kMembers ? mapped : listed);
      roles_.push_back(object ? Role::kObjectRow : Role::kArrayRow);
      if (const Status limits = row_->table().CheckLimits(text_size_); !limits.ok())
        return Fail(limits.message());
    }
    return true;
  }

  bool Close(char bracket) {
    if (nested_depth_ == 0) {
      roles_.pop_back();
      return true;
    }
    if (!skipping_) nested_ += bracket;
    if (--nested_depth_ > 0 || skipping_) return true;
    return SetCell(roles_.back() == Role::kObjectRow, std::exchange(nested_, {}));
  }

  const bool lines_;
  const uint64_t text_size_;
  std::vector<Role> roles_;  // Of the open containers, down to a row.
  std::string member_;
  std::string field_;
  SparseTable* row_ = nullptr;
  std::string nested_;  // A cell's JSON so far.
  size_t nested_depth_ = 0;
  bool skipping_ = false;
};

Status Flatten(std::string_view text, size_t first_line, Flattener& flattener) {
  if (Json::sax_parse(text, &flattener, Json::input_format_t::json, true, true)) return {};
  const size_t line =
      first_line + std::ranges::count(text.substr(0, flattener.error_offset.value_or(0)), '\n');
  return InvalidError("{}line {}: {}", flattener.error_offset ? "" : "from ", line, flattener.problem);
}

// Without the column of members, unless it tells rows apart or is all that might name a file.
Table WithoutWrapper(Table table) {
  const StringList& members = table.columns.front().values;
  for (size_t row = 1; row < members.size(); ++row) {
    if (members[row] != members[0]) return table;
  }
  if (members.size() == 0 || !Has(members[0], '.')) table.columns.erase(table.columns.begin());
  return table;
}

Result<Table> ParseLines(std::string_view text) {
  Flattener flattener(true, text.size());
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!Trim(line).empty()) FEEDFS_TRY(Flatten(line, number, flattener));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return WithoutWrapper(flattener.listed.Finish());
}

// Python's json module writes NaN and Infinity, which are not JSON. None if `text` has neither.
std::optional<std::string> QuoteNonFinite(std::string_view text) {
  if (!Has(text, "NaN") && !Has(text, "Infinity")) return std::nullopt;
  std::string mended;
  bool in_string = false;
  while (!text.empty()) {
    std::string_view piece = text.substr(0, in_string && text.front() == '\\' ? 2 : 1);
    in_string ^= piece == "\"";
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(word)) piece = word;
    }
    mended += piece == "NaN" ? "null" : piece.size() > 2 ? fmt::format("\"{}\"", piece) : std::string(piece);
    text.remove_prefix(piece.size());
  }
  return mended;
}

bool IsLines(std::string_view text, const std::string& name) {
  text = Trim(text);
  const size_t end = text.find('\n');
  if (end != std::string_view::npos) return Json::accept(text.substr(0, end));
  return text.starts_with('{') && (Has(NameOf(name), ".jsonl") || Has(NameOf(name), ".ndjson"));
}

}  // namespace

Result<Table> ParseJson(std::string_view text, const std::string& name) {
  const std::optional<std::string> mended = QuoteNonFinite(text);
  if (mended) text = *mended;
  if (IsLines(text, name)) return ParseLines(text);
  Flattener flattener(false, text.size());
  FEEDFS_TRY(Flatten(text, 1, flattener));
  Table mapped = flattener.mapped.Finish();
  if (Table listed = flattener.listed.Finish(); listed.rows() > 0) {
    if (IsCoco(listed)) return FlattenCoco(listed);
    for (size_t row = 0; row < mapped.rows(); ++row) {
      const std::string_view member = mapped.columns[0].values[row];
      if (!Has(member, '.')) continue;
      return InvalidError("some members hold a list of rows, and {} does not; give all one form",
                          Quoted(member));
    }
    return WithoutWrapper(std::move(listed));
  }
  if (mapped.rows() == 0) return Table();
  // No file is called label, so the members are columns: of one row, or each with all its values.
  size_t labels = 0;
  for (size_t row = 0; row < mapped.rows(); ++row) {
    const std::string member = ToLower(mapped.columns[0].values[row]);
    labels += member == "label" || member == "labels" || member == "class" || member == "category" ||
                      member == "target"
                  ? 1
                  : 0;
  }
  if (labels == 0) return mapped;
  if (labels == 1 && mapped.header == Table::Header::kNone) {
    Flattener single(true, text.size());
    FEEDFS_TRY(Flatten(text, 1, single));
    return WithoutWrapper(single.listed.Finish());
  }
  return InvalidError("it is stored by columns; save a list of rows (in pandas, orient='records')");
}

std::optional<std::vector<std::string>> ParseJsonList(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  Flattener flattener(false, text.size());
  if (!Flatten(text, 1, flattener).ok()) return std::nullopt;
  const Table table = flattener.listed.Finish();
  if (table.rows() > 0 && (table.columns.size() != 2 || table.header != Table::Header::kNone))
    return std::nullopt;
  std::vector<std::string> elements;
  for (size_t row = 0; row < table.rows(); ++row) elements.emplace_back(table.columns[1].values[row]);
  return elements;
}

}  // namespace feedfs
