// The samples in the docs that are not whole programs, each among the names that it takes for
// granted. This is compiled and never linked.
#include <stillpoint/code_map.hpp>
#include <stillpoint/exceptions.hpp>
#include <stillpoint/faults.hpp>
#include <stillpoint/fiber.hpp>
#include <stillpoint/frame_rules.hpp>
#include <stillpoint/modules.hpp>
#include <stillpoint/report.hpp>
#include <stillpoint/system.hpp>
#include <stillpoint/threads.hpp>
#include <stillpoint/unwind.hpp>
#include <stillpoint/workers.hpp>

#include <ucontext.h>
#include <xbyak/xbyak.h>

// NOLINTBEGIN(bugprone-suspicious-include)
#include "threads-1.cpp"

void fail(const char* why = nullptr);

void out_of_memory();
void switch_fibers(void* stack, std::size_t bytes, ucontext_t& scheduler, ucontext_t& coroutine) {
#include "threads-2.cpp"
}

void drain_shared_queue(unsigned index);
void return_idle_memory();
void use_workers() {
#include "workers-1.cpp"
#include "workers-2.cpp"
}

struct Method {
  LandingPads pads_for(Address instruction, Exception& exception) const;
};

struct Assembler : Xbyak::CodeGenerator {
  std::size_t size() const { return getSize(); }
};

void register_method(Assembler& a, AddressRange range, Method* method) {
  using namespace Xbyak::util;
#include "unwinding-1.cpp"
}

void count(void* method);
void sample(Thread& thread) {
#include "unwinding-2.cpp"
}

void relocate(const Frame& frame);
void move_objects(const StoppedThread& stopped) {
#include "unwinding-3.cpp"
}

struct MyException {
  Exception header;
};
MyException& allocate_exception(FaultKind kind);
void die_unhandled(MyException& error, WalkEnd why);

#include "faults-1.cpp"

void start_catching() {
#include "faults-2.cpp"
}

#include "faults-3.cpp"
// NOLINTEND(bugprone-suspicious-include)
