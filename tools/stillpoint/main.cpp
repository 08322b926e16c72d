// The command line. Each subcommand is a struct of options and a function in a file of its own,
// so that only this file pays for compiling CLI11.
#include <CLI/CLI.hpp>

#include <cstdio>
#include <memory>

#include "compare.hpp"
#include "launch/process.hpp"
#include "launch/text.hpp"
#include "run.hpp"
#include "show.hpp"

namespace stillpoint::command {
namespace {

// As for env and timeout: a status that programs seldom use themselves.
constexpr int kOwnFailure = 125;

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

void add_run(CLI::App& app, const CommandLine& line) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = add_launcher(app, "run", "Run a libgc program on Stillpoint's collector");
  command.add_flag("--exec", options->exec,
                   "Become the program, and do not check that it uses the collector");
  CLI::Option* dump = command.add_option(
      "--crash-dump", options->dump_file,
      "If any program crashes, dump its threads to FILE (%p is its process id); implies --exec");
  dump->type_name("FILE");
  command.add_option("--dump-on", options->dump_signal, "Also dump, and go on, at this signal")
      ->type_name("SIGNAL")
      ->needs(dump);
  command.callback([options, &line] {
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
