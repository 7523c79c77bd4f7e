// Text with columns in braces, such as {label}/{name}. A brace that is no column's name holds an SQLite
// expression. {{ and }} are braces.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "views/field.h"
#include "views/file_set.h"

namespace feedfs {

class Template {
 public:
  struct Piece {
    std::string text;
    bool in_braces = false;
  };
  // Looks at the braces alone, so it needs no data. `flag` is for messages.
  static Result<std::vector<Piece>> Parse(const std::string& flag, std::string_view text);

  // Expressions are evaluated for the `wanted` files, and are NULL for the others. `files` must outlive it.
  // If `splits`, {split} is no column but what SetSplit gives, which is nothing at first.
  static Result<Template> Bind(const FileSet& files, const std::string& flag, std::string_view text,
                               const std::vector<bool>& wanted, bool splits = false);

  bool has_split() const;
  void SetSplit(std::string_view part);

  // Both return false if a value is NULL.
  bool Render(RowId row, std::string& out);
  // A table's value stays one name, with _ for a slash, and empty parts are dropped. The rest is not checked.
  bool RenderPath(RowId row, std::string& out);

  // In the path that RenderPath gave last, the size of the folders down to that of the first {split}.
  size_t split_end() const { return split_end_; }
  // The piece that was NULL most recently.
  const std::string& missing() const { return parts_[missing_].text; }
  // Fails if RenderPath would give two values in `rows` one name, as AC/DC and AC_DC. Says so if it changes
  // any.
  Status CheckSlashes(const std::vector<bool>& rows) const;

 private:
  struct Part {
    std::string text;
    std::optional<Field> field;
    std::unique_ptr<Column> computed;
    bool is_split = false;

    bool is_one_name() const { return field && field->column() != nullptr && !computed; }
  };
  bool Render(RowId row, bool as_path, std::string& out);

  std::vector<Part> parts_;
  std::string scratch_;
  size_t missing_ = 0;
  size_t split_end_ = 0;
};

}  // namespace feedfs
