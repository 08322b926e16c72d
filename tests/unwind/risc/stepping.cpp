// These CPUs let no program step itself. So an illegal instruction is put wherever the thread may
// go next, and its handler puts the real one back, calls that of SIGTRAP, and looks ahead again.
#include <stillpoint/memory.hpp>

#include <sys/mman.h>

#include <csignal>
#include <cstring>

#include "machine.hpp"

namespace stillpoint::testing {
namespace {

using namespace machine;

struct Trap {
  Address at;
  std::size_t bytes;  // Half an instruction is enough where instructions may be that short.
  Word replaced;
};

Trap traps[8];
unsigned trap_count = 0;
volatile bool is_stepping = false;
struct sigaction on_step;

// While traps are set, the C library may be among what holds them.
[[gnu::always_inline]] inline void copy(Address to, Address from, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += 2) {
    *pointer_to<volatile std::uint16_t>(to + i) = *pointer_to<volatile std::uint16_t>(from + i);
  }
}

void flush_caches(unsigned count) {
  for (const Trap& trap : std::span(traps, count)) {
    __builtin___clear_cache(pointer_to<char>(trap.at), pointer_to<char>(trap.at + trap.bytes));
  }
}

void plan_trap(Address target) {
  const Address at = cpu::code_address(target);
  const std::span planned(traps, trap_count);
  if (at == 0 || std::ranges::find(planned, at, &Trap::at) != planned.end()) return;
  mprotect(pointer_to(align_down(at, page_size())), 1, PROT_READ | PROT_WRITE | PROT_EXEC);
  Trap& trap = traps[trap_count++] = {at, decode(target, 0, {}).bytes, 0};
  copy(address_of(&trap.replaced), at, trap.bytes);
}

void set_traps() {
  for (const Trap& trap : std::span(traps, trap_count))
    copy(trap.at, address_of(kIllegal.data()), trap.bytes);
  flush_caches(trap_count);
}

// A signal makes a store-conditional fail, so all from its load on is one step.
void plan_step(const Context& context) {
  Address at = context.ip();
  for (bool is_linked = false;;) {
    Word word = 0;
    std::memcpy(&word, pointer_to(cpu::code_address(at)), sizeof word);
    const Decoded instruction = decode(at, word, context);
    plan_trap(instruction.target);
    if (instruction.kind == Decoded::kAlwaysJumps) return;
    at += instruction.bytes;
    is_linked |= instruction.kind == Decoded::kLoadLinked;
    if (!is_linked || instruction.kind == Decoded::kStoreConditional) return plan_trap(at);
  }
}

void on_trap(int, siginfo_t* info, void* system_context) {
  for (unsigned i = 0; i < trap_count; ++i)
    copy(traps[i].at, address_of(&traps[i].replaced), traps[i].bytes);
  flush_caches(std::exchange(trap_count, 0));
  if (!is_stepping) return;
  if ((on_step.sa_flags & SA_SIGINFO) != 0) {
    on_step.sa_sigaction(SIGTRAP, info, system_context);
  } else {
    on_step.sa_handler(SIGTRAP);
  }
  plan_step(Context::from_signal(system_context));
  set_traps();
}

}  // namespace

std::uint64_t run_chain_stepping(const Link* link) {
  sigaction(SIGTRAP, nullptr, &on_step);
  struct sigaction action = {};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
  is_stepping = true;
  plan_trap(reinterpret_cast<Address>(link->function));
  set_traps();
  const std::uint64_t result = run_chain(link);
  is_stepping = false;
  return result;
}

}  // namespace stillpoint::testing
