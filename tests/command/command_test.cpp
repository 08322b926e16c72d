// The stillpoint command, driven from a shell and a terminal as its users drive it.
#include <gtest/gtest.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <string>

#include "command/shell.hpp"
#include "launch/contest.hpp"
#include "launch/process.hpp"
#include "launch/text.hpp"

namespace stillpoint::launch {
namespace {

constexpr const char* kCommand = BUILD_TREE "/bin/stillpoint";
constexpr const char* kOurLibrary = BUILD_TREE "/lib/libgc.so.1\n";

class CommandTest : public ShellTest {
 protected:
  void expect_our_collector(const std::string& script) const {
    const Transcript result = shell(script);
    EXPECT_EQ(result.output, kOurLibrary) << script;
    EXPECT_EQ(result.errors, "") << script;
    EXPECT_TRUE(result.ending.succeeded()) << script;
  }
};

using RunCommand = CommandTest;
using CompareCommand = CommandTest;

TEST_F(RunCommand, WinsOverAnRpath) {
  ASSERT_NE(shell("LD_LIBRARY_PATH=$BUILD_TREE/lib command_probe").output, kOurLibrary);
  expect_our_collector("stillpoint run -- command_probe");
  expect_our_collector("stillpoint run --exec -- command_probe");
  EXPECT_FALSE(left_files_behind());
}

TEST_F(RunCommand, SeesUseByDescendants) {
  expect_our_collector("TMPDIR=tmp stillpoint run -- sh -c 'cd /; (command_probe); true'");
  expect_our_collector("stillpoint run -- stillpoint run -- command_probe");
}

TEST_F(RunCommand, WorksThroughALinkAndKeepsOtherPreloads) {
  expect_our_collector("ln -s $BUILD_TREE/bin/stillpoint link; ./link run -- command_probe");
  EXPECT_EQ(shell("LD_PRELOAD=libm.so.6 stillpoint run -- printenv LD_PRELOAD").output,
            std::string("libm.so.6:") + kOurLibrary);
}

TEST_F(RunCommand, WorksFromAPathThatTheLoaderCannotSpell) {
  const Transcript result = shell(R"(
    mkdir -p 'a b:$LIB'/{bin,lib/stillpoint} && cd 'a b:$LIB'
    cp "$BUILD_TREE/bin/stillpoint" bin && cp -P "$BUILD_TREE"/lib/*.so* lib/stillpoint
    export XDG_RUNTIME_DIR=$(TMPDIR=/tmp mktemp -d); trap 'rm -r $XDG_RUNTIME_DIR' EXIT
    bin/stillpoint run -- command_probe | xargs realpath
    chmod o+w $XDG_RUNTIME_DIR/*; bin/stillpoint run -- command_probe 2>&1)");
  EXPECT_TRUE(contains(result.output, "a b:$LIB/lib/stillpoint/libgc.so.1"));
  EXPECT_TRUE(contains(result.output, "is not a private folder"));
  EXPECT_EQ(result.errors, "");
}

TEST_F(RunCommand, PassesArgumentsAndStreamsUntouched) {
  EXPECT_EQ(shell("stillpoint run -- printf '<%s>' '' 'a b' '[x,y]' -- ++ --help run").output,
            "<><a b><[x,y]><--><++><--help><run>");
  const Transcript result = shell("echo in | stillpoint run -- sh -c 'cat; cat <&5 >&2' 5<<<five");
  EXPECT_EQ(result.output, "in\n");
  EXPECT_TRUE(result.errors.starts_with("five\n"));
  EXPECT_EQ(shell("stillpoint run -- ls /proc/self/fd <&-").output,
            shell("ls /proc/self/fd <&-").output);
}

TEST_F(RunCommand, LetsAPipeEndWhileTheProgramRuns) {
  EXPECT_EQ(shell("mkfifo go; stillpoint run -- sh -c 'exec >&-; cat go >/dev/null' |"
                  "  { cat; echo >go; echo ended; }")
                .output,
            "ended\n");
}

TEST_F(RunCommand, EndsAsTheProgramDid) {
  EXPECT_EQ(shell("exec stillpoint run -- sh -c 'exit 42'").ending, Ending{.status = 42});
  EXPECT_EQ(shell("exec stillpoint run -- sh -c 'kill -SEGV $$'").ending,
            Ending{.signal = SIGSEGV});
  EXPECT_EQ(shell("exec env --ignore-signal=CHLD stillpoint run -- false").ending.status, 1);
}

TEST_F(RunCommand, HandsOnTheSignalStateItInherited) {
  const std::string state = "env --ignore-signal=HUP,CHLD --block-signal=USR2 ";
  const std::string show = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
  EXPECT_EQ(shell(state + "stillpoint run -- " + show).output, shell(state + show).output);
}

TEST_F(RunCommand, PassesSignalsOn) {
  for (const std::string signal : {"TERM", "USR1", "RTMIN+3"}) {
    const Transcript result = shell("signal=" + signal + R"(; mkfifo ready
      stillpoint run -- bash -c "trap 'exit 7' $signal; echo >ready; while :; do sleep .01; done" &
      read <ready; rm ready; kill -$signal $!; wait $!)");
    EXPECT_EQ(result.ending.status, 7) << signal;
  }
  EXPECT_FALSE(left_files_behind());
}

TEST_F(RunCommand, TakesTheProgramAlongWhenKilled) {
  EXPECT_EQ(shell("mkfifo alive; stillpoint run -- sh -c 'echo; exec sleep 1000' >alive &"
                  "{ read; kill -KILL $!; cat; echo gone; } <alive")
                .output,
            "gone\n");
}

TEST_F(RunCommand, SaysWhyAProgramDoesNotStart) {
  expect_complaint("stillpoint run -- no-such-program", 127, "no-such-program: command not found");
  expect_complaint("stillpoint run --exec -- ./absent", 127, "./absent: no such file");
  expect_complaint("stillpoint run -- 'guile a.scm'", 127, "each argument as a separate word");
  expect_complaint("touch plain; stillpoint run -- ./plain", 126, "it is not executable");
  expect_complaint("stillpoint run -- ./tmp", 126, "it is a directory");
  expect_complaint("echo '#!/absent' >a; chmod +x a; stillpoint run -- ./a", 126,
                   "interpreter is missing (#!/absent)");
  expect_complaint(R"(printf '#!/bin/sh\r\n' >b; chmod +x b; stillpoint run -- ./b)", 126,
                   "carriage return");
  EXPECT_FALSE(left_files_behind());
}

TEST_F(RunCommand, SaysWhyTheCollectorWasNotUsed) {
  expect_complaint("stillpoint run -- command_static_program", 0, "linked statically");
  expect_complaint("stillpoint run -- false", 1, "false never used the collector: it does not use");
  expect_complaint(R"(printf '#!/bin/sh\nenv -i "$1"' >a; chmod +x a
                      stillpoint run -- ./a $BUILD_TREE/tests/command_probe)",
                   0, "it is a script");
  expect_complaint(geteuid() == 0 ? "install -o nobody -m 4755 /bin/true a; stillpoint run -- ./a"
                                  : "stillpoint run -- passwd --help",
                   0, "set-user-ID");
}

TEST_F(RunCommand, ExplainsItsOwnFailures) {
  expect_complaint("stillpoint", 125, "compare");
  expect_complaint("stillpoint run", 125, "-- PROGRAM");
  expect_complaint("stillpoint run guile a.scm", 125, "-- PROGRAM");
  expect_complaint("stillpoint compare --runs 0 -- true", 125, "--runs");
  expect_complaint("cp $BUILD_TREE/bin/stillpoint tmp; tmp/stillpoint run -- true", 125,
                   "cannot find");
  expect_complaint("TMPDIR=/absent stillpoint run -- command_probe", 0, "will not know whether");
}

// An interactive shell on a terminal of its own.
class Terminal {
 public:
  Terminal() : shell_(forkpty(&master_, nullptr, nullptr, nullptr)) {
    if (shell_ != 0) return;
    execlp("env", "env", "--default-signal", "HISTFILE=", "bash", "--norc", "-i", nullptr);
    _exit(127);
  }
  ~Terminal() {
    close(master_);
    waitpid(shell_, nullptr, 0);
  }

  // Types, then returns all that appears up to `awaited`.
  std::string type(const std::string& keys, const std::string& awaited) const {
    EXPECT_EQ(write(master_, keys.data(), keys.size()), static_cast<ssize_t>(keys.size()));
    std::string seen;
    for (char letter; !seen.ends_with(awaited) && read(master_, &letter, 1) == 1;) seen += letter;
    EXPECT_TRUE(contains(seen, awaited));
    return seen;
  }

 private:
  int master_ = -1;
  pid_t shell_;
};

TEST(AtATerminal, JobControlWorks) {
  const Terminal terminal;
  // Perl counts every delivery. What it prints is upper case, unlike the echo of what is typed.
  terminal.type(std::string(kCommand) + R"( run -- perl -e '$| = 1;
    $SIG{INT} = sub { print uc "int", ++$n, "\n" }; $SIG{CONT} = sub { print uc "awake\n" };
    print uc "ready\n"; 1 until select($in = chr 1, undef, undef, 0.01) > 0;
    <STDIN>; print uc "total$n\n"; exit 9'
)",
                "READY");
  terminal.type("\x1a", "Stopped");
  terminal.type("fg\n", "AWAKE");
  terminal.type("\x03", "INT1");
  terminal.type("\n", "TOTAL1");
  terminal.type("echo status=$?\n", "status=9");
}

TEST(AtATerminal, AnInterruptArrivesOnce) {
  const Terminal terminal;
  // Two interrupts close together would merge, so the launcher is held until the first is counted.
  // It then passes on USR1, after any interrupt that it means to.
  terminal.type(R"(sh -c 'trap : INT; "$@"; :' - )" + std::string(kCommand) + R"( run -- perl -e '
    $| = 1; $launcher = getppid; $SIG{INT} = sub { ++$n }; $SIG{USR1} = sub { $done = 1 };
    kill STOP, $launcher; print uc "ready\n"; select $x, $x, $x, 0.01 until $n;
    fork or do { kill CONT, $launcher; kill USR1, $launcher; exit };
    select $x, $x, $x, 0.01 until $done;
    print uc "total$n\n"'
)",
                "READY");
  terminal.type("\x03", "TOTAL");
  EXPECT_EQ(terminal.type("", "\r"), "1\r");
}

TEST(AtATerminal, AnInterruptFollowsAProgramOutOfTheGroup) {
  const Terminal terminal;
  terminal.type(std::string(kCommand) + R"( run -- perl -e 'setpgrp; print uc "ready\n"; sleep'
)",
                "READY");
  terminal.type("\x03", "^C");
  terminal.type("echo status=$?\n", "status=130");
}

TEST_F(CompareCommand, TakesTurnsAndReportsAMatch) {
  const Transcript result = shell("stillpoint compare -n 2 -- sh -c 'command_probe >>log; echo'");
  EXPECT_TRUE(result.ending.succeeded());
  for (const char* part : {"Time (s)", "CPU (s)", "Peak memory", "The output matched"}) {
    EXPECT_TRUE(contains(result.output, part));
  }
  EXPECT_TRUE(contains(result.errors, "Run 2 of 2 on Stillpoint"));
  EXPECT_EQ(shell("grep -nF $BUILD_TREE log | cut -d: -f1").output, "2\n3\n");
  EXPECT_FALSE(left_files_behind());
}

TEST_F(CompareCommand, ReplaysStandardInput) {
  EXPECT_EQ(shell("seq 100000 | stillpoint compare -n 2 -- sh -c 'command_probe >&2; wc -l >>log'"
                  "  >/dev/null; uniq -c log | xargs")
                .output,
            "4 100000\n");
}

TEST_F(CompareCommand, TellsADifferenceFromUnsteadyOutput) {
  const Transcript different = shell("stillpoint compare -n 2 -- sh -c 'seq 9999; command_probe'");
  EXPECT_EQ(different.ending.status, 1);
  EXPECT_TRUE(contains(different.output, "DIFFERS on Stillpoint, first at line 10000"));
  const Transcript unsteady = shell("stillpoint compare -n 2 -- sh -c 'echo $$; command_probe'");
  EXPECT_EQ(unsteady.ending.status, 0);
  EXPECT_TRUE(contains(unsteady.output, "varies between runs on libgc itself"));
}

TEST_F(CompareCommand, RefusesAnUnsoundComparison) {
  expect_complaint("stillpoint compare -- true", 1, "never used the collector");
  expect_complaint("stillpoint compare -- absent", 127, "command not found");
  expect_complaint("stillpoint run -- stillpoint compare -- command_probe", 1, "already");
  expect_complaint(
      R"(stillpoint compare -- sh -c '[ -z "$LD_PRELOAD" ] || { echo ouch >&2; kill -ABRT $$; }')",
      1, "signal 6 (Aborted) on Stillpoint; its standard error ended:\nouch");
}

TEST_F(CompareCommand, StopsWhenInterrupted) {
  const Transcript result = shell(R"(mkfifo ready
    stillpoint compare -- sh -c 'trap "exit 0" TERM; echo >ready; while :; do sleep .01; done' &
    read <ready; kill $!; wait $!)");
  EXPECT_EQ(result.ending.status, 128 + SIGTERM);
  EXPECT_EQ(result.output, "");
  EXPECT_FALSE(left_files_behind());
}

TEST_F(CompareCommand, MeasuresTheProgramAndWritesJson) {
  const auto report = nlohmann::json::parse(shell(R"(stillpoint compare -n 1 --json -- sh -c '
      command_probe >&2; sleep 0.1; dd if=/dev/zero of=/dev/null bs=40M count=1' $'"\xff')")
                                                .output);
  EXPECT_EQ(report["output"], "same");
  EXPECT_EQ(report["command"][3], "\"\uFFFD");
  for (const char* side : {"libgc", "stillpoint"}) {
    EXPECT_GE(report[side]["wall_seconds"][0].get<double>(), 0.1);
    EXPECT_GT(report[side]["cpu_seconds"][0].get<double>(), 0);
    EXPECT_NEAR(report[side]["peak_mebibytes"][0].get<double>(), 44, 4);
  }
}

TEST(Measuring, PinsToOneCpu) {
  const ScratchFile output;
  run({.arguments = {"nproc"}, .one_cpu = true}, {.output = &output});
  EXPECT_EQ(output.tail(100), "1\n");
}

TEST(Measuring, Figures) {
  EXPECT_EQ(median({9, 1, 2}), 2);
  EXPECT_EQ(median({9, 1, 2, 4}), 3);
  EXPECT_EQ(figure(0.0012345), "0.00123");
  EXPECT_EQ(figure(1234.4), "1234");
  EXPECT_EQ(figure(0), "0");
}

}  // namespace
}  // namespace stillpoint::launch
