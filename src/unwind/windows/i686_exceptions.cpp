// On 32-bit Windows, mingw's exceptions read DWARF as they do on Linux.
#include <atomic>

#include "os/code_observers.hpp"
#include "os/windows/pe_image.hpp"

// Present when this is linked into a program that has libgcc's unwinder.
extern "C" [[gnu::weak]] void __register_frame(void* table);
extern "C" [[gnu::weak]] void __deregister_frame(void* table);

namespace stillpoint::os {
namespace {

using FrameFunction = void (*)(void*);
constinit std::atomic<FrameFunction> register_frame{nullptr};
constinit std::atomic<FrameFunction> deregister_frame{nullptr};

bool bind(FrameFunction add, FrameFunction remove) {
  if (add == nullptr || remove == nullptr) return false;
  deregister_frame = remove;
  register_frame = add;
  return true;
}

bool bind_exports_of(const wchar_t* name) {
  HMODULE module = nullptr;
  if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, name, &module) == 0) return false;
  const PeImage image(address_of(module));
  return bind(reinterpret_cast<FrameFunction>(image.find_export("__register_frame")),
              reinterpret_cast<FrameFunction>(image.find_export("__deregister_frame")));
}

}  // namespace

// It must be the copy that the program's own exceptions use, so none is loaded.
bool load_exception_runtime() {
  if (register_frame != nullptr || bind_exports_of(nullptr)) return true;
  const PeImage program(address_of(GetModuleHandleW(nullptr)));
  return (program.range().contains(address_of(&register_frame)) &&
          bind(__register_frame, __deregister_frame)) ||
         bind_exports_of(L"libgcc_s_dw2-1.dll");
}

CodeStatus show_to_exceptions(const ObservedCode& code, void*& record) {
  record = pointer_to(code.eh_frame.begin);
  register_frame.load()(record);
  return CodeStatus::kOk;
}

void hide_from_exceptions(void* record) { deregister_frame.load()(record); }

}  // namespace stillpoint::os
