#include "views/sql/sql_uses.h"

#include <algorithm>
#include <optional>

namespace feedfs {
namespace {

using UseKind = SqlUse::Kind;

bool IsOrdering(const SqlToken& token) { return token.Is({"<", "<=", ">", ">="}); }
bool IsEquality(const SqlToken& token) { return token.Is({"=", "==", "!=", "<>", "is"}); }
bool IsArithmetic(const SqlToken& token) {
  return token.Is({"+", "-", "*", "/", "%", "&", "|", "<<", ">>", "~"});
}
bool IsConcatenation(const SqlToken& token) { return token.Is({"||", "->", "->>"}); }
bool IsLiteral(const SqlToken& token) {
  return token.kind == SqlToken::Kind::kText || token.kind == SqlToken::Kind::kNumber;
}

// Those that an operand can follow.
bool IsLeadingKeyword(const SqlToken& token) {
  return token.Is({"and",      "or",     "not",   "is",     "in",   "between", "like",
                   "glob",     "regexp", "case",  "when",   "then", "else",    "select",
                   "distinct", "all",    "where", "having", "by",   "on"});
}

class Context {
 public:
  Context(std::span<const SqlToken> tokens, size_t at) : tokens_(tokens), first_(at), last_(at) {
    if (at > 2 && At(at - 1).Is({"."})) first_ -= 2;
    use_.first = first_;
    use_.last = last_;
  }

  SqlUse Find(bool is_condition) {
    std::optional<UseKind> kind;
    while (!(kind = ByOperators()) && At(first_).enclosing != 0 && !(kind = ByEnclosure())) {
    }
    use_.kind = kind.value_or(is_condition ? UseKind::kNumber : UseKind::kText);
    return std::move(use_);
  }

 private:
  const SqlToken& At(size_t index) const { return tokens_[std::min(index, tokens_.size() - 1)]; }

  // Notes the operand at `index` if it is a literal. Returns where it ends.
  size_t NoteLiteral(size_t index) {
    if (At(index).Is({"-", "+"})) ++index;
    if (IsLiteral(At(index)) && !IsConcatenation(At(index + 1)) && !IsConcatenation(At(index - 1)))
      use_.literals.push_back(index);
    return index + 1;
  }

  // From the operator that binds most tightly down.
  std::optional<UseKind> ByOperators() {
    if (At(last_ + 1).Is({"collate"})) last_ += 2;
    const SqlToken& before = At(first_ - 1);
    const size_t operation = last_ + (At(last_ + 1).Is({"not"}) ? 2 : 1);
    const SqlToken& after = At(operation);
    if (IsConcatenation(before) || IsConcatenation(after)) return UseKind::kText;
    if (IsArithmetic(before) || IsArithmetic(after)) return UseKind::kNumber;
    const size_t other = operation + (At(operation + 1).Is({"not"}) ? 2 : 1);
    if (after.Is({"isnull", "notnull", "null"}) || (after.Is({"is"}) && At(other).Is({"null"})))
      return UseKind::kNullness;
    if (IsEquality(after) && At(other).Is({"true", "false"})) return UseKind::kNumber;
    if (before.Is({"like", "glob", "regexp"})) return UseKind::kText;
    if (IsOrdering(after) || IsEquality(after) || after.Is({"like", "glob", "regexp", "between"})) {
      if (const size_t next = NoteLiteral(other); after.Is({"between"}) && At(next).Is({"and"}))
        NoteLiteral(next + 1);
      return after.Is({"like", "glob", "regexp"}) ? UseKind::kPattern
             : IsEquality(after)                  ? UseKind::kEquality
                                                  : UseKind::kOrder;
    }
    if (after.Is({"in"})) {
      const bool is_list = At(other).Is({"("}) && !At(other + 1).Is({"select", "with"});
      for (size_t item = other; is_list && item < At(other).partner; ++item) {
        if (item == other || (At(item).Is({","}) && At(item).enclosing == other)) NoteLiteral(item + 1);
      }
      return UseKind::kEquality;
    }
    if (IsOrdering(before) || IsEquality(before)) {
      NoteLiteral(first_ - 2);
      return IsOrdering(before) ? UseKind::kOrder : UseKind::kEquality;
    }
    if (before.Is({"between"}) || (before.Is({"and"}) && At(first_ - 3).Is({"between"}))) {
      NoteLiteral(first_ - (before.Is({"and"}) ? 4 : 2));
      return UseKind::kOrder;
    }
    if (before.Is({"by"})) return At(first_ - 2).Is({"order"}) ? UseKind::kOrder : UseKind::kText;
    if (after.Is({"asc", "desc"})) return UseKind::kOrder;
    if (before.Is({"and", "or", "not", "where", "having", "on"}) || after.Is({"and", "or"}))
      return UseKind::kNumber;
    return std::nullopt;
  }

  // None if the value is passed on, and then the span has grown to what encloses it.
  std::optional<UseKind> ByEnclosure() {
    const size_t open = At(first_).enclosing;
    const size_t close = At(open).partner;
    if (close == 0) return UseKind::kText;
    const bool is_first = first_ == open + 1;
    const SqlToken& function = At(open - 1);
    const bool is_call = At(open).Is({"("}) && function.is_name() && !IsLeadingKeyword(function);
    if (At(open).Is({"case"})) {
      for (size_t item = open; is_first && item < close; ++item) {
        if (At(item).Is({"when"}) && At(item).enclosing == open) NoteLiteral(item + 1);
      }
      if (is_first) return UseKind::kEquality;
      if (At(first_ - 1).Is({"when"}))
        return At(open + 1).Is({"when"}) ? UseKind::kNumber : UseKind::kEquality;
    } else if (function.Is({"in"}) || (At(open + 1).Is({"select"}) && function.Is({"from", "join", "as"})) ||
               (At(open + 1).Is({"select", "with"}) &&
                (At(first_ - 1).Is({","}) || At(last_ + 1).Is({","})))) {
      // A subquery's column may be used under another name or by its number.
      return UseKind::kEquality;
    } else if (is_first && ((function.Is({"trim"}) && last_ + 1 == close) ||
                            (function.Is({"nullif"}) && At(last_ + 2).kind == SqlToken::Kind::kText))) {
      use_.first = open - 1;
      use_.last = close;
    } else if (is_call &&
               (!function.Is({"coalesce", "ifnull", "iif"}) || (function.Is({"iif"}) && is_first))) {
      return ByFunction(function, open);
    }
    first_ = is_call ? open - 1 : open;
    last_ = close;
    return std::nullopt;
  }

  UseKind ByFunction(const SqlToken& function, size_t open) {
    if (function.Is({"cast"}))
      return At(last_ + 2).Is({"text", "blob", "varchar", "char"}) ? UseKind::kText : UseKind::kCast;
    if (function.Is({"substr", "substring"}) && At(last_ + 2).value == "1") {
      // Its first four characters, or what is compared with an ISO date, are meant as that would have them.
      NoteLiteral(At(last_ + 4).value == "4" ? last_ + 4 : At(open).partner + 2);
      return UseKind::kStart;
    }
    if (function.Is({"min", "max"})) return UseKind::kOrder;
    if (function.Is({"nullif"})) {
      NoteLiteral(last_ + 2);
      return UseKind::kEquality;
    }
    if (function.Is({"date", "time", "datetime", "julianday", "unixepoch", "strftime"}))
      return UseKind::kDate;
    if (function.Is({"printf", "format"}))
      return Has(At(open + 1).value, "%s") ? UseKind::kText : UseKind::kCast;
    const bool is_numeric =
        function.Is({"abs", "round", "sum",  "avg",   "total", "ceil",  "ceiling", "floor",   "trunc", "sign",
                     "ln",  "log",   "log2", "log10", "exp",   "pow",   "power",   "sqrt",    "mod",   "sin",
                     "cos", "tan",   "asin", "acos",  "atan",  "atan2", "degrees", "radians", "iif"});
    return is_numeric ? UseKind::kNumber : UseKind::kText;
  }

  const std::span<const SqlToken> tokens_;
  size_t first_;  // Of what has the column's value.
  size_t last_;
  SqlUse use_;
};

}  // namespace

bool SqlUse::IsOperand(std::span<const SqlToken> tokens, size_t at) {
  const SqlToken& before = tokens[at - 1];
  if (!tokens[at].is_name() || tokens[at].partner != 0 || tokens[at + 1].Is({"(", "."})) return false;
  if (IsLeadingKeyword(tokens[at]) || tokens[at].Is({"null", "true", "false"})) return false;
  return before.kind == SqlToken::Kind::kEnd || IsLeadingKeyword(before) ||
         (before.kind == SqlToken::Kind::kSymbol && !before.Is({")"}));
}

SqlUse SqlUse::Of(std::span<const SqlToken> tokens, size_t at, bool is_condition) {
  return Context(tokens, at).Find(is_condition);
}

}  // namespace feedfs
