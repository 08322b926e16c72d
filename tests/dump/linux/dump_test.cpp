// What is particular to dumps on Linux, and the commands that make and show them.
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "dump/fixtures.hpp"
#include "libc.hpp"

namespace stillpoint::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kLibcName = kIsMusl ? "musl" : "libc.so";

// It may have called a helper of libc's, or the vDSO.
Json frame_of_read(Json& thread) {
  for (int depth = 0; depth < 3; ++depth) {
    Json frame = thread["frames"][depth];
    if (frame["symbol"].is_string() && frame["symbol"].get<std::string>().ends_with("read")) {
      return frame;
    }
  }
  ADD_FAILURE() << "not in read: " << thread["frames"];
  return {};
}

TEST(Dump, NamesThreadsModulesAndExports) {
  const Sleeper hostile(
      [] { pthread_setname_np(pthread_self(), "\"\\\n\xff\xc3\xa9\xed\xa0\x80"); });
  Json thread = thread_in(dump_now(), hostile);
  EXPECT_EQ(thread["name"], "\"\\\n\ufffd\u00e9\ufffd\ufffd\ufffd");
  EXPECT_EQ(thread["state"], "sleeping");
  Json reading = frame_of_read(thread);
  EXPECT_THAT(reading["module"], HasSubstr(kLibcName));
  EXPECT_THAT(reading["build_id"], ::testing::MatchesRegex("[0-9a-f]{40}"));
}

TEST(Dump, ListsThreadsThatCannotAnswerAndLeavesTheProgramsSignalsAlone) {
  SKIP_UNDER_QEMU("shows its own registers and calls in /proc");
  sigset_t all;
  sigfillset(&all);
  const Sleeper masked([&] { pthread_sigmask(SIG_BLOCK, &all, nullptr); });
  std::latch ready(1);
  std::thread waiter([&] {
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    ready.count_down();
    int received = 0;
    sigwait(&all, &received);
    EXPECT_EQ(received, SIGUSR1);
  });
  ready.wait();
  const sighandler_t own = [](int) { ADD_FAILURE() << "the program saw the dump's signal"; };
  std::signal(SIGURG, own);

  Json thread = thread_in(dump_now(), masked);
  EXPECT_EQ(thread["answered"], false);
  EXPECT_THAT(frame_of_read(thread)["module"], HasSubstr(kLibcName));
  EXPECT_EQ(std::signal(SIGURG, SIG_DFL), own);
  pthread_kill(waiter.native_handle(), SIGUSR1);
  waiter.join();
}

TEST(Dump, GivesUpOnAThreadThatStaysSilent) {
  SKIP_UNDER_QEMU("makes vfork a plain fork");
  // A thread that is waiting for its vfork child takes no signal.
  static std::atomic<int> phase{0};
  std::thread parent([] {
    pthread_setname_np(pthread_self(), "silent");
    const auto child = [](void*) {
      for (phase = 1; phase != 2;) usleep(1000);
      return 0;
    };
    static char stack[1 << 16];
    waitpid(clone(child, std::end(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr), nullptr, 0);
  });
  while (phase != 1) std::this_thread::yield();
  Json thread = find_by(dump_now()["threads"], "name", "silent");
  phase = 2;
  parent.join();
  EXPECT_EQ(thread["answered"], false);
  EXPECT_EQ(thread["state"], "uninterruptible");
}

TEST(Dump, WalksTheThreadsOfAStoppedWorld) {
  SKIP_UNDER_QEMU("shows its own registers and calls in /proc");
  const Sleeper stopped([] { Thread::attach(); });
  std::vector<char> buffer(1 << 20);
  if (const StoppedWorld world(std::chrono::seconds(60)); world) dump_threads(buffer);
  Json thread = thread_in(Json::parse(buffer.data()), stopped);
  EXPECT_FALSE(find_by(thread["frames"], "kind", "signal").empty());
  EXPECT_THAT(thread["frames"].back()["module"], HasSubstr(kLibcName));
  EXPECT_EQ(thread["end"], "outermost frame");
}

TEST_F(DumpFile, IsValidWhereverTheFileMustEnd) {
  const Sleeper others[] = {Sleeper([] {}), Sleeper([] {}), Sleeper([] {})};
  fs::current_path(folder);
  rlimit original = {};
  getrlimit(RLIMIT_FSIZE, &original);
  DumpStatus status = DumpStatus::kTruncated;
  for (rlim_t size = 60; status == DumpStatus::kTruncated; size += 97 * kStride) {
    const rlimit limit = {size, original.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
    status = dump_threads_to_file("dump.json");
    setrlimit(RLIMIT_FSIZE, &original);
    ASSERT_EQ(read()["truncated"], status == DumpStatus::kTruncated) << size;
  }
  EXPECT_EQ(status, DumpStatus::kComplete);
  EXPECT_EQ(dump_threads_to_file("%p.json"), DumpStatus::kComplete);
  EXPECT_TRUE(fs::exists(std::to_string(getpid()) + ".json"));
  EXPECT_EQ(dump_threads_to_file("no/such/folder"), DumpStatus::kFailed);
  EXPECT_EQ(dump_threads_to_file("/dev/full"), DumpStatus::kFailed);
}

TEST_F(DumpFile, GoesDownAPipe) {
  FILE* pipe = popen(("cat >'" + file.string() + "'").c_str(), "w");
  if (pipe == nullptr) FAIL();
  EXPECT_EQ(dump_threads_to_descriptor(fileno(pipe)), DumpStatus::kComplete);
  pclose(pipe);
  EXPECT_EQ(read()["pid"], getpid());
}

TEST_F(DumpFile, IsWrittenOnACrashOnAFullStack) {
  const Function recurse({.saved = 5, .local_bytes = 900, .deed = Deed::kRecurse}, "recurse");
  const auto crash = [&] {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    fs::current_path(folder);
    const Link link = recurse.link();
    if (dump_on_crash("dump.json")) run_chain(&link);
  };
  EXPECT_EXIT(crash(), ::testing::KilledBySignal(SIGSEGV), "");
  Json dump = read();
  EXPECT_EQ(dump["signal"]["number"], SIGSEGV);
  Json crashed = find_by(dump["threads"], "crashed", true);
  EXPECT_EQ(crashed["frames"][0]["symbol"], "recurse");
  EXPECT_EQ(crashed["end"], "outermost frame");
}

// The command is built only for the machine that builds it.
#ifdef COMMAND
class Command : public DumpFile {
 protected:
  std::string output;

  // Runs in the folder, and keeps both streams in `output`. Returns the wait status.
  int shell(const std::string& command) {
    const std::string line = "cd '" + folder.string() +
                             "' && ulimit -c 0 && DEBUGINFOD_URLS= exec " + command +
                             " >output 2>&1";
    const int status = std::system(line.c_str());
    output.clear();
    std::getline(std::ifstream(folder / "output"), output, '\0');
    return status;
  }

  int stillpoint(const std::string& arguments) { return shell("'" COMMAND "' " + arguments); }
  int crash(const std::string& how, const std::string& options = "") {
    return stillpoint("run --crash-dump dump.json " + options + " -- '" CRASHER "' " + how);
  }
};

TEST_F(Command, AnUnchangedProgramIsDumpedAndDiesAsItWouldHave) {
  for (const char* how :
       {"null", "abort", "overflow", "thread-overflow", "heap", "together", "own-handler"}) {
    SCOPED_TRACE(how);
    fs::remove(file);
    const int alone = shell("'" CRASHER "' " + std::string(how));
    const std::string own_output = output;
    ASSERT_TRUE(WIFSIGNALED(alone));
    EXPECT_EQ(crash(how), alone);
    EXPECT_EQ(output, own_output);

    Json dump = read();
    EXPECT_EQ(dump["signal"]["number"], WTERMSIG(alone));
    EXPECT_EQ(dump["truncated"], false);
    Json crashed = find_by(dump["threads"], "crashed", true);
    EXPECT_EQ(crashed["end"], "outermost frame");
    EXPECT_EQ(find_by(crashed["frames"], "module", CRASHER)["kind"], "native");
    EXPECT_EQ(find_by(dump["threads"], "name", "idler")["end"], "outermost frame");
  }
}

TEST_F(Command, AProgramThatDoesNotCrashIsDumpedOnlyOnRequest) {
  EXPECT_EQ(WEXITSTATUS(crash("live")), 3);
  EXPECT_FALSE(fs::exists(file));
  EXPECT_EQ(WEXITSTATUS(crash("request", "--dump-on quit")), 3);
  EXPECT_EQ(read()["threads"].size(), 2);

  EXPECT_NE(crash("live", "--dump-on KILL"), 0);
  EXPECT_THAT(output, HasSubstr("cannot dump on signal 'KILL'; the choices are QUIT"));
  EXPECT_NE(stillpoint("run --crash-dump no/dump.json -- true"), 0);
  EXPECT_THAT(output, HasSubstr("cannot write a dump to 'no/dump.json': No such file"));
}

TEST_F(Command, ShowGivesFunctionsFilesAndLines) {
  crash("null");
  ASSERT_EQ(stillpoint("show dump.json"), 0) << output;
  EXPECT_THAT(output, HasSubstr("died of SIGSEGV at address 0x0"));
  EXPECT_THAT(output, ::testing::ContainsRegex("#0 +store_inlined at [^\n]*crasher.c:13 .inlined.\n"
                                               " +store_through_null at [^\n]*crasher.c:17"));
  EXPECT_THAT(output, HasSubstr("\"idler\""));

  Json dump = read();
  dump["threads"][0]["name"] = "\x1b[2J";
  dump["threads"][0]["frames"][0]["build_id"] = "00";
  std::ofstream(file) << dump;
  ASSERT_EQ(stillpoint("show - <dump.json"), 0);
  EXPECT_THAT(output, HasSubstr("\"\\x1b[2J\""));
  EXPECT_THAT(output, HasSubstr("has been rebuilt since the dump"));

  crash("overflow");
  ASSERT_EQ(stillpoint("show dump.json"), 0);
  EXPECT_THAT(output, ::testing::ContainsRegex("more of the same.*frames left out.* main at "));
}

TEST_F(Command, ShowOpensDumpsOfOtherSystemsAndCpus) {
  std::ofstream(file) << R"({"format":"stillpoint-dump","version":1,"cpu":"i686","pid":32,
    "signal":{"number":3221225477,"name":"EXCEPTION_ACCESS_VIOLATION","code":1,"address":"0x0"},
    "executable":"C:\\app\\server.exe","threads":[
    {"id":36,"name":"","state":"running","crashed":true,"answered":true,
     "ctx":{"IP":"0x7bc0a2f0","SP":"0x63fe00"},"frames":[
     {"index":0,"kind":"native","ip":"0x7bc0a2f0","module":"C:\\windows\\ntdll.dll",
      "build_id":"00","offset":"0xa2f0","symbol":"NtClose"}]}],"truncated":false})";
  ASSERT_EQ(stillpoint("show dump.json"), 0) << output;
  EXPECT_THAT(output, HasSubstr("server.exe) died of EXCEPTION_ACCESS_VIOLATION at address 0x0"));
  EXPECT_THAT(output, HasSubstr("IP 0x7bc0a2f0    SP 0x0063fe00\n"));
  EXPECT_THAT(output, HasSubstr("#0    NtClose (ntdll.dll+0xa2f0)\n"));
}

TEST_F(Command, ShowSaysWhatIsWrongWithAFile) {
  const std::string start = R"({"format":"stillpoint-dump","version":)";
  const std::pair<std::string, const char*> cases[] = {
      {"", "is empty"},
      {start, "cut short after 38 bytes"},
      {"\177ELF....", "not valid JSON at byte 1"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "not a Stillpoint dump"},
      {start + "2}", "is a dump of version 2"},
      {start + "1e999}", "out of range"},
      {start + "1}", "threads is missing"},
      {start + R"(1,"threads":[{"id":"7"}]})", "threads[0].id is not a whole number"},
  };
  for (const auto& [text, complaint] : cases) {
    std::ofstream(file) << text;
    EXPECT_NE(stillpoint("show dump.json"), 0);
    EXPECT_THAT(output, HasSubstr(complaint));
  }
  EXPECT_NE(stillpoint("show ."), 0);
  EXPECT_THAT(output, HasSubstr("cannot read .: Is a directory"));

  for (const std::size_t size : {60, 120, 300, 900}) {
    std::vector<char> buffer(size);
    dump_threads(buffer);
    std::ofstream(file) << buffer.data();
    EXPECT_EQ(stillpoint("show dump.json"), 0) << output;
    EXPECT_THAT(output, HasSubstr("unfinished"));
  }
}
#endif

}  // namespace
}  // namespace stillpoint::testing
