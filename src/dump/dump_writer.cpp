#include "dump/dump_writer.hpp"

#include <algorithm>

#include "os/dump_file.hpp"
#include "os/module_lookup.hpp"
#include "unwind/unwinder.hpp"

namespace stillpoint {
namespace {

// Of a deeper stack, the frames in between are counted and left out.
constexpr std::size_t kInnermostFrames = 224;
constexpr std::size_t kOutermostFrames = 32;

constexpr std::size_t kMaxBuildIdBytes = 64;

using Registers = os::ThreadSighting::Registers;

class DumpWriter {
 public:
  DumpWriter(JsonOutput& out, const os::Crash* crash)
      : out_(out), crash_(crash), executable_(os::executable_path(executable_buffer_)) {}

  void write_header() {
    out_ << R"({"format":"stillpoint-dump","version":)" << kDumpVersion;
    out_.mark("");
    out_ << R"(,"cpu":)" << Quoted{cpu::kName} << R"(,"pid":)" << os::current_process_id();
    if (crash_ != nullptr) {
      out_ << R"(,"signal":{"number":)" << crash_->signal << R"(,"name":)" << Quoted{crash_->name}
           << R"(,"code":)" << crash_->code;
      if (crash_->address) out_ << R"(,"address":)" << QuotedHex{*crash_->address};
      out_ << "}";
    }
    out_.mark("");
    out_ << R"(,"executable":)" << Quoted{executable_} << R"(,"threads":[)";
    out_.mark("]");
  }

  void write_thread(const os::ThreadSighting& sighting) {
    if (out_.is_full()) return;
    const bool is_first = thread_count_++ == 0;
    const Thread* thread = sighting.thread;
    const ThreadName given = thread != nullptr ? thread->peek_name() : ThreadName{};
    out_ << (is_first ? "\n" : ",\n") << R"({"id":)" << sighting.id << R"(,"name":)"
         << Quoted{given[0] != '\0' ? given.data() : sighting.name} << R"(,"state":)"
         << Quoted{sighting.state};
    if (thread != nullptr) out_ << R"(,"runtime_state":)" << Quoted{name_of(thread->state())};
    out_ << R"(,"crashed":)" << (is_first && crash_ != nullptr) << R"(,"answered":)"
         << (sighting.registers == Registers::kAll);
    out_.mark("}]");
    write_context(sighting);
    out_ << R"(,"frames":[)";
    out_.mark("]}]");
    if (sighting.registers != Registers::kNone) {
      write_frames(sighting);
    } else {
      out_ << "]";
    }
    out_ << "}";
    out_.mark("]");
    out_.flush();
  }

 private:
  void write_context(const os::ThreadSighting& sighting) {
    if (sighting.registers == Registers::kNone) {
      out_ << R"(,"ctx":null)";
      return;
    }
    const Context& context = sighting.context;
    const bool has_all = sighting.registers == Registers::kAll;
    out_ << R"(,"ctx":{"IP":)" << QuotedHex{context.ip()} << R"(,"SP":)" << QuotedHex{context.sp()};
    if (!has_all) out_ << R"(,"BP":null)";
    for (unsigned number = 0; has_all && number < cpu::kRegisterCount; ++number) {
      if (number == cpu::kInstructionPointer || number == cpu::kStackPointer) continue;
      if (!context.interrupted && !cpu::is_preserved(number)) continue;
      out_ << "," << Quoted{cpu::kRegisterNames[number]} << ":" << QuotedHex{context.get(number)};
    }
    out_ << "}";
  }

  SP_NOINLINE static bool advance(Unwinder& unwinder) { return unwinder.next(); }

  void write_frames(const os::ThreadSighting& sighting) {
    Unwinder unwinder(sighting.context, sighting.thread);
    if (sighting.registers == Registers::kPosition) unwinder.forget_other_registers();
    std::size_t total = 0;
    for (Unwinder counter = unwinder; advance(counter);) ++total;

    // A thread that did not answer may have moved, so the second walk is bounded by the first.
    for (std::size_t index = 0; !out_.is_full() && advance(unwinder) && index < total; ++index) {
      if (index >= kInnermostFrames && index + kOutermostFrames < total) continue;
      out_ << (index == 0 ? "\n " : ",\n ");
      write_frame(unwinder.frame(), index);
      out_.mark("]}]");
    }
    out_ << R"(],"frame_count":)" << total << R"(,"end":)" << Quoted{name_of(unwinder.end())};
  }

  void write_frame(const Frame& frame, std::size_t index) {
    out_ << R"({"index":)" << index << R"(,"kind":)" << Quoted{name_of(frame.kind())} << R"(,"ip":)"
         << QuotedHex{frame.ip()} << R"(,"sp":)" << QuotedHex{frame.sp()};
    if (frame.interrupted()) out_ << R"(,"interrupted":true)";
    if (const CodeInfo* code = frame.code()) {
      out_ << R"(,"offset":)" << QuotedHex{frame.ip() - code->range.begin} << R"(,"symbol":)"
           << Quoted{code->name};
    } else if (os::LoadedModule module; module.find(frame.instruction())) {
      const std::string_view path = module.path();
      out_ << R"(,"module":)" << Quoted{path.empty() ? executable_ : path};
      write_build_id(module.build_id());
      out_ << R"(,"offset":)" << QuotedHex{frame.ip() - module.bias()};
      const std::string_view symbol = symbol_at(module, frame.instruction());
      if (!symbol.empty()) out_ << R"(,"symbol":)" << Quoted{symbol};
    }
    out_ << "}";
  }

  void write_build_id(std::span<const std::uint8_t> id) {
    if (id.empty() || id.size() > kMaxBuildIdBytes) return;
    char digits[2 * kMaxBuildIdBytes];
    for (std::size_t i = 0; i < 2 * id.size(); ++i) {
      digits[i] = "0123456789abcdef"[(id[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 15];
    }
    out_ << R"(,"build_id":)" << Quoted{{digits, 2 * id.size()}};
  }

  // Threads, and the frames of a recursion, repeat a few addresses many times.
  std::string_view symbol_at(const os::LoadedModule& module, Address address) {
    KnownSymbol& known = symbols_[address % std::size(symbols_)];
    if (known.address != address) known = {address, module.symbol_at(address)};
    return known.name;
  }

  struct KnownSymbol {
    Address address = 0;
    std::string_view name;
  };

  JsonOutput& out_;
  const os::Crash* crash_;
  char executable_buffer_[os::kMaxPathBytes];
  std::string_view executable_;
  std::size_t thread_count_ = 0;
  KnownSymbol symbols_[127];
};

}  // namespace

DumpStatus write_dump(JsonOutput& out, const os::RollCall& threads, const Context& own,
                      const os::Crash* crash) {
  DumpWriter writer(out, crash);
  writer.write_header();
  const bool listed =
      threads.for_each(own, [&](const os::ThreadSighting& thread) { writer.write_thread(thread); });
  out << (listed ? "\n]" : "\n],\"other_threads_unknown\":true");
  out.mark("");
  return out.finish();
}

}  // namespace stillpoint
