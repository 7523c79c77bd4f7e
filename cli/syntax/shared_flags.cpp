// The flags that several commands take.

#include "base/encoding.h"
#include "cli/syntax/command_line.h"

namespace feedfs {
namespace {

// Each use of the flag adds one value.
CLI::Option* AddRepeatable(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                           const std::string& help) {
  return command.add_option(name, values, help)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

}  // namespace

void CommandLine::AddPlaces(CLI::App& command, std::vector<std::string>* cache_dirs, std::string* data_dir) {
  const auto hide = [&](const char* name) { return command.add_option(name, unused_)->group(""); };
  (cache_dirs == nullptr
       ? hide("--cache-dir")
       : AddRepeatable(command, "--cache-dir", *cache_dirs,
                       "The cache [$FEEDFS_CACHE_DIR, else ~/.cache/feedfs]. Repeatable, for several disks"))
      ->type_name("DIR");
  (data_dir == nullptr
       ? hide("--data-dir")
       : command.add_option("--data-dir", *data_dir,
                            "Where views and scores are kept [$FEEDFS_DATA_DIR, else ~/.local/share/feedfs]"))
      ->type_name("DIR");
}

void CommandLine::IgnoreSourceFlags(CLI::App& command) {
  for (const char* name : {"--endpoint-url", "--region", "--profile", "--ca-bundle,--cacert", "--retry-for",
                           "--cache-size", "-H,--header", "--header-host", "-x,--proxy", "--host-connections",
                           "--shared-cache", "--shared-cache-endpoint-url", "--shared-cache-profile"}) {
    command.add_option(name, unused_)->group("");
  }
  for (const char* name : {"--no-sign-request", "--requester-pays", "--managed-identity"})
    command.add_flag(name)->group("");
}

void CommandLine::AddRecipe(CLI::App& command, DatasetConfig& snapshot) {
  Recipe& recipe = snapshot.recipe;
  command
      .add_option("SOURCE", snapshot.sources,
                  "s3://, gs://, az://, hf:// or https://, with {0..9} patterns; @FILE of URLs; a path; or "
                  "view://NAME. "
                  "Several merge; FOLDER=SOURCE puts one under a folder")
      ->required()
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  const std::string group = "Recipe, in the order applied";
  const auto add_text = [&](const char* name, std::string& value, const char* type, const char* help) {
    AddParsed(command, name, value, NonEmpty, help)->type_name(type)->group(group);
  };
  const auto add_each = [&](const char* name, const char* type, const char* help,
                            const std::function<void(const std::string&)>& take) {
    const auto checked = [name, take](const std::string& text) {
      if (const auto value = NonEmpty(text); !value.ok())
        throw CLI::ValidationError(name, value.status().message());
      take(text);
    };
    command.add_option_function<std::string>(name, checked, help)
        ->trigger_on_parse()
        ->type_name(type)
        ->group(group);
  };
  // As a flag, it takes a value only after an equals sign, and so never a SOURCE.
  command.add_flag("--expand{folders}")
      ->description("Show the members of tar and zip files: a/b.tar as a/b/, or with --expand=merge in a/")
      ->each([&recipe](const std::string& how) {
        if (how != "folders" && how != "merge") throw CLI::ValidationError("it takes =folders or =merge");
        recipe.expand = how == "merge" ? Recipe::Expand::kMerge : Recipe::Expand::kFolders;
      })
      ->group(group);
  command
      .add_flag("--rows", recipe.rows,
                "Show each picture, sound or other binary cell of Parquet and Arrow files as a file, with "
                "its row's columns")
      ->group(group);
  command
      .add_flag("--skip-damaged", recipe.skip_damaged,
                "Leave out archives, members and Parquet files that cannot be read, and count them")
      ->group(group);
  command.add_flag("--keep-junk", recipe.keep_junk, "Show .DS_Store, ._*, __MACOSX and the like")
      ->group(group);
  AddEncoding(command, recipe.encoding).group(group);
  add_each("--labels", "TABLE",
           "Join CSV, TSV, JSON, JSON Lines, Parquet or COCO: a file, a URL or -. Repeatable",
           [&recipe](const std::string& table) { recipe.tables.push_back({table}); });
  add_each("--on", "COLUMN", "The column of the table before it that names the files [found]",
           [&snapshot](const std::string& on) {
             (snapshot.recipe.tables.empty() ? snapshot.default_on : snapshot.recipe.tables.back().on) = on;
           });
  add_text("--label-from", recipe.label_from, "COLUMN",
           "Take label from this column or SQL [label, else the top folder]");
  add_each("--keep", "GLOB",
           "Files that describe the dataset: never left out, and shown in every part. Repeatable",
           [&recipe](const std::string& glob) { recipe.keep.push_back(glob); });
  add_each("--where", "SQL",
           "Keep the files for which this SQLite expression holds. Columns: path dir name stem ext size "
           "mtime label, and the tables'",
           [&recipe](const std::string& condition) { recipe.where.push_back(condition); });
  add_text("--group", recipe.group, "TEMPLATE",
           "Files with one value are one sample [those of one name, with their masks and labels]");
  add_each("--exclude", "VIEW", "Leave out this view's files. Repeatable, or a pattern such as 'round-*'",
           [&recipe](const std::string& view) { recipe.exclude.push_back(view); });
  add_text("--embeddings", recipe.embeddings, "FILE",
           "For --dedup and kcenter: a .npy file with a row for each line of 'feedfs ls'");
  add_text("--dedup", recipe.dedup, "COSINE",
           "Remove samples that are this similar to another, such as 0.98");
  add_text("--sample", recipe.sample, "N|P%|SIZE",
           "Keep that many samples, or as many as fit a size such as 20G");
  add_text("--select", recipe.select, "METHOD",
           "How to choose them: random, kcenter, top or coverage [random]");
  add_text("--score", recipe.score, "COLUMN",
           "For top and coverage: a column, a reported score or SQL. Higher is harder");
  add_text("--drop-hardest", recipe.drop_hardest, "P%", "For coverage: the share to pass over [10%]");
  add_text("--balance", recipe.balance, "labels|none",
           "Whether each label keeps its proportion [labels; for top, none]");
  AddParsed(command, "--seed", recipe.seed, ParseSeed, "For --sample and --split [0]")
      ->type_name("N")
      ->group(group);
  add_text("--layout", recipe.layout, "TEMPLATE", "Rename, as in '{label}/{name}' [{path}]");
  add_text("--split", recipe.split, "PARTS",
           "Put each sample under a top folder, or at the layout's {split}, as in train=80,val=20");
  AddUnevenClasses(command, recipe).group(group);
  command.add_flag("--metadata{*}")
      ->description("Add a metadata.jsonl to each part, with the columns, or with those of --metadata=A,B")
      ->each([&recipe](const std::string& columns) { recipe.metadata = columns; })
      ->group(group);
}

CLI::Option& CommandLine::AddEncoding(CLI::App& command, std::string& encoding) {
  const auto parse = [](std::string_view text) -> Result<std::string> {
    FEEDFS_ASSIGN(std::string name, NonEmpty(text));
    FEEDFS_TRY(CheckEncoding(name));
    return name;
  };
  return *AddParsed(command, "--encoding", encoding, parse,
                    "Of tables, lists and zips' names that are not Unicode, such as cp1252")
              ->type_name("NAME");
}

CLI::Option& CommandLine::AddUnevenClasses(CLI::App& command, Recipe& recipe) {
  const auto parse = [](std::string_view text) -> Result<Recipe::UnevenClasses> {
    if (text == "drop") return Recipe::UnevenClasses::kDrop;
    if (text == "keep") return Recipe::UnevenClasses::kKeep;
    return InvalidError("it takes drop or keep");
  };
  return *AddParsed(
              command, "--uneven-classes", recipe.uneven_classes, parse,
              fmt::format("If some part lacks a class: drop that from every part, or keep it as it is [{}]",
                          recipe.uneven_classes == Recipe::UnevenClasses::kKeep ? "keep" : "fail"))
              ->type_name("drop|keep");
}

void CommandLine::AddSourceFlags(CLI::App& command, DatasetConfig& snapshot) {
  SourceOptions& options = snapshot.source_options;
  AddPlaces(command, &snapshot.cache_dirs, &snapshot.data_dir);
  AddParsed(command, "--max-age", snapshot.max_age, ParseDuration,
            "Reuse a listing younger than this, such as 12h")
      ->type_name("TIME");
  command.add_flag("--offline", options.offline,
                   "Use the stored listing and the cache, and never the source");
  AddParsed(command, "--retry-for", options.retry_for, ParseDuration, "How long to wait out a fault [10m]")
      ->type_name("TIME");
  AddParsed(command, "--cache-size", snapshot.cache_size, ParseCacheSize,
            "Such as 50G [half of the disk's free space]")
      ->type_name("SIZE");
  command
      .add_option("--max-requests", snapshot.max_requests,
                  "The most downloads at once; it adapts below this [one for each 512K of --memory]")
      ->type_name("N")
      ->check(CLI::Range(1, 1 << 20).description(""));
  AddParsed(command, "--hedge-after", snapshot.hedge_after, ParseDuration,
            "Send a second request beside one that stalls this long; 0 for never [1s]")
      ->type_name("TIME")
      ->envname("FEEDFS_HEDGE_AFTER");
  AddParsed(command, "--memory", snapshot.memory, ParseSizeFrom<256 * kMiB>,
            "The budget for memory [a sixteenth of all; at least 2G or a quarter]")
      ->type_name("SIZE");
  AddParsed(command, "--buffer-size", snapshot.buffer_size, ParseSizeFrom<16 * kMiB>,
            "Memory for downloads and read-ahead [a quarter of --memory]")
      ->type_name("SIZE");
  AddStoreFlags(command, options);
  AddRepeatable(command, "--header-host", snapshot.header_hosts,
                "A host that gets --header [the source's]. Repeatable")
      ->type_name("HOST")
      ->group("Network");
  const auto add_shared = [&](const char* name, std::string& value, const char* type, const char* help) {
    return AddParsed(command, name, value, NonEmpty, help)->type_name(type)->group("Many machines");
  };
  SharedCacheConfig& shared = snapshot.shared_cache;
  CLI::Option* url = add_shared("--shared-cache", shared.url, "URL",
                                "A second cache that machines share: s3://bucket/prefix");
  add_shared("--shared-cache-endpoint-url", shared.endpoint_url, "URL", "Its store [$AWS_ENDPOINT_URL]")
      ->needs(url);
  add_shared("--shared-cache-profile", shared.profile, "NAME",
             "Its profile in ~/.aws [the usual credentials]")
      ->needs(url);
  command.preparse_callback([this, &snapshot](size_t) { snapshot_ = &snapshot; });
}

void CommandLine::AddStoreFlags(CLI::App& command, SourceOptions& options) {
  const char* group = "Buckets";
  const auto add_text = [&](const char* name, std::string& value, const char* type, const char* help) {
    command.add_option(name, value, help)->type_name(type)->group(group);
  };
  const auto add_switch = [&](const char* name, bool& value, const char* help) {
    command.add_flag(name, value, help)->group(group);
  };
  add_text("--endpoint-url", options.endpoint_url, "URL",
           "A store other than the usual one [for S3, $AWS_ENDPOINT_URL]");
  add_switch("--no-sign-request", options.no_sign_request, "Send no credentials, for a public bucket");
  add_text("--region", options.region, "NAME",
           "S3: where to look first; a bucket elsewhere is found [$AWS_REGION]");
  add_text("--profile", options.profile, "NAME", "S3: a profile in ~/.aws [$AWS_PROFILE]");
  add_switch("--requester-pays", options.requester_pays, "S3 and GCS: agree to be billed for the reads");
  add_switch("--managed-identity", options.managed_identity, "Azure: sign in as this machine or pod");
  group = "Network";
  AddRepeatable(command, "-H,--header", options.headers,
                "For http(s) sources: 'Name: value', or @FILE with one a line. Repeatable")
      ->type_name("HEADER")
      ->group(group);
  add_text("-x,--proxy", options.proxy, "URL", "As for curl [$https_proxy, $http_proxy, $no_proxy]");
  add_text("--ca-bundle,--cacert", options.ca_bundle, "FILE",
           "Certificate authorities to trust [$AWS_CA_BUNDLE, $CURL_CA_BUNDLE]");
  command
      .add_option("--host-connections", options.host_connections,
                  "The most at once to a web server that is no object store [8]")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""))
      ->group(group);
}

}  // namespace feedfs
