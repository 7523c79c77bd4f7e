// Gets the cells of an .xlsx out of its XML (ECMA-376, part 1, section 18).
#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>

#include "base/log.h"
#include "base/text.h"
#include "tables/packed_table.h"
#include "tables/table.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

// Some writers give every name a prefix.
bool IsCalled(const char* name, std::string_view local) {
  const std::string_view whole = name;
  return whole.substr(whole.find(':') + 1) == local;
}

std::vector<pugi::xml_node> ChildrenOf(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> children;
  for (const pugi::xml_node child : parent.children()) {
    if (IsCalled(child.name(), name)) children.push_back(child);
  }
  return children;
}

pugi::xml_node ChildOf(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node child) { return IsCalled(child.name(), name); });
}

// Of a string in one piece or in several, without the hints for its pronunciation.
std::string TextOfString(pugi::xml_node string) {
  std::string text = ChildOf(string, "t").text().get();
  for (const pugi::xml_node run : ChildrenOf(string, "r")) text += ChildOf(run, "t").text().get();
  return text;
}

// What a cell's format makes of its number.
struct NumberFormat {
  static NumberFormat Of(unsigned id, std::string_view code) {
    if (code.empty())
      return {.is_date = (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 45 && id <= 47) ||
                         (id >= 50 && id <= 58)};
    std::string bare;
    for (size_t i = 0; i < code.size(); ++i) {
      if (code[i] == '"' || code[i] == '[') {
        i = std::min(code.size(), code.find(code[i] == '[' ? ']' : '"', i + 1));
      } else if (Has("\\_*", code[i])) {
        ++i;
      } else {
        bare += code[i];
      }
    }
    return {HasAnyOf(ToLower(bare), "dmyhs"), HasOnly(code, "0") ? code.size() : 0};
  }

  bool is_date = false;
  size_t digits = 0;  // With zeros in front.
};

class Workbook {
 public:
  explicit Workbook(std::map<std::string, std::string>& members) : members_(members) {}

  Result<std::string> FirstSheet(const std::string& name) {
    FEEDFS_ASSIGN(const pugi::xml_node book, Load("xl/workbook.xml"));
    FEEDFS_ASSIGN(const pugi::xml_node links, Load("xl/_rels/workbook.xml.rels"));
    FEEDFS_ASSIGN(const pugi::xml_node strings, Load("xl/sharedStrings.xml"));
    FEEDFS_ASSIGN(const pugi::xml_node styles, Load("xl/styles.xml"));
    for (const pugi::xml_node string : ChildrenOf(strings, "si")) strings_.Add(TextOfString(string));
    for (const pugi::xml_node style : ChildrenOf(ChildOf(styles, "cellXfs"), "xf")) {
      const pugi::xml_attribute id = style.attribute("numFmtId");
      const pugi::xml_node own = ChildOf(styles, "numFmts").find_child_by_attribute("numFmtId", id.value());
      formats_.push_back(NumberFormat::Of(id.as_uint(), own.attribute("formatCode").value()));
    }
    days_to_1970_ = ChildOf(book, "workbookPr").attribute("date1904").as_bool() ? 24107 : 25569;
    const std::vector<pugi::xml_node> sheets = ChildrenOf(ChildOf(book, "sheets"), "sheet");
    for (const pugi::xml_node sheet : sheets) {
      if (Has(ToLower(sheet.attribute("state").value()), "hidden")) continue;
      const pugi::xml_attribute id =
          sheet.find_attribute([](pugi::xml_attribute each) { return IsCalled(each.name(), "id"); });
      const std::string target = links.find_child_by_attribute("Id", id.value()).attribute("Target").value();
      FEEDFS_ASSIGN(const pugi::xml_node cells,
                    Load(target.starts_with('/') ? target.substr(1) : "xl/" + target));
      FEEDFS_ASSIGN(std::string csv, AsCsv(ChildOf(cells, "sheetData")));
      if (Trim(csv).empty()) continue;
      if (sheets.size() > 1)
        LogInfo("{}: only its sheet {} is read", name, Quoted(sheet.attribute("name").value()));
      return "sep=," + csv;
    }
    return std::string();
  }

 private:
  // An empty node if there is no such member.
  Result<pugi::xml_node> Load(const std::string& path) {
    const auto member = members_.find(path);
    if (member == members_.end()) return pugi::xml_node();
    const auto [document, is_new] = documents_.try_emplace(path);
    if (is_new && !document->second.load_buffer_inplace(member->second.data(), member->second.size(),
                                                        pugi::parse_default | pugi::parse_ws_pcdata_single))
      return InvalidError("its {} is damaged; save the workbook again", path);
    return document->second.document_element();
  }

  // As the sheet shows it, but for dates, which are in ISO's form, and numbers, which have all their digits.
  Result<std::string> TextOf(pugi::xml_node cell) const {
    const std::string_view type = cell.attribute("t").as_string("n");
    const pugi::xml_text value = ChildOf(cell, "v").text();
    if (type == "inlineStr") return TextOfString(ChildOf(cell, "is"));
    if (value.empty() && type == "n" && !ChildOf(cell, "f").empty())
      return InvalidError("the formula in {} has never been worked out; open the workbook, and save it again",
                          Quoted(cell.attribute("r").value()));
    if (value.empty()) return std::string();
    if (type == "b") return std::string(value.as_bool() ? "true" : "false");
    if (type == "s" && value.as_ullong() >= strings_.size())
      return InvalidError("its strings are damaged; save the workbook again");
    if (type == "s") return std::string(strings_[value.as_ullong()]);
    if (type != "n") return std::string(value.get());
    const size_t style = cell.attribute("s").as_uint();
    const NumberFormat format = style < formats_.size() ? formats_[style] : NumberFormat();
    if (const double days = value.as_double(); format.is_date && days >= 0 && days < 3e6) {
      const time_t seconds = std::llround((days - days_to_1970_) * 86400);
      const std::string time = fmt::format("{:%Y-%m-%d %H:%M:%S}", fmt::gmtime(seconds));
      return days < 1 ? time.substr(11) : seconds % 86400 == 0 ? time.substr(0, 10) : time;
    }
    if (HasOnly(value.get(), "0123456789"))
      return fmt::format("{:0>{}}", value.get(), std::min<size_t>(format.digits, 255));
    return fmt::format("{:.15g}", value.as_double());
  }

  Result<std::string> AsCsv(pugi::xml_node sheet) const {
    std::string csv;
    for (const pugi::xml_node row : ChildrenOf(sheet, "row")) {
      size_t written = 0;
      size_t column = 0;
      for (const pugi::xml_node cell : ChildrenOf(row, "c")) {
        size_t place = 0;
        for (const char* letter = cell.attribute("r").value();
             *letter >= 'A' && *letter <= 'Z' && place <= kMaxColumns; ++letter)
          place = 26 * place + (*letter - 'A' + 1);
        column = std::max(column + 1, place);
        FEEDFS_ASSIGN(const std::string text, TextOf(cell));
        if (text.empty()) continue;
        if (column > kMaxColumns || csv.size() > kMaxPipedTableSize)
          return InvalidError("it has more than the limit of {} columns or {} of text; drop some",
                              FormatCount(kMaxColumns), FormatSize(kMaxPipedTableSize));
        csv.append(column - 1 - std::exchange(written, column - 1), ',') += QuoteCell(text);
      }
      csv += '\n';
    }
    return csv;
  }

  std::map<std::string, std::string>& members_;
  std::map<std::string, pugi::xml_document> documents_;
  StringList strings_;
  std::vector<NumberFormat> formats_;
  double days_to_1970_ = 0;
};

}  // namespace

Result<std::string> WorkbookAsCsv(std::map<std::string, std::string>& members, const std::string& name) {
  return Workbook(members).FirstSheet(name);
}

}  // namespace feedfs
