#include "views/sql/sql_table.h"

#include <sqlite3.h>

#include <new>

namespace feedfs {
namespace {

struct VirtualTable : sqlite3_vtab {
  SqlTable* table;
};

struct Cursor : sqlite3_vtab_cursor {
  const SqlTable* table;
  RowId row;
  std::string scratch;
};

bool IsInteger(const Field& field) {
  return field.kind() == Field::Kind::kSize || field.kind() == Field::Kind::kMtime;
}

int Connect(sqlite3* database, void* self, int, const char* const*, sqlite3_vtab** made, char**) noexcept {
  auto& table = *static_cast<SqlTable*>(self);
  std::string declaration;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    declaration += i == 0 ? "CREATE TABLE files(\"" : ", \"";
    for (const char c : table.columns[i].name()) declaration.append(c == '"' ? 2 : 1, c);
    declaration += IsInteger(table.columns[i]) ? "\" NUMERIC" : "\" TEXT";
  }
  const int result = sqlite3_declare_vtab(database, (declaration + ")").c_str());
  if (result != SQLITE_OK) return result;
  *made = new (std::nothrow) VirtualTable{{}, &table};
  return *made != nullptr ? SQLITE_OK : SQLITE_NOMEM;
}

int Plan(sqlite3_vtab* self, sqlite3_index_info* plan) noexcept {
  const SqlTable& table = *static_cast<VirtualTable*>(self)->table;
  plan->estimatedRows = table.files.rows();
  plan->estimatedCost = table.files.rows();
  return SQLITE_OK;
}

int ReadCell(sqlite3_vtab_cursor* self, sqlite3_context* context, int number) noexcept {
  auto& cursor = *static_cast<Cursor*>(self);
  const Field& field = cursor.table->columns[number];
  if (IsInteger(field)) {
    sqlite3_result_int64(context, field.GetInteger(cursor.row));
  } else if (const std::optional<std::string_view> text = field.Get(cursor.row, cursor.scratch); !text) {
    sqlite3_result_null(context);
  } else {
    sqlite3_result_text64(context, text->data(), text->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  return SQLITE_OK;
}

constexpr sqlite3_module kModule = {
    .xConnect = Connect,
    .xBestIndex = Plan,
    .xDisconnect =
        [](sqlite3_vtab* self) {
          delete static_cast<VirtualTable*>(self);
          return SQLITE_OK;
        },
    .xOpen =
        [](sqlite3_vtab* self, sqlite3_vtab_cursor** made) noexcept {
          *made = new (std::nothrow) Cursor{{}, static_cast<VirtualTable*>(self)->table, 0};
          return *made != nullptr ? SQLITE_OK : SQLITE_NOMEM;
        },
    .xClose =
        [](sqlite3_vtab_cursor* self) {
          delete static_cast<Cursor*>(self);
          return SQLITE_OK;
        },
    .xFilter =
        [](sqlite3_vtab_cursor* self, int, const char*, int, sqlite3_value**) {
          static_cast<Cursor*>(self)->row = 0;
          return SQLITE_OK;
        },
    .xNext =
        [](sqlite3_vtab_cursor* self) {
          ++static_cast<Cursor*>(self)->row;
          return SQLITE_OK;
        },
    .xEof =
        [](sqlite3_vtab_cursor* self) {
          const auto& cursor = *static_cast<Cursor*>(self);
          return cursor.row >= cursor.table->files.rows() ? 1 : 0;
        },
    .xColumn = ReadCell,
    .xRowid =
        [](sqlite3_vtab_cursor* self, sqlite3_int64* id) {
          *id = static_cast<Cursor*>(self)->row;
          return SQLITE_OK;
        },
};

}  // namespace

int SqlTable::AddTo(sqlite3* database) { return sqlite3_create_module(database, "files", &kModule, this); }

}  // namespace feedfs
