// A borrowed callable: two words, no allocation. It must not outlive what it refers to.
#pragma once

#include <type_traits>
#include <utility>

namespace stillpoint {

template <typename Signature>
class FunctionRef;

template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <typename Callable>
    requires(!std::is_same_v<std::remove_cvref_t<Callable>, FunctionRef> &&
             std::is_invocable_r_v<Result, Callable&, Arguments...>)
  FunctionRef(Callable&& callable)  // NOLINT(bugprone-forwarding-reference-overload)
      : callable_(const_cast<void*>(reinterpret_cast<const void*>(&callable))),
        invoke_([](void* erased, Arguments... arguments) -> Result {
          return (*reinterpret_cast<std::remove_reference_t<Callable>*>(erased))(
              std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return invoke_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  void* callable_;
  Result (*invoke_)(void*, Arguments...);
};

}  // namespace stillpoint
