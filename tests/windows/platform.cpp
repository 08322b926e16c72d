#include "platform.hpp"

#include <cstring>

#include "windows/support.hpp"

extern "C" {
HRESULT WINAPI SetThreadDescription(HANDLE thread, const wchar_t* description);
HRESULT WINAPI GetThreadDescription(HANDLE thread, wchar_t** description);
}

void set_alarm(unsigned seconds) {
  static HANDLE timer = CreateWaitableTimerW(nullptr, TRUE, nullptr);
  [[maybe_unused]] static HANDLE watcher = windows_test::start_plain_thread([] {
    WaitForSingleObject(timer, INFINITE);
    TerminateProcess(GetCurrentProcess(), WAIT_TIMEOUT);
  });
  LARGE_INTEGER due;
  due.QuadPart = -10'000'000LL * seconds;
  SetWaitableTimer(timer, &due, 0, nullptr, nullptr, FALSE);
}

void name_this_thread(const char* name) {
  SetThreadDescription(GetCurrentThread(), std::wstring(name, name + std::strlen(name)).c_str());
}

long threads_named(const std::string& wanted) {
  long count = 0;
  for (const DWORD id : windows_test::thread_ids()) {
    HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, id);
    wchar_t* name = nullptr;
    if (thread == nullptr) continue;
    if (SUCCEEDED(GetThreadDescription(thread, &name))) {
      count += name == std::wstring(wanted.begin(), wanted.end());
      LocalFree(name);
    }
    CloseHandle(thread);
  }
  return count;
}

void sleep_at_least(std::chrono::microseconds time) {
  Sleep(static_cast<DWORD>(std::chrono::ceil<std::chrono::milliseconds>(time).count()));
}

void Latch::count_down() {
  AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&lock_));
  if (--count_ == 0) WakeAllConditionVariable(reinterpret_cast<CONDITION_VARIABLE*>(&condition_));
  ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&lock_));
}

void Latch::wait() {
  auto* lock = reinterpret_cast<SRWLOCK*>(&lock_);
  AcquireSRWLockExclusive(lock);
  while (count_ != 0) {
    SleepConditionVariableSRW(reinterpret_cast<CONDITION_VARIABLE*>(&condition_), lock, INFINITE,
                              0);
  }
  ReleaseSRWLockExclusive(lock);
}

ThreadKey::ThreadKey() : key_(TlsAlloc()) {}
ThreadKey::~ThreadKey() { TlsFree(key_); }
void ThreadKey::set(void* value) const { TlsSetValue(key_, value); }
