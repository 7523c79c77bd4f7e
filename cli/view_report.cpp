// feedfs view list and show.
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/shown_view.h"
#include "dataset/origin_text.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kLongestLabel = 32;

struct ReportedView {
  std::string name;
  std::shared_ptr<Catalog> catalog;
  ViewDescription description;
};

Result<ReportedView> Open(const ViewStore& store, const std::string& name) {
  FEEDFS_ASSIGN(std::shared_ptr<Catalog> catalog, store.Open(name));
  FEEDFS_ASSIGN(ViewDescription description, ViewDescription::Of(*catalog));
  return ReportedView{name, std::move(catalog), std::move(description)};
}

void ShowField(std::string_view label, const std::string& text) {
  fmt::print("  {:<10}{}\n", label, Printable(text));
}

size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0) != 0x80; });
}

Json Summarise(const ReportedView& view) {
  Json sources = Json::array();
  for (const Recipe::Source& source : view.description.recipe.sources) sources.push_back(source.uri);
  return {{"name", view.name},
          {"files", view.catalog->root().files},
          {"bytes", view.catalog->root().size},
          {"sources", sources},
          {"created_at", view.description.created_at / 1000},
          {"listed_at", view.catalog->info().listed_at / 1000}};
}

void PrintChart(std::string_view title, const LabelCounts& counts, uint64_t total) {
  constexpr size_t kMostBars = 40;
  constexpr size_t kLongestBar = 40;
  const std::span<const LabelCounts::value_type> shown =
      std::span(counts).first(std::min(counts.size(), kMostBars));
  std::vector<std::string> names;
  size_t width = 0;
  uint64_t most = 1;
  for (const auto& [label, files] : shown) {
    names.push_back(label.empty() ? "(none)" : Printable(label));
    width = std::max(width, std::min(kLongestLabel, Width(names.back())));
    most = std::max(most, files);
  }
  for (size_t i = 0; i < shown.size(); ++i) {
    const auto files = static_cast<double>(shown[i].second);
    std::string bar;
    do {
      bar += "\u2588";
    } while (static_cast<double>(Width(bar)) + 0.5 < kLongestBar * files / static_cast<double>(most));
    ShowField(i == 0 ? title : "",
              fmt::format("{}{:{}}  {:>{}}  {:5.1f}%  {}", names[i], "", Excess(width, Width(names[i])),
                          FormatCount(shown[i].second), FormatCount(most).size(),
                          100 * files / static_cast<double>(total), bar));
  }
  if (counts.size() > shown.size())
    ShowField("", fmt::format("and {} more, which --json gives", FormatCount(counts.size() - shown.size())));
}

void PrintLabelsByPart(const ShownView& view) {
  constexpr size_t kMostRows = 40;
  constexpr size_t kMostParts = 12;
  if (view.counts.parts.size() < 2 || view.counts.parts.size() > kMostParts || view.counts.by_label.empty())
    return;
  std::vector<std::vector<std::string>> rows = {{""}};
  for (const auto& [part, files] : view.counts.parts) rows[0].push_back(Printable(part));
  for (const auto& [label, files] :
       std::span(view.description.labels).first(std::min(view.description.labels.size(), kMostRows))) {
    rows.push_back({label.empty() ? "(none)" : Printable(label)});
    const auto& in_parts = view.counts.by_label.at(label);
    for (const auto& [part, all] : view.counts.parts)
      rows.back().push_back(FormatCount(in_parts.contains(part) ? in_parts.at(part) : 0));
  }
  std::vector<size_t> widths(rows[0].size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(kLongestLabel, Width(row[i])));
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line = row[0] + std::string(Excess(widths[0], Width(row[0])), ' ');
    for (size_t i = 1; i < row.size(); ++i)
      line += std::string(2 + Excess(widths[i], Width(row[i])), ' ') + row[i];
    ShowField(&row == rows.data() ? "by part" : "", line);
  }
}

Json DescribeInJson(const ShownView& view) {
  Json report = Summarise({view.name, view.dataset->loaded().catalog, view.description});
  report["recipe"] = fmt::format("{}", fmt::join(view.description.recipe.Spell(), " "));
  report["columns"] = view.columns;
  for (const Origin& origin : view.catalog().info().origins)
    report["origins"].push_back({{"source", origin.address.name}, {"settings", origin.address.settings}});
  report["parts"] = Json::object();
  for (const auto& [part, files] : view.counts.parts) report["parts"][part] = files;
  report["labels"] = Json::array();
  for (const auto& [label, files] : view.description.labels)
    report["labels"].push_back({{"label", label.empty() ? Json() : Json(label)}, {"files", files}});
  report["labels_by_part"] = Json::object();
  for (const auto& [part, all] : view.counts.parts) {
    nlohmann::json counts = nlohmann::json::object();
    for (const auto& [label, in_parts] : view.counts.by_label)
      counts[label] = in_parts.contains(part) ? in_parts.at(part) : 0;
    report["labels_by_part"][part] = counts;
  }
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    report["left_out"][std::string(kLeftOutTexts[reason].key)] = view.catalog().info().left_out[reason];
  }
  return report;
}

}  // namespace

Status RunViewList(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_ASSIGN(const std::vector<std::string> names, store.Names());
  size_t width = 4;
  for (const std::string& name : names) width = std::max(width, Width(name));
  const auto print = [&](const std::string& name, const auto&... rest) {
    fmt::print("{}{:{}}  {:>11}  {:>10}  {:<14}  {}\n", name, "", width - Width(name), rest...);
  };
  if (!arguments.json && names.empty())
    LogInfo("there are no views in " + store.directory() + "; 'feedfs view create' makes one");
  if (!arguments.json && !names.empty()) print("NAME", "FILES", "SIZE", "LISTED", "SOURCE");
  Json reports = Json::array();
  for (const std::string& name : names) {
    const Result<ReportedView> view = Open(store, name);
    if (arguments.json) {
      reports.push_back(view.ok() ? Summarise(*view)
                                  : Json{{"name", name}, {"problem", view.status().message()}});
    } else if (view.ok()) {
      print(name, FormatCount(view->catalog->root().files), FormatSize(view->catalog->root().size),
            FormatAge(view->catalog->info().listed_at), Printable(NameOf(view->description.recipe)));
    } else {
      print(name, "?", "?", "?", Printable(view.status().message()));
    }
  }
  if (arguments.json) PrintJson(reports);
  return {};
}

Status RunViewShow(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ShownView view, ShownView::Load(arguments.dataset));
  FEEDFS_ASSIGN(const std::string digest, view.catalog().Digest());
  if (arguments.json) {
    Json report = DescribeInJson(view);
    report["digest"] = digest;
    PrintJson(report);
    return {};
  }
  const Entry& root = view.catalog().root();
  const CatalogInfo& info = view.catalog().info();
  fmt::print("{}\n", Printable(view.name));
  const std::vector<std::string> words = view.description.recipe.Spell();
  for (const std::string& word : words) ShowField(&word == &words.front() ? "recipe" : "", word);
  for (const Origin& origin : info.origins)
    ShowField(&origin == &info.origins.front() ? "reads" : "", DescribeOrigin(origin));
  ShowField("data", fmt::format("{}, {}, listed {}", FormatCount(root.files, "file"), FormatSize(root.size),
                                FormatAge(info.listed_at)));
  ShowField("snapshot", digest);
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    if (info.left_out[reason] == 0) continue;
    ShowField("left out", fmt::format("{} ({})", FormatCount(info.left_out[reason], "object"),
                                      kLeftOutTexts[reason].explanation));
  }
  if (!view.columns.empty()) ShowField("columns", fmt::format("{}", fmt::join(view.columns, ", ")));
  PrintChart("parts", {view.counts.parts.begin(), view.counts.parts.end()}, root.files);
  PrintChart("labels", view.description.labels, root.files);
  PrintLabelsByPart(view);
  return {};
}

}  // namespace feedfs
