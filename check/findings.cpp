#include "check/findings.h"

#include <nlohmann/json.hpp>

#include "base/staged_file.h"
#include "base/text.h"
#include "views/store/stored_values.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

constexpr size_t kKeptOfEachKind = 200;

Result<std::string> PlaceOf(const std::string& data_dir, const Catalog& tree) {
  FEEDFS_ASSIGN(const std::string root, LocateDataDirectory(data_dir));
  FEEDFS_ASSIGN(const std::string digest, tree.Digest());
  FEEDFS_ASSIGN(const std::string_view values, tree.Attachment(kValuesAttachment));
  return fmt::format("{}/checks-v1/{}.json", root, HashTo128(digest, HashTo64(values)).ToHex());
}

}  // namespace

nlohmann::ordered_json CheckReport::ToJson(size_t most) const {
  nlohmann::ordered_json json = {
      {"files", files}, {"bytes_read", bytes_read}, {"quick", is_quick}, {"checked_at", checked_at / 1000}};
  for (size_t kind = 0; kind < counts.size(); ++kind)
    json["counts"][std::string(kProblemTexts[kind].key)] = counts[kind];
  nlohmann::ordered_json& problems = json["problems"] = nlohmann::ordered_json::array();
  decltype(counts) listed{};
  for (const Finding& finding : findings) {
    if (listed.at(static_cast<size_t>(finding.problem))++ >= most) continue;
    problems.push_back(
        {{"problem", TextOf(finding.problem).key}, {"path", finding.path}, {"detail", finding.detail}});
    if (!IsUtf8(finding.path)) problems.back()["path_hex"] = Hex(finding.path);
  }
  return json;
}

Status CheckReport::Save(const std::string& data_dir, const Catalog& tree) const {
  FEEDFS_ASSIGN(const std::string path, PlaceOf(data_dir, tree));
  FEEDFS_TRY(MakeDirectories(std::string(DirOf(path))));
  return WriteOutput(path, DumpJson(ToJson(kKeptOfEachKind)), 077);
}

std::optional<CheckReport> CheckReport::Load(const std::string& data_dir, const Catalog& tree) try {
  const Result<std::string> path = PlaceOf(data_dir, tree);
  const Result<std::string> text = path.ok() ? ReadFile(*path, 256 * kMiB) : path.status();
  if (!text.ok()) return std::nullopt;
  const auto json = nlohmann::ordered_json::parse(*text);
  CheckReport report{json.at("files"), json.at("bytes_read"), json.at("quick"),
                     1000 * json.at("checked_at").get<WallTime>()};
  for (size_t kind = 0; kind < kProblemTexts.size(); ++kind) {
    const std::string key(kProblemTexts[kind].key);
    report.counts[kind] = json.at("counts").at(key);
    for (const nlohmann::ordered_json& problem : json.at("problems")) {
      if (problem.at("problem") == key)
        report.findings.push_back({static_cast<Problem>(kind), problem.at("path"), problem.at("detail")});
    }
  }
  return report;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace feedfs
