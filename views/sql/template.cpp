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

void DropEmptyNames(std::string& path) {
  path.erase(std::ranges::unique(path, [](char a, char b) { return a == '/' && b == '/'; }).begin(),
             path.end());
  if (path.starts_with('/')) path.erase(0, 1);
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
                                const std::vector<bool>& wanted, bool splits) {
  FEEDFS_ASSIGN(const std::vector<Piece> pieces, Parse(flag, text));
  Template bound;
  for (const Piece& piece : pieces) {
    Part& part = bound.parts_.emplace_back(Part{piece.text});
    const bool is_split = piece.in_braces && FoldCase(Trim(piece.text)) == "split";
    if (is_split && splits) {
      part = {.is_split = true};
      continue;
    }
    if (piece.in_braces) part.field = Field::Find(files, piece.text);
    if (!piece.in_braces || part.field) continue;
    if (is_split && flag == "--layout")
      return InvalidError(
          "--layout has {split}, and there is no part to put there; give --split too, as in --split "
          "train=80,val=20");
    FEEDFS_ASSIGN(Column values, EvaluateRows(files, flag, piece.text, wanted));
    part.computed = std::make_unique<Column>(std::move(values));
    part.field.emplace(files, *part.computed);
  }
  return bound;
}

bool Template::has_split() const { return std::ranges::any_of(parts_, &Part::is_split); }

void Template::SetSplit(std::string_view part) {
  for (Part& each : parts_) {
    if (each.is_split) each.text = part;
  }
}

bool Template::Render(RowId row, bool as_path, std::string& out) {
  out.clear();
  split_end_ = std::string::npos;
  for (const Part& part : parts_) {
    if (part.is_split) split_end_ = std::min(split_end_, out.size());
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
  if (split_end_ != std::string::npos) {
    const size_t slash = out.find('/', split_end_);
    std::string folders(slash == std::string::npos ? FolderOf(out) : out.substr(0, slash + 1));
    DropEmptyNames(folders);
    split_end_ = folders.size();
  }
  DropEmptyNames(out);
  return true;
}

}  // namespace feedfs
