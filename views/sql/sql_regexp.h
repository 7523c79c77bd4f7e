// Regular expressions for SQLite, with RE2, whose time is linear in the text whatever the pattern.
#pragma once

struct sqlite3;

namespace feedfs {

// Adds `TEXT REGEXP PATTERN`, which matches anywhere, and regexp_extract(TEXT, PATTERN), which gives the
// first group, or the whole match if there is none, or NULL. Returns an SQLite result code.
int AddRegexpFunctions(sqlite3* database);

}  // namespace feedfs
