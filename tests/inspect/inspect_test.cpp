// Statistics, traces, snapshots, samples and reports, from the command line to the answer.
#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include <csignal>
#include <map>
#include <set>
#include <sstream>

#include "command/shell.hpp"

namespace stillpoint::launch {
namespace {

using Json = nlohmann::json;
using Facts = std::multimap<std::string, std::string>;

constexpr const char* kHostileName = "</script><b>\"\x1b\xef\xbf\xbd";

// Each line is a name, a blank and a value.
Facts facts_in(const std::string& output) {
  Facts facts;
  std::istringstream lines(output);
  for (std::string name, value; lines >> name && std::getline(lines >> std::ws, value);)
    facts.emplace(name, value);
  return facts;
}

std::string fact(const Facts& facts, const std::string& name) {
  return facts.contains(name) ? facts.find(name)->second : "no " + name;
}

// From `start` up to the next blank line.
std::string paragraph(const std::string& text, const std::string& start) {
  const std::size_t begin = text.find(start);
  if (begin == std::string::npos) return "no \"" + start + "\" in " + text.substr(0, 60);
  return text.substr(begin, text.find("\n\n", begin) - begin) + "\n";
}

class InspectTest : public ShellTest {
 protected:
  std::string output_of(const std::string& script) const {
    const Transcript result = shell("set -e -o pipefail; " + script);
    EXPECT_TRUE(result.ending.succeeded()) << script << '\n' << result.errors;
    return result.output;
  }
  Facts play(const std::string& options, const std::string& scene) const {
    return facts_in(output_of("stillpoint run " + options + " -- inspect_subject " + scene));
  }
  std::string why(const std::string& arguments) const {
    return output_of("stillpoint why " + arguments);
  }
  Json json_in(const std::string& file) const { return Json::parse(output_of("cat " + file)); }
};

using Stats = InspectTest;
using Trace = InspectTest;
using Snapshots = InspectTest;
using Why = InspectTest;
using Sampling = InspectTest;
using Report = InspectTest;

TEST_F(Stats, AgreeWithTheCollectorsOwn) {
  const Transcript result = shell("stillpoint run --stats --stats-json j -- inspect_subject count");
  const Facts told = facts_in(result.output);
  const Json process = json_in("j")["processes"].at(0);
  for (const char* kind : {"full", "minor", "concurrent"}) {
    EXPECT_EQ(process["collections"][kind].dump(), fact(told, kind));
    EXPECT_TRUE(contains(result.errors, fact(told, kind) + " " + kind));
  }
  EXPECT_EQ(process["live_bytes"].dump(), fact(told, "live"));
  EXPECT_EQ(process["allocated_bytes"].dump(), fact(told, "allocated"));
  EXPECT_GE(process["peak_resident_bytes"], process["live_bytes"]);
  EXPECT_GT(process["time_to_stop"]["p50_ns"], 0);
  EXPECT_LT(process["pauses"]["p50_ns"], process["pauses"]["max_ns"]);
  EXPECT_EQ(process["slowest_thread"]["name"], kHostileName);
  EXPECT_TRUE(contains(result.errors, "\"</script><b>\"\\x1b"));
  EXPECT_FALSE(left_files_behind());
}

TEST_F(Stats, SurviveACrashAQuickExitAndClosedDescriptors) {
  for (const auto& [scene, ending] :
       {std::pair{"crash", Ending{0, SIGKILL}}, {"quit", Ending{3}}}) {
    const Transcript result =
        shell(std::string("exec stillpoint run --stats --snapshot s -- inspect_subject ") + scene);
    EXPECT_EQ(result.ending, ending);
    EXPECT_TRUE(contains(result.errors, "3 full, 0 minor"));
    EXPECT_TRUE(contains(result.errors, "there is no snapshot; "));
  }
}

TEST_F(Stats, ALongRecordingLosesNothing) {
  const Facts told =
      facts_in(output_of("STILLPOINT_MODE=full STILLPOINT_STRESS=8 stillpoint run --exec --record "
                         "r -- inspect_subject often"));
  EXPECT_GT(std::stoi(output_of("stat -c %s r")), 65536);
  const Json process = Json::parse(output_of("stillpoint export stats-json r"))["processes"].at(0);
  EXPECT_EQ(process["collections"]["full"].dump(), fact(told, "full"));
}

TEST_F(Trace, ShowsStopsPhasesWorkersAndTheHeap) {
  const Facts told = facts_in(output_of(
      "STILLPOINT_MODE=concurrent GC_MARKERS=2 stillpoint run --trace t -- inspect_subject count"));
  const Json events = json_in("t")["traceEvents"];
  std::map<std::string, int> counts;
  std::map<int, std::set<std::pair<long, long>>>
      slices;  // By thread: the start, and minus the end.
  std::set<std::string> threads;
  for (const Json& event : events) {
    ++counts[event["name"]];
    if (event["name"] == "thread_name") threads.insert(event["args"]["name"]);
    if (event["ph"] != "X") continue;
    const long start = std::lround(1000 * event["ts"].get<double>());
    slices[event["tid"]].emplace(start, -start - std::lround(1000 * event["dur"].get<double>()));
  }
  for (const std::string kind : {"full", "concurrent"}) {
    EXPECT_EQ(std::to_string(counts[kind + " collection"]), fact(told, kind));
  }
  for (const char* name : {"stopping", "stopped", "roots", "marking", "weak references",
                           "reclaiming", "resuming", "heap bytes"}) {
    EXPECT_GT(counts[name], 0) << name;
  }
  EXPECT_TRUE(threads.contains(kHostileName));
  EXPECT_TRUE(threads.contains("gc-marker 1"));
  // Viewers drop slices that overlap without nesting.
  for (const auto& [thread, times] : slices) {
    std::vector<long> open;
    for (const auto& [start, minus_end] : times) {
      while (!open.empty() && open.back() <= start) open.pop_back();
      ASSERT_TRUE(open.empty() || -minus_end <= open.back())
          << "thread " << thread << " at " << start;
      open.push_back(-minus_end);
    }
  }
}

TEST_F(Snapshots, HoldExactlyWhatACollectionKeeps) {
  for (const auto& [scene, expected] : {std::pair{"edges", 9U}, {"edges-exact", 8U}}) {
    Facts told = play("", scene);
    std::set<std::string> survivors, shown;
    for (const auto& [name, value] : told) {
      if (name == "survivor") {
        survivors.insert(value);
      } else if (shell("stillpoint why edges " + value).ending.succeeded()) {
        shown.insert(name);
      }
    }
    EXPECT_EQ(shown, survivors) << scene;
    EXPECT_EQ(shown.size(), expected) << scene;
    for (const auto& [name, root] :
         {std::pair{"procedure-followed", "static variable kept in inspect_subject"},
          {"in-uncollectable", "uncollectable objects"},
          {"hook", "range pushed by a hook"},
          {"added-root", "roots added at"},
          {"finalizer-data", "data for the finalizer finalize"},
          {"in-dying", "dead, and waiting for the finalizer finalize"}}) {
      EXPECT_TRUE(contains(why("edges " + fact(told, name)), root));
    }
  }
}

TEST_F(Snapshots, ArePrivateAndHoldNoContents) {
  output_of("umask 0; echo old >s; stillpoint run --snapshot s -- inspect_subject leak");
  EXPECT_EQ(output_of("stat -c %a s; ls"), "600\nafter\nbefore\ns\ntmp\n");
  EXPECT_EQ(shell("grep -c 'a secret' s").output, "0\n");
  EXPECT_TRUE(contains(why("s"), "at exit"));
}

TEST_F(Snapshots, AFailureNamesItsCauseAndLeavesTheOldFile) {
  const Facts told =
      facts_in(output_of("mkfifo fifo; echo old >old; ulimit -f 8; inspect_subject refusals"));
  EXPECT_EQ(fact(told, "missing"), "No such file or directory");
  EXPECT_EQ(fact(told, "fifo"), "File exists");
  EXPECT_EQ(fact(told, "null"), "Invalid argument");
  EXPECT_EQ(fact(told, "locked"), "Resource deadlock avoided");
  EXPECT_EQ(fact(told, "limit"), "File too large");
  EXPECT_EQ(output_of("cat old; ls"), "old\nfifo\nold\ntmp\n");
}

TEST_F(Snapshots, AChildLeavesItsParentsFilesAlone) {
  const std::string child = fact(
      facts_in(
          output_of("stillpoint run --exec --record r --snapshot s -- inspect_subject fork | cat")),
      "child");
  EXPECT_FALSE(contains(why("s"), "process " + child + ","));
  EXPECT_TRUE(contains(why("s.pid" + child), "process " + child + ","));
  const Json processes = Json::parse(output_of("stillpoint export stats-json r"))["processes"];
  ASSERT_EQ(processes.size(), 2U);
  for (const Json& process : processes) {
    EXPECT_EQ(process["collections"]["full"], process["pid"].dump() == child ? 3 : 1);
  }
}

TEST_F(Snapshots, TheRealProgramBehindAScriptGetsTheName) {
  const Transcript result = shell(
      "stillpoint run --snapshot s -- sh -c 'inspect_subject; cd tmp; inspect_subject sites; "
      "inspect_subject; true'");
  EXPECT_TRUE(contains(result.errors, "other processes wrote 2 more"));
  EXPECT_TRUE(contains(why("s"), "static variable leaked_list"));
}

TEST_F(Snapshots, NoHookRunsOnceExitHandlersHave) {
  for (const auto& [scene, root] : {std::pair{"teardown", "range pushed by a hook"},
                                    {"teardown-elsewhere", "no visible root: "}}) {
    const Facts told = play("--snapshot s", scene);
    EXPECT_TRUE(contains(why("s " + fact(told, "hook")), root));
  }
}

TEST_F(Snapshots, ABusyProgramAnswersASignalWithItsHooks) {
  const Facts told = play("--snapshot s --snapshot-on usr2", "busy");
  EXPECT_EQ(told.count("ran"), 2U);
  EXPECT_TRUE(contains(why("s.2 " + fact(told, "hook")), "range pushed by a hook"));
  EXPECT_TRUE(contains(why("s.1 s.2"), "static variable leaked_list"));
}

TEST_F(Snapshots, AnIdleProgramAnswersWithoutThem) {
  const Facts told = play("--snapshot s --snapshot-on SIGUSR2", "idle");
  EXPECT_EQ(told.count("ran"), 0U);
  EXPECT_TRUE(contains(why("s.2 " + fact(told, "hook")), "no visible root: a hook holds it"));
  EXPECT_TRUE(contains(why("s.2"), "in 2,000 objects, retained by"));
}

TEST_F(Why, NamesATableAndTheHeadOfAList) {
  const Facts told = play("--sample-every 1", "leak");
  const std::string answer = why("after");
  const std::string first = paragraph(answer, "1. "), second = paragraph(answer, "2. ");
  EXPECT_TRUE(contains(first, "in 2,001 objects, retained by " + fact(told, "table")));
  EXPECT_TRUE(contains(first, "static variable leaked_table in inspect_subject\n"));
  EXPECT_TRUE(contains(first, "+16 -> " + fact(told, "table")));
  EXPECT_TRUE(contains(first, "1.95 MiB  fill_table (subject.c:"));
  EXPECT_TRUE(
      contains(second, "938 KiB (32%) in 20,000 objects, retained by " + fact(told, "head")));
  EXPECT_FALSE(contains(answer, "false"));

  const std::string growth = why("before after");
  EXPECT_TRUE(
      contains(growth, "703 KiB (100%) in 15,000 objects, retained by " + fact(told, "head")));
  EXPECT_TRUE(contains(growth, "+703 KiB to 938 KiB    static variable leaked_list"));
  EXPECT_FALSE(contains(growth, "leaked_table"));

  const std::string inside = std::to_string(std::stoull(fact(told, "tail"), nullptr, 16) + 5);
  EXPECT_TRUE(contains(why("after ' " + inside + " '"), "19,988 more links"));
  output_of("mv before first; inspect_subject leak");
  EXPECT_TRUE(contains(why("first after"), "different runs"));
}

TEST_F(Why, FlagsFalsePointersAndFinalizerCycles) {
  const Facts told = play("", "suspects");
  const std::string answer = why("suspects");
  const std::string doubts = answer.substr(answer.find("Held only by likely false pointers"));
  EXPECT_TRUE(contains(doubts, "123457 bytes into " + fact(told, "falsely-held")));
  EXPECT_FALSE(contains(doubts, "\n2. "));
  EXPECT_EQ(paragraph(answer, "      224 B"), "      224 B  0.0%  a cycle through " +
                                                  fact(told, "cycle") +
                                                  ", with 1 ordered finalizer: 2 objects\n");
  EXPECT_TRUE(contains(why("suspects " + fact(told, "on-stack")), "\\x1b\xff\", in hold_on_stack"));
}

TEST_F(Why, ShowsProgressOnlyOnATerminal) {
  play("", "leak");
  EXPECT_TRUE(contains(output_of("script -qec 'stillpoint why after' /dev/null"), "Analysing [##"));
  EXPECT_EQ(shell("stillpoint why after").errors, "");
}

TEST_F(Why, MistakesAreNamed) {
  play("--record r", "leak");
  for (const auto& [script, message] : {
           std::pair{"head -c 999 after | stillpoint why -", "standard input is truncated"},
           {"stillpoint why /dev/zero", "/dev/zero is not a Stillpoint heap snapshot"},
           {"stillpoint why r", "r is a recording, not a heap snapshot"},
           {"stillpoint why tmp", "cannot read 'tmp': Is a directory"},
           {"stillpoint why after 0x10", "no live object is at 0x10"},
           {"stillpoint why after later", "'later' is neither an address nor a file"},
           {"stillpoint export pprof after", "run the program with --sample-allocations"},
           {"stillpoint export trace r -o ./r", "would replace the input"},
           {"stillpoint report before after", "only one snapshot"},
           {"stillpoint run --snapshot x --trace ./x -- true", "two options would both write 'x'"},
           {"stillpoint run --trace no/t -- true", "cannot write a trace to 'no/t'"},
           {"stillpoint run --trace /dev/full -- inspect_subject", "No space left on device"},
           {"mkfifo fifo; stillpoint run --snapshot fifo -- true", "it is not a regular file"},
           {"stillpoint run --snapshot-on KILL -- true", "cannot take a snapshot on signal 'KILL'"},
           {"stillpoint run --exec --stats -- true", "--exec excludes --stats"},
       }) {
    expect_complaint(script, 125, message);
  }
  EXPECT_FALSE(left_files_behind());
}

TEST_F(Why, FindsALeakInGuile) {
  const Facts told = facts_in(output_of(
      "stillpoint run --snapshot s --sample-every 64k -- guile --no-auto-compile " PROGRAMS
      "/guile/leak.scm"));
  const std::string first = paragraph(why("s"), "1. ");
  EXPECT_TRUE(contains(first, "in 60,001 objects, retained by " + fact(told, "leak")));
  EXPECT_TRUE(contains(first, "scm_c_make_vector"));
  EXPECT_TRUE(
      contains(paragraph(why("before s"), "1. "), "objects, retained by " + fact(told, "leak")));
}

TEST_F(Why, FindsLeaksInCrystal) {
  output_of("CRYSTAL_CACHE_DIR=$BUILD_TREE/tests/inspect/cache crystal build -o leak " PROGRAMS
            "/crystal/leak.cr;"
            "stillpoint run --snapshot s --sample-every 64K -- ./leak");
  const std::string answer = why("s");
  EXPECT_TRUE(contains(paragraph(answer, "1. "), "static variable Server::sessions in leak\n"));
  EXPECT_TRUE(contains(paragraph(answer, "1. "), "Server::serve<Int32>:String (leak.cr:"));
  EXPECT_TRUE(contains(paragraph(answer, "2. "), "range pushed by a hook"));
}

// Each figure has some 5,000 samples or more, so a tenth is seven standard deviations.
TEST_F(Sampling, IsUnbiasedHoweverASlotIsFound) {
  output_of(
      "STILLPOINT_VERIFY=1 stillpoint run --snapshot s --sample-every 4K -- inspect_subject sites");
  const auto bytes_by_site = [&](const std::string& format) {
    std::map<std::string, double> sums;
    for (const auto& [stack, bytes] : facts_in(output_of("stillpoint export " + format + " s"))) {
      const std::string site = stack.substr(stack.find(";site_") + 6);
      sums[site.substr(0, site.find(';'))] += std::stod(bytes);
    }
    return sums;
  };
  std::map<std::string, double> allocated = bytes_by_site("folded-allocated");
  for (const auto& [site, bytes_a_round] : {std::pair{"rare", 48.0},
                                            {"common", 3 * 48},
                                            {"list", 2 * 48},
                                            {"freed", 112},
                                            {"reusing", 112},
                                            {"large", 491.52}}) {
    EXPECT_NEAR(allocated[site] / 400000 / bytes_a_round, 1, 0.1) << site;
  }
  std::map<std::string, double> live = bytes_by_site("folded");
  EXPECT_NEAR(live["reusing"] / 200000 / 112, 1, 0.1);
  EXPECT_EQ(live["freed"], 0);
}

TEST_F(Sampling, ASlotThatIsFreedTwiceInARowIsHandedOutOnce) {
  EXPECT_EQ(fact(play("--sample-every 1K", "twice"), "shared"), "0");
}

TEST_F(Sampling, ExportsAProfileThatAddsUp) {
  play("--sample-every 1", "leak");
  const std::string profile = output_of("stillpoint export pprof after | gzip -d");
  std::vector<std::string> strings;
  std::array<std::uint64_t, 4> totals{};
  for (protozero::pbf_reader fields(profile); fields.next();) {
    if (fields.tag() == 6) {
      strings.push_back(fields.get_string());
    } else if (fields.tag() == 2) {
      protozero::pbf_reader sample = fields.get_message();
      ASSERT_TRUE(sample.next(2));
      std::ranges::transform(totals, totals.begin(),
                             [value = sample.get_packed_uint64().begin()](auto sum) mutable {
                               return sum + *value++;
                             });
    } else {
      fields.skip();
    }
  }
  EXPECT_EQ(strings.front(), "");
  EXPECT_EQ(std::ranges::count(strings, "fill_table"), 1);
  constexpr std::uint64_t kLive = 2000 * 1024 + 16384 + 32 + 20000 * 48;
  EXPECT_EQ(totals,
            (std::array<std::uint64_t, 4>{22002 + 20480, kLive + (20 << 20), 22002, kLive}));
}

TEST_F(Report, TakesFilesFromPipesAndAccountsForSnapshots) {
  play("--record r --snapshot s", "leak");
  const std::string page = output_of("cat s | stillpoint report - <(cat r) -o -");
  EXPECT_TRUE(contains(page, "static variable leaked_list"));
  EXPECT_TRUE(contains(page, R"(["Snapshots","1, which took )"));
}

TEST_F(Report, DrawsItselfAndKeepsNamesAsText) {
  output_of(
      "cp \"$(which inspect_subject)\" '<img src=x>'; LD_LIBRARY_PATH=$BUILD_TREE/lib stillpoint "
      "report -o page.html -- './<img src=x>' suspects");
  EXPECT_FALSE(left_files_behind());
  EXPECT_EQ(shell("grep -cE ' (src|href)=\"|url\\(|@import' page.html").output, "0\n");
  const std::string page = output_of(
      "HOME=$PWD TMPDIR=/tmp chromium --headless --no-sandbox --disable-gpu "
      "--disable-background-networking "
      "--host-resolver-rules='MAP * ~NOTFOUND' --dump-dom \"file://$PWD/page.html\"");
  const std::string drawn = page.substr(page.rfind("</script>"));
  for (const char* part :
       {"Heap over time", "<polyline", "<title>full: ", "Top retainers",
        "cursor_into_buffer in &lt;img src=x&gt;", "\"&lt;/script&gt;&lt;b&gt;\"\\x1b",
        "likely false pointer", "a cycle through", "plant_suspects"}) {
    EXPECT_TRUE(contains(drawn, part));
  }
  EXPECT_FALSE(contains(page, "<img"));
  EXPECT_FALSE(contains(drawn, "NaN"));
}

}  // namespace
}  // namespace stillpoint::launch
