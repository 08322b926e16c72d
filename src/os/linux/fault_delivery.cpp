// One handler serves faults and crashes. It offers the signal to the filter, then to whoever had
// the signal before, and reports a crash only when the process is going to die of it.
//
// Someone who installs a handler after ours may chain to ours. If we then install again, in front,
// one saved action would make a ring. So each installation has an entry point of its own, which
// knows the action that it replaced.
#include "os/fault_delivery.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/sync.hpp>

#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>

#include "os/linux/emulator.hpp"
#include "os/linux/libc.hpp"
#include "os/linux/system_call.hpp"
#include "os/threads.hpp"

namespace stillpoint::os {
namespace {

// Wrappers, our own preload shim's among them, hide and restore handlers in ways that would keep a
// dying process alive.
using libc::unwrapped_sigaction;

struct FatalSignal {
  int number;
  char name[8];
};

// The first kFaultSignals are those that an instruction of generated code can raise.
constexpr FatalSignal kSignals[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
                                    {SIGILL, "SIGILL"},   {SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"},
                                    {SIGABRT, "SIGABRT"}};
constexpr std::size_t kFaultSignals = 4;
constexpr unsigned kMaxInstallations = 8;

struct Chain {
  unsigned length;
  struct sigaction replaced[kMaxInstallations];
};

constinit Mutex install_lock;
constinit std::atomic<Chain*> chains{nullptr};  // One for each of kSignals.
constinit std::atomic<FaultFilter> fault_filter{nullptr};
constinit std::atomic<CrashReporter> crash_reporter{nullptr};

std::size_t index_of(int signal) {
  return std::ranges::find(kSignals, signal, &FatalSignal::number) - kSignals;
}

bool is_from_instruction(const siginfo_t& info) { return info.si_code > 0; }

// With libc's own, which sigfillset leaves out: a stop may come by one of those.
void block_all_signals(sigset_t* old = nullptr) {
  sigset_t all;
  std::memset(&all, 0xff, sizeof all);
  change_signal_mask(SIG_BLOCK, &all, old);
}

std::optional<HardwareFault::Cause> cause_of(int signal, const siginfo_t& info) {
  if (!is_from_instruction(info)) return std::nullopt;
  if (signal == SIGILL) return HardwareFault::Cause::kIllegalInstruction;  // SI_KERNEL on MIPS.
  // SI_KERNEL comes with no address: a protection fault, say, on a pointer with stray high bits.
  if (info.si_code == SI_KERNEL) return std::nullopt;
  if (signal == SIGSEGV || signal == SIGBUS) return HardwareFault::Cause::kAccess;
  if (signal == SIGFPE && (info.si_code == FPE_INTDIV || info.si_code == FPE_INTOVF)) {
    return HardwareFault::Cause::kDivision;
  }
  return std::nullopt;
}

void report_crash(int signal, const siginfo_t& info, const void* system_context) {
  const CrashReporter reporter = crash_reporter.load(std::memory_order_acquire);
  if (reporter == nullptr) return;
  block_all_signals();
  const bool has_address = is_from_instruction(info) && info.si_code != SI_KERNEL;
  reporter({signal, info.si_code, kSignals[index_of(signal)].name,
            has_address ? std::optional(address_of(info.si_addr)) : std::nullopt,
            Context::from_signal(system_context)});
}

// The same signal with the same details arrives again as the handler returns, so the exit status
// and the core file are what they would have been.
void die_on_return(int signal, siginfo_t* info, ucontext_t& context) {
  struct sigaction by_default = {};
  unwrapped_sigaction(signal, &by_default, nullptr);
  sigdelset(&context.uc_sigmask, signal);
  const auto self = static_cast<pid_t>(current_thread_id());
  // qemu would take the details of a fault for a fault of its own.
  if (is_emulated() || system_call(SYS_rt_tgsigqueueinfo, process_id(), self, signal, info) != 0) {
    system_call(SYS_tgkill, process_id(), self, signal);
  }
}

// Does for the earlier handler what the kernel would have.
void call_earlier(struct sigaction& saved, int signal, siginfo_t* info, ucontext_t& context) {
  const struct sigaction earlier = saved;
  if ((earlier.sa_flags & SA_RESETHAND) != 0) saved.sa_handler = SIG_DFL;
  sigset_t mask = earlier.sa_mask;
  const auto* blocked = reinterpret_cast<const unsigned char*>(&context.uc_sigmask);
  for (std::size_t i = 0; i < kKernelSignalSetBytes; ++i) {
    reinterpret_cast<unsigned char*>(&mask)[i] |= blocked[i];
  }
  if ((earlier.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
  change_signal_mask(SIG_SETMASK, &mask, nullptr);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(signal, info, &context);
  } else {
    earlier.sa_handler(signal);
  }
}

[[gnu::noinline]] void handle(unsigned installation, int signal, siginfo_t* info, void* opaque) {
  if (offer_to_fault_filter(signal, info, opaque)) return;
  auto& context = *static_cast<ucontext_t*>(opaque);
  Chain& chain = chains.load(std::memory_order_acquire)[index_of(signal)];
  struct sigaction& earlier = chain.replaced[installation];

  if (earlier.sa_handler == SIG_IGN && !is_from_instruction(*info)) return;
  if (earlier.sa_handler != SIG_IGN && earlier.sa_handler != SIG_DFL) {
    call_earlier(earlier, signal, info, context);
    // A handler gives up by restoring the default action and letting the signal come again.
    if (crash_reporter.load(std::memory_order_relaxed) == nullptr) return;
    struct sigaction now = {};
    unwrapped_sigaction(signal, nullptr, &now);
    sigset_t pending = {};
    system_call(SYS_rt_sigpending, &pending, kKernelSignalSetBytes);
    const bool comes_again = sigismember(&pending, signal) == 1 ||
                             (is_from_instruction(*info) && index_of(signal) < kFaultSignals);
    if (now.sa_handler != SIG_DFL || !comes_again) return;
  }
  report_crash(signal, *info, opaque);
  die_on_return(signal, info, context);
}

using Handler = void (*)(int, siginfo_t*, void*);

template <unsigned kInstallation = 0>
Handler entry_point(unsigned installation) {
  if constexpr (kInstallation + 1 < kMaxInstallations) {
    if (installation != kInstallation) return entry_point<kInstallation + 1>(installation);
  }
  return [](int signal, siginfo_t* info, void* context) {
    handle(kInstallation, signal, info, context);
  };
}

bool install_for(int signal, Chain& chain) {
  struct sigaction current = {};
  unwrapped_sigaction(signal, nullptr, &current);
  for (unsigned installation = 0; installation < chain.length; ++installation) {
    if (current.sa_sigaction != entry_point(installation)) continue;
    chain.length = installation + 1;  // Whatever came later has been removed.
    return true;
  }
  if (current.sa_handler == SIG_DFL) chain.length = 0;
  if (chain.length == kMaxInstallations) return false;
  chain.replaced[chain.length] = current;

  struct sigaction ours = {};
  ours.sa_sigaction = entry_point(chain.length++);
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&ours.sa_mask);
  return unwrapped_sigaction(signal, &ours, nullptr) == 0;
}

bool install(std::size_t signal_count) {
  const ScopedLock lock(install_lock);
  if (chains == nullptr)
    chains = static_cast<Chain*>(map_pages(std::size(kSignals) * sizeof(Chain)));
  if (chains == nullptr) return false;
  for (std::size_t i = 0; i < signal_count; ++i) {
    if (!install_for(kSignals[i].number, chains[i])) return false;
  }
  return true;
}

}  // namespace

bool install_fault_filter(FaultFilter filter) {
  fault_filter.store(filter, std::memory_order_release);
  return install(kFaultSignals);
}

bool install_crash_reporter(CrashReporter reporter) {
  crash_reporter.store(reporter, std::memory_order_release);
  return install(std::size(kSignals));
}

bool offer_to_fault_filter(int signal, void* signal_info, void* system_context) {
  const FaultFilter filter = fault_filter.load(std::memory_order_acquire);
  const auto& info = *static_cast<const siginfo_t*>(signal_info);
  const std::optional cause = cause_of(signal, info);
  if (filter == nullptr || !cause) return false;

  // Another's handler may have called us with signals open. Returning from it restores the mask.
  sigset_t old_mask;
  block_all_signals(&old_mask);
  const stack_t& stack = static_cast<const ucontext_t*>(system_context)->uc_stack;
  HardwareFault fault{*cause, address_of(info.si_addr), Context::from_signal(system_context),
                      AddressRange::of(stack.ss_sp, stack.ss_size)};
  if (!filter(fault)) {
    change_signal_mask(SIG_SETMASK, &old_mask, nullptr);
    return false;
  }
  fault.context.apply_to_signal(system_context);
  return true;
}

}  // namespace stillpoint::os
