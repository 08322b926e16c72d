// What is particular to dumps on Windows: modules, paths, and the ways in which a process dies.
#include <fcntl.h>
#include <io.h>

#include <csignal>
#include <latch>

#include "dump/fixtures.hpp"

namespace stillpoint::testing {
namespace {

using ::testing::EndsWith;

TEST(Dump, NamesThreadsModulesAndExports) {
  const Sleeper named([] {
    using Describe = HRESULT(WINAPI*)(HANDLE, const wchar_t*);
    reinterpret_cast<Describe>(Library("kernelbase").find("SetThreadDescription"))(
        GetCurrentThread(), L"\"\\\n\u00e9\xd800");
  });
  Json dump = dump_now();
  Json thread = thread_in(dump, named);
  EXPECT_EQ(thread["name"], "\"\\\n\u00e9\ufffd");
  EXPECT_THAT(thread["frames"][0]["module"], EndsWith("\\ntdll.dll"));
  EXPECT_THAT(thread["frames"][0]["symbol"], EndsWith("SignalAndWaitForSingleObject"));
  EXPECT_THAT(dump["executable"], EndsWith("\\dump_test.exe"));

  Json own = find_by(dump["threads"][0]["frames"], "module", dump["executable"]);
  const auto number = [&](const char* key) {
    return std::stoull(std::string(own[key]), nullptr, 16);
  };
  EXPECT_EQ(number("ip") - number("offset"), address_of(GetModuleHandleW(nullptr)));
  EXPECT_EQ(std::string(own["build_id"]).size(), 40);
}

TEST_F(DumpFile, NeedsNeitherTheHeapNorTheLoader) {
  using Lock = NTSTATUS(NTAPI*)(ULONG, ULONG*, ULONG_PTR*);
  using Unlock = NTSTATUS(NTAPI*)(ULONG, ULONG_PTR);
  const Library ntdll("ntdll");
  const auto lock = reinterpret_cast<Lock>(ntdll.find("LdrLockLoaderLock"));
  const auto unlock = reinterpret_cast<Unlock>(ntdll.find("LdrUnlockLoaderLock"));
  fs::current_path(folder);
  std::atomic<int> phase{0};
  std::thread holder([&] {
    ULONG_PTR cookie = 0;
    lock(0, nullptr, &cookie);
    HeapLock(GetProcessHeap());
    for (phase = 1; phase != 2;) Sleep(1);
    HeapUnlock(GetProcessHeap());
    unlock(0, cookie);
  });
  while (phase != 1) Sleep(1);
  const DumpStatus status = dump_threads_to_file("dump.json");
  phase = 2;
  holder.join();
  EXPECT_EQ(status, DumpStatus::kComplete);
  EXPECT_EQ(read()["threads"].size(), 2);
}

TEST_F(DumpFile, GoesToEveryFormOfPath) {
  fs::current_path(folder);
  fs::create_directory("below");
  std::string whole = fs::path(file).make_preferred().string();
  whole.replace(whole.find('%'), 1, "%%");
  for (const std::string& path : {std::string("below/../dump.json"), whole, "\\\\?\\" + whole,
                                  whole.substr(2), whole.substr(0, 2) + "dump.json"}) {
    fs::remove(file);
    EXPECT_EQ(dump_threads_to_file(path.c_str()), DumpStatus::kComplete) << path;
    EXPECT_TRUE(fs::exists(file)) << path;
  }
  EXPECT_EQ(dump_threads_to_file("\u00e9 %p.json"), DumpStatus::kComplete);
  EXPECT_TRUE(fs::exists(L"\u00e9 " + std::to_wstring(GetCurrentProcessId()) + L".json"));
  for (const char* path : {"no/such/folder", "below", "", "\xff"}) {
    EXPECT_EQ(dump_threads_to_file(path), DumpStatus::kFailed) << path;
  }
}

TEST_F(DumpFile, GoesDownAPipeAndToTheEndOfAFile) {
  int ends[2] = {};
  ASSERT_EQ(_pipe(ends, 1 << 16, _O_BINARY), 0);
  EXPECT_EQ(dump_threads_to_descriptor(ends[1]), DumpStatus::kComplete);
  _close(ends[1]);
  EXPECT_EQ(Json::parse(_fdopen(ends[0], "rb"))["pid"], GetCurrentProcessId());

  std::ofstream(file) << "[";
  const int appending = _wopen(file.c_str(), _O_WRONLY | _O_APPEND);
  EXPECT_EQ(dump_threads_to_descriptor(appending), DumpStatus::kComplete);
  _write(appending, "]", 1);
  _close(appending);
  EXPECT_EQ(read()[0]["truncated"], false);
  EXPECT_EQ(dump_threads_to_descriptor(-1), DumpStatus::kFailed);
}

int* volatile nowhere;

[[gnu::noinline]] std::uint64_t store_through_null(const Link*) { return *nowhere = 1; }

[[gnu::noinline]] std::uint64_t recurse(const Link* link) {
  volatile char locals[5000];
  locals[0] = 0;
  return (nowhere == nullptr ? recurse(link) : 0) + locals[0];
}

// A death test runs in a new process, so the name of the file cannot depend on the process id.
class Crash : public ::testing::Test {
 protected:
  Json die(const std::function<void()>& how, const std::function<bool(int)>& status) const {
    fs::remove(file_);
    const auto crash = [&] {
      SetErrorMode(SEM_NOGPFAULTERRORBOX);
      const Sleeper idler([] { Thread::attach()->set_name("idler"); });
      if (dump_on_crash(file_.c_str()) && SetCurrentDirectoryW(L"\\")) how();
      std::_Exit(9);
    };
    EXPECT_EXIT(crash(), status, "");
    Json dump = Json::parse(std::ifstream(file_), nullptr, false);
    fs::remove(file_);
    return dump;
  }

  static auto died_of(DWORD code) {
    return [code](int status) { return static_cast<DWORD>(status) == code; };
  }

  static Json expect_whole(Json dump, const char* cause) {
    EXPECT_EQ(dump.at("signal")["name"], cause);
    EXPECT_EQ(dump["truncated"], false);
    EXPECT_EQ(find_by(dump["threads"], "name", "idler")["end"], "outermost frame");
    Json crashed = find_by(dump["threads"], "crashed", true);
    EXPECT_EQ(crashed["end"], "outermost frame");
    return crashed;
  }

 private:
  const std::string file_ =
      std::string(::testing::UnitTest::GetInstance()->current_test_info()->name()) + ".json";
};

TEST_F(Crash, InNativeCode) {
  Json dump = die([] { store_through_null(nullptr); }, died_of(EXCEPTION_ACCESS_VIOLATION));
  expect_whole(dump, "EXCEPTION_ACCESS_VIOLATION");
  EXPECT_EQ(dump["signal"]["number"], EXCEPTION_ACCESS_VIOLATION);
  EXPECT_EQ(dump["signal"]["code"], 1);
  EXPECT_EQ(dump["signal"]["address"], "0x0");
}

TEST_F(Crash, UnderGeneratedCodeThatTheSystemCannotUnwind) {
  const Function hidden({.saved = 5, .local_bytes = 900, .frame_pointer = true}, "hidden");
  const Link chain[] = {hidden.link(), {store_through_null}};
  const Json dump = die([&] { run_chain(chain); }, [](int status) { return status != 9; });
  EXPECT_EQ(expect_whole(dump, "EXCEPTION_ACCESS_VIOLATION")["frames"][1]["symbol"], "hidden");
}

TEST_F(Crash, OnAFullStack) {
  const Json dump = die([] { recurse(nullptr); }, died_of(EXCEPTION_STACK_OVERFLOW));
  EXPECT_GT(expect_whole(dump, "EXCEPTION_STACK_OVERFLOW")["frame_count"], 100);
}

TEST_F(Crash, ByAbort) { expect_whole(die(std::abort, died_of(3)), "SIGABRT"); }

TEST_F(Crash, OnTwoThreadsAtOnce) {
  const auto together = [] {
    std::latch ready(2);
    const auto crash = [&] { ready.arrive_and_wait(), store_through_null(nullptr); };
    std::thread(crash).detach();
    crash();
  };
  expect_whole(die(together, died_of(EXCEPTION_ACCESS_VIOLATION)), "EXCEPTION_ACCESS_VIOLATION");
}

TEST_F(Crash, IsNotOneIfAnEarlierFilterRecovers) {
  struct Filter {
    static LONG WINAPI recover(EXCEPTION_POINTERS*) { return EXCEPTION_CONTINUE_EXECUTION; }
  };
  SetUnhandledExceptionFilter(Filter::recover);
  const auto raise = [] { RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, nullptr); };
  EXPECT_TRUE(die(raise, died_of(9)).is_discarded());
}

}  // namespace
}  // namespace stillpoint::testing
