// Interrupting a thread on Linux
//
// The stop signal does it, unless the thread blocks that signal or takes it with sigwait. For
// those there is a second route. libc keeps some signals for itself and leaves them out of every
// mask that a program sets, so one of those always gets through. Our handler for it stands in front
// of libc's and passes on whatever we did not send. A thread that has answered by that route is
// never sent the stop signal again. A thread that masks even that one, by a raw system call, is
// frozen from outside.

#include "os/interrupts.hpp"

#include <stillpoint/stop.hpp>

#include <climits>
#include <cstring>

#include "base/check.hpp"
#include "os/linux/freezer.hpp"
#include "os/linux/libc.hpp"
#include "os/linux/system_call.hpp"
#include "os/linux/text_file.hpp"

namespace stillpoint {
namespace os {
namespace {

constexpr int kReserveSignal = libc::kLastingSignal;

// For InterruptState::route, and as bits for in_flight.
enum Route : std::uint32_t { kByStopSignal = 0, kByReserveSignal = 1, kByFreezing = 2 };
constexpr std::uint32_t bit_of(Route route) { return 1U << route; }

// ThreadSanitizer defers the handlers that it knows of, and cannot bear one that it does not.
#if defined(__SANITIZE_THREAD__)
constexpr bool kMayBypassLibc = false;
#elif defined(__has_feature)
constexpr bool kMayBypassLibc = !__has_feature(thread_sanitizer);
#else
constexpr bool kMayBypassLibc = true;
#endif

// The kernel's own struct sigaction. libc's wrapper refuses to touch the reserve signal.
struct KernelAction {
#ifdef __mips__
  unsigned flags;
  void (*handler)(int, siginfo_t*, void*);
#else
  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
#ifndef __riscv
  void (*restorer)();
#endif
#endif
  unsigned char mask[kKernelSignalSetBytes];
};

constinit std::atomic<int> chosen_signal{SIGPWR};
constinit int handler_flags = SA_SIGINFO | SA_RESTART;
constinit std::atomic<InterruptHandler> interrupt_handler{nullptr};
InterruptState* (*state_of_current_thread)() = nullptr;
constinit std::atomic<void (*)(int, siginfo_t*, void*)> libc_handler{nullptr};

// Everything but faults, which would kill if blocked. Cancellation is among them: it must not
// unwind a thread that counts as stopped.
sigset_t asynchronous_signals() {
  sigset_t set;
  std::memset(&set, 0xff, sizeof set);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&set, fault);
  return set;
}

void answer(Route route, void* system_context) {
  const int saved_errno = errno;
  const InterruptHandler handler = interrupt_handler.load(std::memory_order_acquire);
  if (InterruptState* state = state_of_current_thread()) {
    // The kernel delivers the lower number first, so a stop signal still owed will never come.
    const std::uint32_t owed = state->in_flight.fetch_and(~bit_of(route)) & ~bit_of(route);
    if (route == kByReserveSignal && owed != 0) {
      state->route.store(route, std::memory_order_relaxed);
    } else {
      std::uint32_t freezing = kByFreezing;  // Signals reach it again.
      state->route.compare_exchange_strong(freezing, route, std::memory_order_relaxed);
    }
  }
  Context context = Context::from_signal(system_context);
  const stack_t& alternate = static_cast<const ucontext_t*>(system_context)->uc_stack;
  handler(context, AddressRange::of(alternate.ss_sp, alternate.ss_size));
  context.apply_to_signal(system_context);
  errno = saved_errno;
}

void on_stop_signal(int, siginfo_t*, void* system_context) {
  answer(kByStopSignal, system_context);
}

void on_reserve_signal(int signal, siginfo_t* info, void* system_context) {
  if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != &libc_handler) {
    libc_handler.load(std::memory_order_acquire)(signal, info, system_context);
    return;
  }
  // Left pending and blocked, the stop signal would survive an exec and kill the next program.
  sigdelset(&static_cast<ucontext_t*>(system_context)->uc_sigmask, stop_signal());
  answer(kByReserveSignal, system_context);
}

void claim_stop_signal() {
  struct sigaction action{};
  action.sa_sigaction = on_stop_signal;
  action.sa_flags = handler_flags;
  action.sa_mask = asynchronous_signals();
  SP_CHECK(sigaction(stop_signal(), &action, nullptr) == 0, "cannot handle signal ", stop_signal());
}

bool claim_reserve_signal() {
  if (!kMayBypassLibc) return false;
  if (libc_handler.load(std::memory_order_relaxed) != nullptr) return true;
  libc::install_lasting_handler();
  KernelAction action{};
  system_call(SYS_rt_sigaction, kReserveSignal, nullptr, &action, kKernelSignalSetBytes);
  if ((action.flags & SA_SIGINFO) == 0) return false;
  libc_handler.store(action.handler, std::memory_order_release);
  action.handler = on_reserve_signal;
  // The thread's own stack may be full. Older musl does not ask for this.
  action.flags |= SA_ONSTACK;
  const sigset_t mask = asynchronous_signals();
  std::memcpy(action.mask, &mask, sizeof action.mask);
  system_call(SYS_rt_sigaction, kReserveSignal, &action, nullptr, kKernelSignalSetBytes);
  return true;
}

Interruption send(NativeId id, InterruptState& state, Route route) {
  const auto thread = static_cast<pid_t>(id);
  const bool owed = (state.in_flight.fetch_or(bit_of(route)) & bit_of(route)) != 0;
  long result = 0;
  if (route == kByStopSignal) {
    result = system_call(SYS_tgkill, process_id(), thread, stop_signal());
  } else if (!owed) {  // This one queues, so a second would only use up the quota.
    siginfo_t info{};
    info.si_code = SI_QUEUE;
    info.si_value.sival_ptr = &libc_handler;
    result = system_call(SYS_rt_tgsigqueueinfo, process_id(), thread, kReserveSignal, &info);
  }
  if (result != 0) state.in_flight.fetch_and(~bit_of(route));
  return Interruption::kSent;
}

bool blocks(NativeId id, int signal) {
  return read_task_status(id, signal).value_or(TaskStatus{}).blocks_signal;
}

char scheduler_state(NativeId id) {
  return read_task_status(id, stop_signal()).value_or(TaskStatus{}).state;
}

// Our own handlers mask the reserve signal too, but they leave the faults alone.
bool masks_everything(NativeId id) {
  if (!kMayBypassLibc || !blocks(id, kReserveSignal) || !blocks(id, SIGSEGV)) return false;
  const char state = scheduler_state(id);
  return state == 'R' || state == 'S';
}

}  // namespace

// Not done at start-up: a program with one thread never needs it, and many reset every handler
// as they start.
void install_interrupt_handler(InterruptHandler handler, InterruptState* (*state_of_caller)()) {
  if (interrupt_handler.load(std::memory_order_relaxed) != nullptr) return;
  state_of_current_thread = state_of_caller;
  interrupt_handler.store(handler, std::memory_order_release);
  claim_stop_signal();
}

void interrupt_on_alternate_stacks() {
  handler_flags |= SA_ONSTACK;
  if (interrupt_handler.load(std::memory_order_relaxed) != nullptr) claim_stop_signal();
}

void allow_interrupts() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, stop_signal());
  change_signal_mask(SIG_UNBLOCK, &set, nullptr);
}

bool accepts_interrupts(NativeId id) { return !blocks(id, stop_signal()); }

Interruption interrupt(NativeId id, InterruptState& state, Urgency urgency, Context& frozen) {
  auto route = static_cast<Route>(state.route.load(std::memory_order_relaxed));
  if (route == kByFreezing || (urgency == Urgency::kForce && masks_everything(id))) {
    state.freezer = freeze_thread(id, frozen);
    route = state.freezer != nullptr ? kByFreezing : kByStopSignal;
    state.route.store(route, std::memory_order_relaxed);
    if (state.freezer != nullptr) return Interruption::kFrozen;
  }
  const bool unanswered = (state.in_flight.load() & bit_of(route)) != 0;
  if (urgency == Urgency::kFirst || !unanswered) return send(id, state, route);
  if (urgency >= Urgency::kOverdue && claim_reserve_signal()) {
    return send(id, state, kByReserveSignal);
  }
  return Interruption::kSent;
}

bool may_freeze(const InterruptState& state, Urgency urgency) {
  return urgency == Urgency::kForce || state.route.load(std::memory_order_relaxed) == kByFreezing;
}

void thaw(NativeId, InterruptState& state, const Context& context) {
  thaw_thread(static_cast<Freezer*>(std::exchange(state.freezer, nullptr)), context);
}

bool is_detained(NativeId id) {
  const char state = scheduler_state(id);
  return state == 'D' || state == 'T' || state == 't';
}

const char* explain_silence(NativeId id) {
  const char state = scheduler_state(id);
  if (state == 'D') return "it is in an uninterruptible wait in the kernel";
  if (state == 't' || state == 'T') return "a debugger or job control holds it";
  if (state == 'Z') return "it has exited without detaching";
  if (blocks(id, kReserveSignal)) return "it blocks every signal, and ptrace is not allowed";
  if (blocks(id, stop_signal())) return "it blocks the stop signal";
  return "it did not answer the stop signal";
}

void wait_serving_libc(FunctionRef<void()> wait) {
  const int bit = libc::kSetIdSignal - 1;  // sigaddset refuses this signal.
  unsigned long set[kKernelSignalSetBytes / sizeof(long)] = {};
  set[bit / LONG_BIT] = 1UL << (bit % LONG_BIT);
  sigset_t previous;
  change_signal_mask(SIG_UNBLOCK, set, &previous);
  wait();
  change_signal_mask(SIG_SETMASK, &previous, nullptr);
}

InterruptsHeld::InterruptsHeld() {
  static_assert(sizeof saved_ >= kKernelSignalSetBytes);
  const sigset_t set = asynchronous_signals();
  change_signal_mask(SIG_BLOCK, &set, saved_);
}

InterruptsHeld::~InterruptsHeld() { change_signal_mask(SIG_SETMASK, saved_, nullptr); }

}  // namespace os

int stop_signal() { return os::chosen_signal.load(std::memory_order_relaxed); }

bool set_stop_signal(int signal) {
  if (signal == stop_signal()) return true;
  const sigset_t usable = os::asynchronous_signals();
  const bool is_libcs = signal >= os::libc::kFirstPrivateSignal && signal < SIGRTMIN;
  if (signal <= 0 || signal > SIGRTMAX || is_libcs || signal == SIGKILL || signal == SIGSTOP ||
      sigismember(&usable, signal) != 1 || os::interrupt_handler.load() != nullptr) {
    return false;
  }
  os::chosen_signal.store(signal, std::memory_order_relaxed);
  return true;
}

}  // namespace stillpoint
