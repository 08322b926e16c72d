// Each thread is sent SIGURG. Its handler links an answer, which lives on its own stack, into a
// list, and sleeps until that answer is released. SIGURG because it does nothing by default and
// programs that use it must put up with spurious ones, so a straggler is harmless. The handler is
// installed only during a roll call.
#include "os/roll_call.hpp"

#include <stillpoint/stop.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <sys/prctl.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <utility>

#include "os/linux/system_call.hpp"
#include "os/linux/text_file.hpp"
#include "os/stop_shield.hpp"
#include "os/threads.hpp"

namespace stillpoint::os {

struct RollCall::Answer {
  Answer* next = nullptr;
  NativeId id = 0;
  const Thread* thread = nullptr;
  const void* system_context = nullptr;
  char state = 0;
  std::atomic<std::uint32_t> released{0};
};

namespace {

using namespace std::chrono_literals;

constexpr int kSignal = SIGURG;
// The signal's value, with the thread's state in the low byte.
constexpr int kOurMark = 0x53500000;
constexpr auto kPatienceWithDump = 30s;
constexpr auto kPatienceWithThread = 2s;  // Counted from the latest answer.
constexpr auto kPatienceWithMask = 100ms;
constexpr auto kRound = 20ms;

constexpr Address kClosed = 0;
constexpr Address kOpenAndEmpty = 1;

using KernelMask = std::array<unsigned char, kKernelSignalSetBytes>;

// Keeps the dumping thread from being stopped: if its stopper then answered the roll call, each
// would wait for the other. The mask is not enough, since a masked thread may be frozen instead.
struct Shield {
  static Shield raise() {
    Shield shield{StopShield::raise(), {}};
    sigset_t all;
    std::memset(&all, 0xff, sizeof all);
    sigdelset(&all, SIGSEGV);
    change_signal_mask(SIG_BLOCK, &all, &shield.old_mask);
    return shield;
  }
  void lower() const {
    change_signal_mask(SIG_SETMASK, &old_mask, nullptr);
    from_stops.lower();
  }

  StopShield from_stops;
  KernelMask old_mask;
};

constinit std::atomic<std::uint32_t> turn_holder{0};
constinit Shield holders_shield{};
constinit std::atomic<Address> new_answers{kClosed};
constinit std::atomic<std::uint32_t> answer_count{0};

// As little of the program's own action as calling and restoring it needs.
struct SavedAction {
  std::atomic<void (*)(int)> handler;
  std::atomic<int> flags;
  KernelMask mask;
};
constinit SavedAction program_action{};

void pass_on(int signal, siginfo_t* info, void* context) {
  struct sigaction action = {};
  action.sa_handler = program_action.handler;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  (program_action.flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, info, context)
                                           : action.sa_handler(signal);
}

void answer_roll_call(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_QUEUE || (info->si_value.sival_int & ~0xff) != kOurMark) {
    return pass_on(signal, info, context);
  }
  RollCall::Answer own{nullptr, current_thread_id(), Thread::current(), context,
                       static_cast<char>(info->si_value.sival_int)};
  Address head = new_answers.load(std::memory_order_relaxed);
  do {
    if (head == kClosed) return;
    own.next = head == kOpenAndEmpty ? nullptr : pointer_to<RollCall::Answer>(head);
  } while (!new_answers.compare_exchange_weak(head, address_of(&own), std::memory_order_release,
                                              std::memory_order_relaxed));
  answer_count.fetch_add(1, std::memory_order_release);
  wake_one(answer_count);
  while (own.released.load(std::memory_order_acquire) == 0) wait_on_address(own.released, 0);
}

void install_handler() {
  struct sigaction old = {};
  sigaction(kSignal, nullptr, &old);
  // Inherited by a child that was forked meanwhile.
  if (old.sa_sigaction == answer_roll_call) return;
  program_action.handler = old.sa_handler;
  program_action.flags = old.sa_flags;
  std::memcpy(&program_action.mask, &old.sa_mask, sizeof program_action.mask);

  struct sigaction ours = {};
  ours.sa_sigaction = answer_roll_call;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  // Nothing may jump out from under an answer, not even libc's cancellation, which sigfillset would
  // leave open. But a collection need not wait for the dump.
  std::memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
  sigdelset(&ours.sa_mask, stop_signal());
  sigaction(kSignal, &ours, nullptr);
}

void restore_handler() {
  struct sigaction old = {};
  old.sa_handler = program_action.handler;
  old.sa_flags = program_action.flags;
  std::memcpy(&old.sa_mask, &program_action.mask, sizeof program_action.mask);
  sigaction(kSignal, &old, nullptr);
}

bool send_call(NativeId id, char state) {
  siginfo_t info = {};
  info.si_signo = kSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = process_id();
  info.si_value.sival_int = kOurMark | static_cast<unsigned char>(state);
  return system_call(SYS_rt_tgsigqueueinfo, info.si_pid, static_cast<pid_t>(id), kSignal, &info) ==
         0;
}

struct TaskPosition {
  std::optional<std::uint64_t> system_call;
  Address sp = 0;
  Address ip = 0;
};

// Nothing unless the thread sleeps. The line is the call's number, its arguments, then sp and ip.
std::optional<TaskPosition> read_task_position(NativeId id) {
  TaskPosition position;
  for_each_task_line(id, "syscall", [&](std::string_view line) {
    position.system_call = leading_number(take_field(line));
    while (line.starts_with("0x")) {
      line.remove_prefix(2);
      position.sp = std::exchange(position.ip, leading_number(take_field(line), 16).value_or(0));
    }
    return false;
  });
  return position.sp != 0 ? std::optional(position) : std::nullopt;
}

// Its mask looks open, but it would take our signal for one of the program's.
bool waits_for_signals(NativeId id) {
  const std::optional position = read_task_position(id);
#ifdef SYS_rt_sigtimedwait_time64
  if (position && position->system_call == SYS_rt_sigtimedwait_time64) return true;
#endif
  return position && position->system_call == SYS_rt_sigtimedwait;
}

std::string_view describe_state(char letter) {
  if (letter == 'R') return "running";
  if (letter == 'S') return "sleeping";
  if (letter == 'D') return "uninterruptible";
  if (letter == 'T' || letter == 't') return "stopped";
  if (letter == 'Z' || letter == 'X') return "exited";
  return "unknown";
}

}  // namespace

bool RollCall::take_turn() {
  const auto self = static_cast<std::uint32_t>(current_thread_id());
  const auto deadline = monotonic_time() + kPatienceWithDump;
  for (std::uint32_t holder = 0;;) {
    const Shield shield = Shield::raise();
    if (turn_holder.compare_exchange_strong(holder, self)) {
      holders_shield = shield;
      return true;
    }
    shield.lower();
    if (holder == self || monotonic_time() > deadline) return false;
    // A holder that does not exist is one of the parent process's, and is replaced.
    if (!thread_exists(holder)) continue;
    wait_on_address(turn_holder, holder, kRound);
    holder = 0;
  }
}

void RollCall::end_turn() {
  const Shield shield = holders_shield;
  turn_holder.store(0, std::memory_order_release);
  wake_all(turn_holder);
  shield.lower();
}

// It goes in rounds, so that threads which were starting, or briefly masked, are met as well.
RollCall::RollCall() {
  new_answers.store(kOpenAndEmpty, std::memory_order_release);
  install_handler();
  const auto start = monotonic_time();
  for (auto latest = start; monotonic_time() - latest < kPatienceWithThread;) {
    const std::uint32_t before = answer_count.load(std::memory_order_acquire);
    const unsigned missing = call_missing(monotonic_time() - start < kPatienceWithMask);
    if (missing == 0) break;
    for (const auto round_end = monotonic_time() + kRound; monotonic_time() < round_end;) {
      const std::uint32_t count = answer_count.load(std::memory_order_acquire);
      if (count - before >= missing) break;
      wait_on_address(answer_count, count, kRound);
    }
    if (collect(pointer_to<Answer>(new_answers.exchange(kOpenAndEmpty))) != 0) {
      latest = monotonic_time();
    }
  }
  collect(pointer_to<Answer>(new_answers.exchange(kClosed)));
}

unsigned RollCall::call_missing(bool wait_for_masked) {
  const NativeId self = current_thread_id();
  unsigned missing = 0;
  for_each_thread_in_process([&](NativeId id) {
    if (id == self || find(id) != nullptr) return;
    const std::optional status = read_task_status(id, kSignal);
    if (!status || describe_state(status->state) == "exited") return;
    if (status->blocks_signal) {
      missing += wait_for_masked ? 1 : 0;
    } else if (!waits_for_signals(id) && send_call(id, status->state)) {
      ++missing;
    }
  });
  return missing;
}

unsigned RollCall::collect(Answer* answers) {
  unsigned count = 0;
  for (; address_of(answers) > kOpenAndEmpty; ++count) {
    Answer& first = *answers;
    answers = first.next;
    first.next = std::exchange(buckets_[first.id % kBuckets], &first);
  }
  return count;
}

const RollCall::Answer* RollCall::find(NativeId id) const {
  const Answer* found = buckets_[id % kBuckets];
  while (found != nullptr && found->id != id) found = found->next;
  return found;
}

bool RollCall::for_each(const Context& own, FunctionRef<void(const ThreadSighting&)> visit) const {
  const NativeId self = current_thread_id();
  ThreadName name = {};
  system_call(SYS_prctl, PR_GET_NAME, name.data());
  visit({self, name.data(), "running", Thread::current(), ThreadSighting::Registers::kAll, own});

  bool listed = false;
  for_each_thread_in_process([&](NativeId id) {
    listed = true;
    const std::optional status = id == self ? std::nullopt : read_task_status(id, kSignal);
    if (!status) return;
    name = thread_name(id);
    ThreadSighting sighting{id, name.data(), describe_state(status->state), nullptr, {}, {}};
    sighting.registers = ThreadSighting::Registers::kNone;
    if (const Answer* answered = find(id)) {
      sighting.state = describe_state(answered->state);
      sighting.thread = answered->thread;
      sighting.registers = ThreadSighting::Registers::kAll;
      sighting.context = Context::from_signal(answered->system_context);
    } else if (const std::optional position = read_task_position(id)) {
      sighting.registers = ThreadSighting::Registers::kPosition;
      sighting.context.set_ip(position->ip);
      sighting.context.set_sp(position->sp);
      sighting.context.interrupted = true;
    }
    visit(sighting);
  });
  return listed;
}

void RollCall::dismiss() {
  restore_handler();
  for (Answer*& bucket : buckets_) {
    while (Answer* first = bucket) {
      bucket = first->next;
      // The answer may be gone after the store. Waking its old address does no harm.
      first->released.store(1, std::memory_order_release);
      wake_one(first->released);
    }
  }
}

}  // namespace stillpoint::os
