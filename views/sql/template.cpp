#include "views/sql/template.h"

#include <algorithm>
#include <unordered_map>

#include "base/log.h"
#include "base/text.h"
#include "tables/unicode.h"
#include "views/sql/query.h"

namespace feedfs {
namespace {

// Where the brace that `text` begins with closes. One inside SQL's quotes does not count, unless the quote is
// an apostrophe in a column's name.
size_t ClosingBrace(std::string_view text) {
  bool quoted = false;

  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '\'' && (quoted || Has("{(,|<>= '", text[i - 1]))) quoted = !quoted;
    if (text[i] == '}' && !quoted) return i;
  }
  return std::string_view::npos;
}

}  // namespace

Result<std::vector<Template::Piece>> Template::Parse(const std::string& flag, std::string_view text) {
  std::vector<Piece> pieces;
  for (std::string_view rest = text; !rest.empty();) {
    const bool doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (doubled || (rest.front() != '{' && rest.front() != '}')) {
      if (pieces.empty() || pieces.back().in_braces) pieces.emplace_back();
      pieces.back().text += rest.front();
      rest.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const size_t end = rest.front() == '{' ? ClosingBrace(rest) : std::string_view::npos;
    if (end == std::string_view::npos || Trim(rest.substr(1, end - 1)).empty()) {
      return InvalidError(
          "{} {} has a stray or empty brace; write a column as {{label}}, and a brace itself twice", flag,
          ShellQuote(text));
    }
    pieces.push_back({std::string(rest.substr(1, end - 1)), true});
    rest.remove_prefix(end + 1);
  }
  if (std::ranges::none_of(pieces, &Piece::in_braces)) {
    return InvalidError("{} {} is the same for every file; put a column in braces, as in {}", flag,
                        ShellQuote(text), flag == "--group" ? "'{patient}'" : "'{label}/{name}'");
  }
  return pieces;
}

Result<Template> Template::Bind(const FileSet& files, const std::string& flag, std::string_view text,
                                const std::vector<bool>& wanted) {
  FEEDFS_ASSIGN(const std::vector<Piece> pieces, Parse(flag, text));
  Template bound;
  for (const Piece& piece : pieces) {
    Part& part = bound.parts_.emplace_back(Part{piece.text});
    if (piece.in_braces) part.field = Field::Find(files, piece.text);
    if (!piece.in_braces || part.field) continue;
    FEEDFS_ASSIGN(Column values, EvaluateRows(files, flag, piece.text, wanted));
    part.computed = std::make_unique<Column>(std::move(values));
    part.field.emplace(files, *part.computed);
  }
  return bound;
}

bool Template::Render(RowId row, bool as_path, std::string& out) {
  out.clear();
  for (const Part& part : parts_) {
    const std::optional<std::string_view> value = part.field ? part.field->Get(row, scratch_) : part.text;
    if (!value) {
      missing_ = &part - parts_.data();
      return false;
    }
    out += *value;
    if (as_path && part.is_one_name())
      std::replace(out.end() - static_cast<ptrdiff_t>(value->size()), out.end(), '/', '_');
  }
  return true;
}

Status Template::CheckSlashes(const std::vector<bool>& rows) const {
  for (const Part& part : parts_) {
    if (!part.is_one_name()) continue;
    const Column& column = *part.field->column();
    std::unordered_map<std::string, std::string_view> values;  // By the name that each becomes.
    // First those with a slash, and then any that may be what one of those becomes.
    for (const char mark : {'/', '_'}) {
      for (RowId row = 0; row < rows.size() && (mark == '/' || !values.empty()); ++row) {
        const std::string_view value = column[row];
        if (!rows[row] || !Has(value, mark)) continue;
        std::string name(value);
        std::ranges::replace(name, '/', '_');
        const auto found = mark == '/' ? values.try_emplace(name, value).first : values.find(name);
        if (found == values.end() || found->second == value) continue;
        return InvalidError(
            "--layout would call both {} and {} {}; tell them apart with an expression such as {{replace({}, "
            "'/', '-')}}",
            Quoted(found->second), Quoted(value), Quoted(name), part.text);
      }
    }
    if (values.empty()) continue;
    LogInfo("slashes in values such as {} became _; {{({})}} would make folders of them",
            Quoted(values.begin()->second), part.text);
  }
  return {};
}

bool Template::Render(RowId row, std::string& out) { return Render(row, false, out); }

bool Template::RenderPath(RowId row, std::string& out) {
  if (!Render(row, true, out)) return false;
  out.erase(std::ranges::unique(out, [](char a, char b) { return a == '/' && b == '/'; }).begin(), out.end());
  if (out.starts_with('/')) out.erase(0, 1);
  return true;
}

}  // namespace feedfs
