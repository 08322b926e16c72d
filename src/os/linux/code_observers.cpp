#include "os/code_observers.hpp"

#include <stillpoint/export.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "base/text_writer.hpp"
#include "os/dump_file.hpp"
#include "os/linux/system_call.hpp"

// gdb's JIT interface. It finds these two by name, and only if they are global.
extern "C" {

struct DebuggerEntry {
  DebuggerEntry* next;
  DebuggerEntry* previous;
  const void* object_file;
  std::uint64_t object_size;
};

struct DebuggerList {
  std::uint32_t version;
  std::uint32_t action;
  DebuggerEntry* subject;
  DebuggerEntry* first;
};

STILLPOINT_API DebuggerList __jit_debug_descriptor = {1, 0, nullptr, nullptr};

[[gnu::noinline]] STILLPOINT_API void __jit_debug_register_code() { asm volatile("" ::: "memory"); }

extern const ElfW(Ehdr) __ehdr_start [[gnu::visibility("hidden")]];  // This library's own.
}

namespace stillpoint::os {
namespace {

using FrameFunction = void (*)(void*);
constinit std::atomic<FrameFunction> register_frame{nullptr};
constinit std::atomic<FrameFunction> deregister_frame{nullptr};

// The pair that the program's own exceptions use, or else the pair that they would load.
bool bind_frame_functions(void* library) {
  void* add = dlsym(library, "__register_frame");
  void* remove = dlsym(library, "__deregister_frame");
  if (add == nullptr || remove == nullptr) return false;
  deregister_frame = reinterpret_cast<FrameFunction>(remove);
  register_frame = reinterpret_cast<FrameFunction>(add);
  return true;
}

// Our own descriptor, even if another JIT in the process exports one that would take its place.
[[gnu::alias("__jit_debug_descriptor")]] extern DebuggerList debugger_list;

enum DebuggerAction : std::uint32_t { kAdded = 1, kRemoved = 2 };

void notify_debugger(DebuggerAction action, DebuggerEntry* entry) {
  debugger_list.action = action;
  debugger_list.subject = entry;
  __jit_debug_register_code();
}

enum Section : unsigned { kNone, kText, kFrames, kSymbols, kStrings, kSectionCount };
constexpr char kSectionNames[] = "\0.text\0.eh_frame\0.symtab\0.strtab";

// An object file with one function. After it come .eh_frame, then the sections' names and its own.
struct ObjectFile {
  ElfW(Ehdr) header;
  ElfW(Shdr) sections[kSectionCount];
  ElfW(Sym) symbols[2];
};

std::size_t object_size(const ObservedCode& code) {
  return sizeof(ObjectFile) + code.eh_frame.size() + sizeof kSectionNames + code.name.size() + 1;
}

// `file` is zeroed and has room for object_size().
void write_object(const ObservedCode& code, ObjectFile& file) {
  ElfW(Ehdr)& header = file.header;
  std::memcpy(header.e_ident, __ehdr_start.e_ident, EI_NIDENT);
  header.e_type = ET_EXEC;
  header.e_machine = __ehdr_start.e_machine;
  header.e_flags = __ehdr_start.e_flags;
  header.e_version = EV_CURRENT;
  header.e_ehsize = sizeof header;
  header.e_shoff = offsetof(ObjectFile, sections);
  header.e_shentsize = sizeof(ElfW(Shdr));
  header.e_shnum = kSectionCount;
  header.e_shstrndx = kStrings;

  std::size_t name = 1;
  const auto add = [&](Section index, unsigned type, std::size_t offset, std::size_t size) {
    ElfW(Shdr)& section = file.sections[index];
    section.sh_name = name;
    section.sh_type = type;
    section.sh_offset = offset;
    section.sh_size = size;
    section.sh_addralign = 1;
    name += std::strlen(kSectionNames + name) + 1;
  };
  const std::size_t strings = sizeof file + code.eh_frame.size();
  add(kText, SHT_NOBITS, 0, code.range.size());
  add(kFrames, SHT_PROGBITS, sizeof file, code.eh_frame.size());
  add(kSymbols, SHT_SYMTAB, offsetof(ObjectFile, symbols), sizeof file.symbols);
  add(kStrings, SHT_STRTAB, strings, object_size(code) - strings);
  file.sections[kText].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
  file.sections[kText].sh_addr = code.range.begin;
  file.sections[kSymbols].sh_link = kStrings;
  file.sections[kSymbols].sh_info = 1;  // The first global symbol.
  file.sections[kSymbols].sh_entsize = sizeof(ElfW(Sym));

  ElfW(Sym)& function = file.symbols[1];
  function.st_name = sizeof kSectionNames;
  function.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
  function.st_shndx = kText;
  function.st_value = code.range.begin;
  function.st_size = code.range.size();

  char* tail = reinterpret_cast<char*>(&file + 1);
  tail = std::copy_n(pointer_to<const char>(code.eh_frame.begin), code.eh_frame.size(), tail);
  tail = std::copy_n(kSectionNames, sizeof kSectionNames, tail);
  std::ranges::copy(code.name, tail);
}

// /tmp is shared, so the file must be a plain one of our own and not a link to something else.
bool append_to_own_file(const char* path, std::string_view text) {
  const int file = open_file(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0600);
  if (file < 0) return false;
  const struct statx status = file_status(file);
  const bool written = S_ISREG(status.stx_mode) && status.stx_uid == geteuid() &&
                       status.stx_nlink == 1 && write_all(file, text);
  close_file(file);
  return written;
}

}  // namespace

bool load_exception_runtime() {
  if (register_frame != nullptr || bind_frame_functions(RTLD_DEFAULT)) return true;
  void* library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_NODELETE);
  return library != nullptr && bind_frame_functions(library);
}

CodeStatus show_to_exceptions(const ObservedCode& code, void*& record) {
  record = pointer_to(code.eh_frame.begin);
  register_frame.load()(record);
  return CodeStatus::kOk;
}

void hide_from_exceptions(void* record) { deregister_frame.load()(record); }

void* show_to_debugger(const ObservedCode& code) {
  auto* entry = static_cast<DebuggerEntry*>(calloc(1, sizeof(DebuggerEntry) + object_size(code)));
  if (entry == nullptr) return nullptr;
  write_object(code, *reinterpret_cast<ObjectFile*>(entry + 1));
  *entry = {debugger_list.first, nullptr, entry + 1, object_size(code)};
  if (entry->next != nullptr) entry->next->previous = entry;
  debugger_list.first = entry;
  notify_debugger(kAdded, entry);
  return entry;
}

void hide_from_debugger(void* record) {
  auto* entry = static_cast<DebuggerEntry*>(record);
  (entry->previous != nullptr ? entry->previous->next : debugger_list.first) = entry->next;
  if (entry->next != nullptr) entry->next->previous = entry->previous;
  notify_debugger(kRemoved, entry);
  free(entry);
}

// The file is opened each time, so that a fork or a program that closes descriptors is no hazard.
bool show_to_profiler(const ObservedCode& code) {
  char path[32];
  TextWriter(path) << "/tmp/perf-" << process_id() << ".map";

  char line[1024];
  TextWriter writer(line);
  writer << Hex{code.range.begin} << ' ' << Hex{code.range.size()} << ' ' << code.name;
  const std::size_t size = writer.text().size();
  std::replace_if(line, line + size, [](unsigned char letter) { return letter < ' '; }, ' ');
  line[size] = '\n';
  return append_to_own_file(path, {line, size + 1});
}

}  // namespace stillpoint::os
