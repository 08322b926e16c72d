// Another thread's thread-local variables and thread-specific values, under musl
//
// Every module's block is reached through the thread's dynamic thread vector: entry 0 counts the
// modules and entry n is the block of module n. dlopen gives every thread its block before it
// returns, and neither a block nor a vector is freed while the thread lives.

#include "os/linux/musl/thread_locals.hpp"

#include <atomic>
#include <climits>

#include "base/check.hpp"
#include "os/linux/careful_read.hpp"
#include "os/linux/cpu_glue.hpp"
#include "os/linux/musl/module_list.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kWord = sizeof(Address);

// The sizes of the first settled modules' blocks, which are read without asking the kernel.
constexpr std::size_t kMaxNoted = 64;
constinit std::atomic<std::size_t> noted_bytes[kMaxNoted];
constinit std::atomic<std::size_t> noted_count{0};

constinit std::size_t key_values_offset = 0;  // Of the pointer to them, in the descriptor.

}  // namespace

void musl::find_key_values(pthread_key_t key) {
  constexpr std::size_t kWordsToTry = 32;
  const auto follows = [key](Address values, const void* value) {
    pthread_setspecific(key, value);
    return try_read(values + key * kWord) == address_of(value);
  };
  for (std::size_t offset = 0; offset < kWordsToTry * kWord; offset += kWord) {
    const Address values = cpu::racy_word_at(pthread_self() + offset);
    if (follows(values, &key_values_offset) && follows(values, nullptr)) {
      key_values_offset = offset;
      return;
    }
  }
  fail("this musl keeps thread-specific values in an unknown place");
}

void musl::note_settled_thread_locals() {
  for_each_module([](const ListedModule& module) {
    const std::size_t count = noted_count.load(std::memory_order_relaxed);
    if (module.is_settled && module.tls_id == count + 1 && count < kMaxNoted) {
      noted_bytes[count] = module.image.segment_of_type(PT_TLS).size();
      noted_count.store(count + 1, std::memory_order_release);
    }
    return module.is_settled;
  });
}

void visit_static_thread_locals(NativeHandle thread, AddressRange scanned, RangeVisitor visit) {
  const auto visit_block = [&](Address begin, std::size_t bytes) {
    const AddressRange block{begin, begin + bytes};
    if (begin != 0 && !scanned.contains(block)) visit(block);
  };
  const std::size_t count = noted_count.load(std::memory_order_acquire);
  const Address vector = cpu::racy_word_at(dtv_slot_of(thread));
  for (std::size_t index = 0; index < count; ++index) {
    visit_block(cpu::racy_word_at(vector + (index + 1) * kWord), noted_bytes[index]);
  }
  visit_block(cpu::racy_word_at(thread + key_values_offset), PTHREAD_KEYS_MAX * kWord);
}

void for_each_dynamic_tls(FunctionRef<void(const DynamicTls&)> visit) {
  const std::size_t noted = noted_count.load(std::memory_order_acquire);
  musl::for_each_module([&](const musl::ListedModule& module) {
    if (module.tls_id > noted) visit({module.tls_id, module.image.segment_of_type(PT_TLS).size()});
    return true;
  });
}

// The module's dlopen may be under way, or may have failed since.
void visit_dynamic_thread_locals(NativeHandle thread, const DynamicTls& module,
                                 RangeVisitor visit) {
  const Address vector = cpu::racy_word_at(dtv_slot_of(thread));
  if (module.module_id > cpu::racy_word_at(vector)) return;
  const Address block = cpu::racy_word_at(vector + module.module_id * kWord);
  visit_copy({block, block + module.bytes}, visit);
}

}  // namespace stillpoint::os
