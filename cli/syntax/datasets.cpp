// The commands that work on a dataset without mounting it.
#include <set>

#include "cli/syntax/command_line.h"

namespace feedfs {

void CommandLine::AddList() {
  CLI::App& command = AddCommand(
      app_, "ls", "Print a dataset's paths in byte order, without mounting it",
      [this] { return RunList(list_); },
      R"(  feedfs ls s3://bucket/imagenet | wc -l
  feedfs ls s3://bucket/imagenet --max-age 1d --json
  feedfs ls s3://bucket/imagenet --left-out
  feedfs ls s3://bucket/imagenet/train --where 'size > 1000000')");
  AddSourceFlags(command, list_.dataset);
  AddRecipe(command, list_.dataset);
  CLI::Option* json = command.add_flag(
      "--json", list_.json,
      "A JSON object a line, with size, mtime, version, label, part and the tables' columns");
  command.add_flag("-0,--null", list_.null, "End each path with a NUL byte, for xargs -0")->excludes(json);
  command.add_flag("--left-out", list_.left_out, "Print what a mount would leave out instead");
}

void CommandLine::AddView() {
  CLI::App& view = *app_.add_subcommand(
      "view", "Filter, label, sample, split or re-arrange a dataset, without copying it");
  view.require_subcommand(1);
  view.footer(
      "Examples:\n  feedfs view create small s3://bucket/imagenet/train --sample 10%\n  feedfs view show "
      "small\n  feedfs mount view://small ~/small");
  const auto add = [&](const char* name, const char* help, Status (*run)(const ViewArguments&),
                       const char* examples) -> CLI::App& {
    return AddCommand(
        view, name, help, [this, run] { return run(view_); }, examples);
  };
  const auto add_name = [&](CLI::App& command) {
    command.add_option("NAME", view_.name, "The view's name")->required()->type_name("");
  };
  CLI::App& create =
      add("create", "Make a view, and freeze its files", RunViewCreate,
          R"-(  feedfs view create shoes s3://bucket/fashion --where "label IN ('sandal', 'boot')"
  feedfs view create breeds s3://bucket/dogs --labels labels.csv --layout '{breed}/{name}' --split train=80,val=20
  feedfs view create dogs s3://bucket/coco/train2017 --labels instances_train2017.json --where "label = 'dog'")-");
  add_name(create);
  AddRecipe(create, view_.dataset);
  CLI::App& list = add("list", "Name the stored views", RunViewList, "  feedfs view list");
  list.alias("ls");
  CLI::App& show = add(
      "show", "Print the recipe, totals and labels of a view or of any source",
      [](const ViewArguments& given) { return given.html.empty() ? RunViewShow(given) : RunViewHtml(given); },
      "  feedfs view show dogs\n  feedfs view show dogs --html dogs.html\n  feedfs view show "
      "s3://bucket/imagenet");
  AddRecipe(show, view_.dataset);
  show.get_option("SOURCE")->description("A view's name, or any source, as for 'feedfs ls'");
  CLI::App& log = add("log", "List a view's versions; view://NAME@N is version N", RunViewLog,
                      "  feedfs view log dogs\n  feedfs mount view://dogs@1 ~/last-week");
  CLI::App& diff = add("diff", "Name the files that differ between two views or sources", RunViewDiff,
                       "  feedfs view diff dogs@1 dogs\n  feedfs view diff s3://bucket/dogs ~/dogs --json");
  diff.add_option("A", view_.name, "A view's name, or any source")->required()->type_name("");
  diff.add_option("B", view_.other, "Likewise")->required()->type_name("");
  CLI::App& prune = add("prune", "Remove a view's earlier versions", RunViewPrune,
                        "  feedfs view prune dogs\n  feedfs view prune dogs --last 3");
  prune.add_option("--last", view_.last, "How many versions stay, the current one among them [1]")
      ->type_name("N")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  CLI::App& refresh = add("refresh", "Run a view's recipe again, and report what changed", RunViewRefresh,
                          "  feedfs view refresh dogs");
  AddEncoding(refresh, view_.dataset.recipe.encoding);
  AddUnevenClasses(refresh, view_.dataset.recipe);
  refresh.add_option("--group", view_.dataset.recipe.group, "In place of the recipe's")
      ->type_name("TEMPLATE");
  CLI::App& remove =
      add("rm", "Remove a view with all its versions, or one version; its source is not touched",
          RunViewRemove, "  feedfs view rm dogs\n  feedfs view rm dogs@1");
  CLI::App& save = add("export", "Write a view as one file, with no secrets", RunViewExport,
                       "  feedfs view export dogs dogs.feedfs\n  feedfs view export dogs "
                       "s3://bucket/views/dogs.feedfs     which can be mounted as it is");
  CLI::App& load =
      add("import", "Add a view from an exported file", RunViewImport, "  feedfs view import dogs.feedfs");
  for (CLI::App* command : {&log, &prune, &refresh, &remove, &save}) add_name(*command);
  for (CLI::App* command : {&save, &load})
    command->add_option("FILE", view_.file, "A path, a URL or -")->required()->type_name("");
  load.add_option("NAME", view_.name, "Its name here [the exporter's]")->type_name("");
  for (CLI::App* command : {&create, &load})
    command->add_flag("--force", view_.force,
                      "Replace a view of that name, which is kept as an earlier version");
  save.add_flag("--force", view_.force, "Replace a file that is no export");
  show.add_flag("--force", view_.force, "With --html, replace a file that is no such page");
  for (CLI::App* command : {&list, &show, &log, &diff}) command->add_flag("--json", view_.json, "Print JSON");
  AddParsed(show, "--html", view_.html, NonEmpty,
            "Write a web page instead, with the source's counts and thumbnails")
      ->type_name("FILE")
      ->excludes("--json");
  for (CLI::App* command : {&create, &refresh, &show, &diff, &save, &load})
    AddSourceFlags(*command, view_.dataset);
  for (CLI::App* command : {&save, &load}) {
    for (CLI::Option* option : command->get_options()) {
      const bool of_no_use =
          option->get_group() == "Many machines" ||
          (option->get_group() == "Options" && !option->get_positional() &&
           !std::set<std::string>{"--help", "--force", "--data-dir", "--retry-for"}.contains(
               option->get_name()));
      if (of_no_use) option->group("");
    }
  }
  show.get_option("--retry-for")->description("How long to wait out a fault [10s]");
  show.preparse_callback([this](size_t) {
    snapshot_ = &view_.dataset;
    snapshot_->source_options.retry_for = 10s;
  });
  for (CLI::App* command : {&list, &log, &prune, &remove}) {
    AddPlaces(*command, nullptr, &view_.dataset.data_dir);
    IgnoreSourceFlags(*command);
  }
}

void CommandLine::AddCheck() {
  CLI::App& command = AddCommand(
      app_, "check", "Find what would spoil a run: changed, damaged, identical and unlabelled files",
      [this] { return RunCheck(check_); },
      R"(  feedfs check view://dogs -o problems.csv
  feedfs view create clean view://dogs --labels problems.csv --where 'problem IS NULL')");
  AddParsed(command, "-o,--output", check_.output, NonEmpty,
            "Write a table for --labels, with each file's problem; - for standard output")
      ->type_name("FILE");
  command.add_flag("--force", check_.force, "With -o, replace a file that is no such table");
  command.add_flag("--quick", check_.quick,
                   "Read only the annotations, and so find no damaged or identical file");
  command.add_flag("--json", check_.json, "Print JSON");
  AddSourceFlags(command, check_.dataset);
  // A class that a part lacks is a finding.
  check_.dataset.recipe.uneven_classes = Recipe::UnevenClasses::kKeep;
  AddRecipe(command, check_.dataset);
}

void CommandLine::AddEmbed() {
  CLI::App& command = AddCommand(
      app_, "embed", "Run an image model over a dataset, for --dedup and --select kcenter",
      [this] { return RunEmbed(embed_); },
      R"(  python -m feedfs export-model resnet18.a1_in1k -o resnet18.pt
  feedfs embed s3://bucket/imagenet/train --model resnet18.pt -o train.npy)");
  AddParsed(command, "--model", embed_.model, NonEmpty, "A TorchScript model")->type_name("FILE")->required();
  AddParsed(command, "-o,--output", embed_.output, NonEmpty,
            "A .npy file, with a row for each line of 'feedfs ls'. A run that was cut short goes on")
      ->type_name("FILE")
      ->required();
  AddParsed(command, "--device", embed_.device, NonEmpty, "cpu, cuda or cuda:N [cuda, if there is one]")
      ->type_name("NAME");
  command.add_option("--batch-size", embed_.batch_size, "Images at once [64]")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  const char* group = "Preprocessing, by default as the model was exported, or else ImageNet's";
  Preprocessing::Flags& flags = embed_.preprocessing;
  command.add_option("--image-size", flags.side, "The side of the model's input [224]")
      ->type_name("N")
      ->check(CLI::Range(1, Preprocessing::kLargestSide).description(""))
      ->group(group);
  command.add_option("--crop", flags.crop, "How much of the shorter side is kept [0.875]")
      ->type_name("SHARE")
      ->check(CLI::Range(0.1, 1.0).description(""))
      ->group(group);
  AddParsed(command, "--mean", flags.mean, ParseChannels,
            "Of pixels from 0 to 1; one number for grey [0.485,0.456,0.406]")
      ->type_name("R,G,B")
      ->group(group);
  AddParsed(command, "--std", flags.deviation, ParseChannels, "Likewise [0.229,0.224,0.225]")
      ->type_name("R,G,B")
      ->group(group);
  AddSourceFlags(command, embed_.dataset);
  // Nothing here numbers the classes.
  embed_.dataset.recipe.uneven_classes = Recipe::UnevenClasses::kKeep;
  AddRecipe(command, embed_.dataset);
}

void CommandLine::AddTrain() {
  CLI::App& command = AddCommand(
      app_, "train", "Train a classifier, to see how fast a folder feeds it and how long it stalls",
      [this] { return RunTrain(train_); },
      "  feedfs train ~/data/train --steps 500\n  feedfs train ~/fashion --model cnn --image-size 28 "
      "--epochs 2");
  TrainingOptions& options = train_.options;
  command.add_option("FOLDER", train_.folder, "A folder of class folders, in a mount or not")
      ->required()
      ->type_name("");
  command.add_option("--model", options.model, "resnet18 or cnn, a small one [resnet18]")
      ->type_name("NAME")
      ->check(CLI::IsMember({"resnet18", "cnn"}).description(""));
  AddParsed(command, "--device", options.device, NonEmpty, "cpu, cuda or cuda:N [cuda, if there is one]")
      ->type_name("NAME");
  const auto add = [&](const char* name, auto& value, auto least, auto most, const char* help) {
    command.add_option(name, value, help)->type_name("N")->check(CLI::Range(least, most).description(""));
  };
  add("--epochs", train_.epochs, 1, INT32_MAX, "Passes over the images [1]");
  add("--steps", options.most_steps, 1, INT32_MAX, "End each epoch after this many batches");
  add("--batch-size", options.batch_size, 1, 4096, "Images a step [64]");
  add("--workers", options.workers, 1, 1024, "Threads that read and decode [4]");
  add("--image-size", options.image_size, 8, Preprocessing::kLargestSide,
      "The side that images are cut to [224]");
  add("--seed", options.seed, 0U, UINT32_MAX, "Of the weights and the order [0]");
  add("--lr", options.learning_rate, 1e-9, 10.0, "The learning rate of SGD [0.02]");
  command.add_flag("--json", train_.json, "Print a line of JSON an epoch, with each step's loss");
}

void CommandLine::AddScores() {
  CLI::App& scores =
      *app_.add_subcommand("scores", "Look into or remove the scores that training has reported");
  scores.require_subcommand(1);
  scores.footer(
      "Examples:\n  feedfs scores list\n  feedfs scores show loss s3://bucket/imagenet/train > loss.csv");
  CLI::App& list = AddCommand(
      scores, "list", "Name the stored scores", [this] { return RunScoresList(scores_); },
      "  feedfs scores list");
  list.alias("ls");
  list.add_flag("--json", scores_.json, "Print JSON");
  CLI::App& show = AddCommand(
      scores, "show", "Print a dataset's scores as CSV, which --labels can read",
      [this] { return RunScoresShow(scores_); },
      "  feedfs scores show loss s3://bucket/imagenet/train > loss.csv");
  CLI::App& remove = AddCommand(
      scores, "rm", "Remove the scores of this name, for every dataset",
      [this] { return RunScoresRemove(scores_); }, "  feedfs scores rm loss");
  for (CLI::App* command : {&show, &remove})
    command->add_option("SCORE", scores_.name, "Their name")->required()->type_name("");
  AddSourceFlags(show, scores_.dataset);
  scores_.dataset.recipe.uneven_classes = Recipe::UnevenClasses::kKeep;
  AddRecipe(show, scores_.dataset);
  for (CLI::App* command : {&list, &remove}) {
    AddPlaces(*command, nullptr, &scores_.dataset.data_dir);
    IgnoreSourceFlags(*command);
  }
}

}  // namespace feedfs
