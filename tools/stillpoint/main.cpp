// The command line. Each subcommand is a struct of options and a function in a file of its own,
// so that only this file pays for compiling CLI11.
#include <CLI/CLI.hpp>

#include <cstdio>
#include <memory>

#include "compare.hpp"
#include "export.hpp"
#include "launch/process.hpp"
#include "launch/text.hpp"
#include "report.hpp"
#include "run.hpp"
#include "show.hpp"
#include "why.hpp"

namespace stillpoint::command {
namespace {

// As for env and timeout: a status that programs seldom use themselves.
constexpr int kOwnFailure = 125;

constexpr std::size_t kDefaultSampleBytes = std::size_t{512} << 10;
constexpr const char* kDefaultSnapshot = "stillpoint.snapshot";

// Everything from the program's name on belongs to the program. CLI11 would read "[a,b]" as a
// list and "++" as an instruction, so it is shown only what comes before "--".
struct CommandLine {
  CommandLine(int argc, char** argv) {
    char** const end = argv + argc;
    char** const divider = std::find(argv, end, std::string_view("--"));
    own_count = static_cast<int>(divider - argv);
    if (divider != end) program.assign(divider + 1, end);
  }

  const std::vector<std::string>& required_program() const {
    if (program.empty()) throw CLI::RequiredError("A program after --");
    return program;
  }

  int own_count;
  std::vector<std::string> program;
};

CLI::App& add_launcher(CLI::App& app, const std::string& name, const std::string& description) {
  return *app.add_subcommand(name, description)
              ->footer("The program comes last:  stillpoint " + name +
                       " [OPTIONS] -- PROGRAM [ARGUMENTS...]");
}

void add_inspection(CLI::App& command, CLI::Option* exec, InspectionOptions& options) {
  const auto add_file = [&](const std::string& name, auto& file, const std::string& description) {
    return command.add_option(name, file, description)->type_name("FILE");
  };
  command
      .add_flag("--stats", options.stats, "At the end, summarise collections, pauses and memory")
      ->excludes(exec);
  add_file("--stats-json", options.stats_json, "The same as JSON; - is standard output")
      ->excludes(exec);
  add_file("--trace", options.trace, "Write a trace for Perfetto")->excludes(exec);
  add_file("--record", options.recording, "Keep the collector's events, for export and report");
  add_file("--snapshot", options.snapshot, "At exit, write the graph of live objects, for why");
  command
      .add_option("--snapshot-on", options.snapshot_signal,
                  "Also write FILE.1, FILE.2 and so on at this signal")
      ->type_name("SIGNAL");
  command.add_flag_callback(
      "--sample-allocations",
      [&options] {
        if (options.sample_bytes == 0) options.sample_bytes = kDefaultSampleBytes;
      },
      "Put allocation sites in the snapshot");
  command
      .add_option("--sample-every", options.sample_bytes,
                  "The same, with a sample for each SIZE instead of 512K")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::size_t{1}, std::size_t{1} << 30).description(""))
      ->type_name("SIZE");
}

void add_run(CLI::App& app, const CommandLine& line) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = add_launcher(app, "run", "Run a libgc program on Stillpoint's collector");
  CLI::Option* exec = command.add_flag(
      "--exec", options->exec, "Become the program, and do not check that it uses the collector");
  CLI::Option* dump = command.add_option(
      "--crash-dump", options->dump_file,
      "If any program crashes, dump its threads to FILE (%p is its process id); implies --exec");
  dump->type_name("FILE");
  command.add_option("--dump-on", options->dump_signal, "Also dump, and go on, at this signal")
      ->type_name("SIGNAL")
      ->needs(dump);
  add_inspection(command, exec, options->inspection);
  command.callback([options, &line] {
    InspectionOptions& inspection = options->inspection;
    if (!inspection.snapshot &&
        (inspection.sample_bytes != 0 || !inspection.snapshot_signal.empty())) {
      inspection.snapshot = kDefaultSnapshot;
    }
    options->command = line.required_program();
    run(*options);
  });
}

void add_compare(CLI::App& app, const CommandLine& line, int& status) {
  const auto options = std::make_shared<CompareOptions>();
  CLI::App& command =
      add_launcher(app, "compare", "Time a program on the system's libgc and on Stillpoint");
  command.add_option("-n,--runs", options->runs, "Runs on each collector")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command.add_flag("--json", options->json, "Report every run, as JSON");
  command.callback([options, &line, &status] {
    options->command = line.required_program();
    status = compare(*options);
  });
}

void add_show(CLI::App& app) {
  const auto options = std::make_shared<ShowOptions>();
  CLI::App& command = *app.add_subcommand("show", "Print a thread dump, with files and lines");
  command.add_option("FILE", options->file, "The dump, or - for standard input")->required();
  command.add_flag("--registers", options->registers, "Print every thread's registers");
  command.callback([options] { show(*options); });
}

void add_why(CLI::App& app) {
  const auto options = std::make_shared<WhyOptions>();
  CLI::App& command = *app.add_subcommand("why", "Say what retains the memory in a heap snapshot");
  command.add_option("FILE", options->file, "The snapshot, from run --snapshot")->required();
  command.add_option("SUBJECT", options->subject,
                     "The address of one object; or a later snapshot, to see what grew");
  command.add_option("-n,--top", options->top, "Entries in each list")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  command.callback([options] { why(*options); });
}

void add_report(CLI::App& app, const CommandLine& line) {
  struct Options {
    std::vector<std::string> files;
    std::string output = "stillpoint-report.html";
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = add_launcher(
      app, "report", "Make one HTML page of the heap over time, pauses and top retainers");
  command.add_option("FILES", options->files,
                     "In place of a program: a recording, a snapshot or both");
  command.add_option("-o,--output", options->output, "The page")->capture_default_str();
  command.callback([options, &line] {
    if (options->files.empty() == line.program.empty()) {
      throw CLI::ValidationError("A report needs either files or a program after --");
    }
    if (line.program.empty()) return write_report(options->files, options->output);
    RunOptions reported;
    reported.command = line.program;
    reported.inspection.report = options->output;
    reported.inspection.sample_bytes = kDefaultSampleBytes;
    run(reported);
  });
}

void add_export(CLI::App& app) {
  const auto options = std::make_shared<ExportOptions>();
  CLI::App& command = *app.add_subcommand(
      "export", "Turn a recording into statistics or a trace, or a snapshot into a profile");
  command.add_option("FORMAT", options->format)->required()->check(CLI::IsMember(export_formats()));
  command.add_option("FILE", options->file, "The recording or the snapshot")->required();
  command.add_option("-o,--output", options->output, "A file, instead of standard output");
  command.callback([options] { export_file(*options); });
}

std::string explain_usage_error(const CLI::App* app, const CLI::Error& error) {
  std::string text = std::string("stillpoint: ") + error.what() + "\n";
  const auto chosen = app->get_subcommands();
  if (chosen.empty()) return text + "\n" + app->help();
  if (!chosen.front()->get_footer().empty()) text += chosen.front()->get_footer() + "\n";
  return text + "Try 'stillpoint " + chosen.front()->get_name() + " --help'.\n";
}

int dispatch(int argc, char** argv) {
  const CommandLine line(argc, argv);
  int status = 0;
  CLI::App app("Runs unchanged libgc programs on Stillpoint's collector.", "stillpoint");
  app.set_version_flag("--version", "stillpoint " STILLPOINT_VERSION);
  app.require_subcommand(1);
  app.failure_message(explain_usage_error);
  add_run(app, line);
  add_compare(app, line, status);
  add_why(app);
  add_report(app, line);
  add_export(app);
  add_show(app);
  try {
    app.parse(line.own_count, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kOwnFailure;
  }
  return status;
}

int complain(const std::exception& error, int status) {
  launch::clear_progress();
  std::fprintf(stderr, "stillpoint: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace stillpoint::command

int main(int argc, char** argv) {
  using namespace stillpoint;
  try {
    return command::dispatch(argc, argv);
  } catch (const launch::StartError& error) {
    return command::complain(error, error.status);
  } catch (const std::exception& error) {
    return command::complain(error, command::kOwnFailure);
  }
}
