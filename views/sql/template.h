// Text with columns in braces, such as {label}/{name}. A brace that is no column's name holds an SQLite
// expression. {{ and }} are braces.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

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
  static Result<Template> Bind(const FileSet& files, const std::string& flag, std::string_view text,
                               const std::vector<bool>& wanted);

  // Both return false if a value is NULL.
  bool Render(RowId row, std::string& out);
  // A table's value stays one name, with _ for a slash, and empty parts are dropped. The rest is not checked.
  bool RenderPath(RowId row, std::string& out);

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

    bool is_one_name() const { return field && field->column() != nullptr && !computed; }
  };
  bool Render(RowId row, bool as_path, std::string& out);

  std::vector<Part> parts_;
  std::string scratch_;
  size_t missing_ = 0;
};

}  // namespace feedfs
