// There is no signal stack here. A second stack was turned down because the system delivers the
// exception on the first in any case, and its unwinder refuses to cross from one to another.
#include "os/windows/stack_guard.hpp"

#include <algorithm>

#include "os/fault_delivery.hpp"
#include "os/known_stack.hpp"
#include "os/thread_memory.hpp"
#include "os/windows/win32.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kPage = 4096;
constexpr std::size_t kLeastBelowGuard = kFaultRoomBytes + 4 * kPage;
constexpr std::size_t kLeastReserve = 64 << 10;
constexpr std::size_t kUsualReserve = 128 << 10;

NT_TIB& own_block() { return *reinterpret_cast<NT_TIB*>(NtCurrentTeb()); }

ULONG current_reserve() {
  ULONG bytes = 0;  // Zero only asks.
  SetThreadStackGuarantee(&bytes);
  return bytes;
}

// The last page is never usable, and the reserve lies above it.
Address end_of_reserve(AddressRange stack) { return stack.begin + kPage + current_reserve(); }

}  // namespace

bool has_room_for_fault(Address top) {
  const AddressRange stack = known_own_stack(top);
  if (stack.contains(top)) return top - stack.begin >= kPage + kFaultRoomBytes;
  return is_readable({top - kFaultRoomBytes, top});
}

bool is_in_ungrown_stack(Address address) {
  const Address lowest = end_of_reserve(known_own_stack(address)) + 2 * kPage;
  return AddressRange{lowest, address_of(own_block().StackLimit)}.contains(address);
}

void grow_stack_to(Address address) {
  for (Address page = address_of(own_block().StackLimit); page > address; page -= kPage) {
    static_cast<void>(*pointer_to<volatile char>(page - 1));
  }
}

// The guard is the whole reserve, so that no frame steps over it. A frame that catches the overflow
// from inside the reserve leaves it shorter, until a later one does from further out.
void stillpoint_restore_stack_guard() {
  constexpr std::size_t kOwnCalls = 2048;
  const char here = 0;
  const AddressRange stack = known_own_stack(address_of(&here));
  const Address limit =
      std::min(end_of_reserve(stack), align_down(address_of(&here) - kOwnCalls, kPage));
  if (limit <= address_of(own_block().StackLimit) || limit < stack.begin + kLeastBelowGuard) return;

  // First, since whoever scans a stack from its limit must not meet the guard.
  own_block().StackLimit = pointer_to(limit);
  DWORD old_access = 0;
  const AddressRange guard{stack.begin + kPage, limit};
  VirtualProtect(pointer_to(guard.begin), guard.size(), PAGE_READWRITE | PAGE_GUARD, &old_access);
}

bool ensure_signal_stack() {
  const std::size_t quarter = align_down(known_own_stack(0).size() / 4, kPage);
  auto bytes = static_cast<ULONG>(std::clamp(quarter, kLeastReserve, kUsualReserve));
  if (current_reserve() < bytes && SetThreadStackGuarantee(&bytes) == 0) return false;
  stillpoint_restore_stack_guard();
  return true;
}

}  // namespace stillpoint::os
