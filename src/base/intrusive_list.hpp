// A doubly linked list whose links are members of its elements.
#pragma once

namespace stillpoint {

template <typename T>
struct ListLink {
  T* next = nullptr;
  T** incoming = nullptr;  // Null while the element is in no list.
};

template <typename T, ListLink<T> T::* kLink>
class IntrusiveList {
 public:
  static bool is_listed(const T& element) { return (element.*kLink).incoming != nullptr; }

  void push_front(T& element) {
    element.*kLink = {first_, &first_};
    if (first_ != nullptr) (first_->*kLink).incoming = &(element.*kLink).next;
    first_ = &element;
  }

  // Does nothing to an element that is in no list.
  static void remove(T& element) {
    ListLink<T>& link = element.*kLink;
    if (link.incoming == nullptr) return;
    *link.incoming = link.next;
    if (link.next != nullptr) (link.next->*kLink).incoming = link.incoming;
    link = {};
  }

  // `visit` may remove the element that it is given.
  void for_each(auto&& visit) const {
    for (T* element = first_; element != nullptr;) {
      T* next = (element->*kLink).next;
      visit(*element);
      element = next;
    }
  }

  T* find(auto&& matches) const {
    T* element = first_;
    while (element != nullptr && !matches(*element)) element = (element->*kLink).next;
    return element;
  }

 private:
  T* first_ = nullptr;
};

}  // namespace stillpoint
