// The monitor: one thread that runs duties when they fall due, and ends when none is left.

#include <stillpoint/sync.hpp>
#include <stillpoint/workers.hpp>

#include "os/thread_local.hpp"
#include "os/threads.hpp"
#include "threads/regions.hpp"

namespace stillpoint {

using std::chrono::nanoseconds;

namespace {
SP_THREAD_LOCAL ThreadLocal<bool> on_monitor;
}

class Monitor {
 public:
  bool schedule(Duty& duty, nanoseconds delay) {
    forget_parent();
    const bool may_create = os::may_create_threads();
    {
      const ScopedLock lock(mutex_);
      if (closers_ > 0 || (!serving_ && !may_create)) return false;
      if (*link_to(duty) != nullptr) return true;
      const nanoseconds now = monotonic_time();
      duty.due_ = now + std::min(delay, kForever - now);
      Duty** place = &first_;
      while (*place != nullptr && (*place)->due_ <= duty.due_) place = &(*place)->next_;
      duty.next_ = std::exchange(*place, &duty);
      if (std::exchange(serving_, true)) {
        if (first_ == &duty) ring();
        return true;
      }
    }
    // Creating a thread may wait for the loader, so those who only add a duty must not wait here.
    if (start_thread()) return true;
    const ScopedLock lock(mutex_);
    serving_ = false;
    first_ = nullptr;
    return false;
  }

  void cancel(Duty& duty) {
    forget_parent();
    const ScopedLock lock(mutex_);
    Duty** link = link_to(duty);
    if (*link == nullptr) return;
    *link = duty.next_;
    ring();
  }

  void join() {
    forget_parent();
    if (*on_monitor) return;
    mutex_.lock();
    ++closers_;
    ring();
    do {  // Again if a thread was only about to be created.
      mutex_.unlock();
      join_thread();
      mutex_.lock();
    } while (serving_);
    mutex_.unlock();
    join_thread();
    const ScopedLock lock(mutex_);
    --closers_;
  }

 private:
  static constexpr std::size_t kStackBytes = std::size_t{256} << 10;

  Duty** link_to(const Duty& duty) {
    Duty** link = &first_;
    while (*link != nullptr && *link != &duty) link = &(*link)->next_;
    return link;
  }

  void ring() {
    bell_.fetch_add(1, std::memory_order_relaxed);
    wake_one(bell_);
  }

  bool start_thread() {
    const ScopedLock lock(thread_mutex_);
    thread_.join();
    const auto body = [](void* self) { static_cast<Monitor*>(self)->serve(); };
    return thread_.start(body, this, "sp-monitor", kStackBytes);
  }

  void join_thread() {
    yield_cpu();
    const ScopedLock lock(thread_mutex_);
    thread_.join();
  }

  void serve() {
    *on_monitor = true;
    const ScopedLock lock(mutex_);
    while (first_ != nullptr) {
      const nanoseconds left = closers_ > 0 ? nanoseconds::zero() : first_->due_ - monotonic_time();
      const std::uint32_t bell = bell_.load(std::memory_order_relaxed);
      void (*due)() = nullptr;
      if (left <= nanoseconds::zero()) due = std::exchange(first_, first_->next_)->run_;
      mutex_.unlock();
      due != nullptr ? due() : wait_on_address(bell_, bell, left);
      mutex_.lock();
    }
    serving_ = false;
  }

  void forget_parent() {
    fork_detector_.on_new_process([this] {
      mutex_.reset_after_fork();
      thread_mutex_.reset_after_fork();
      thread_.forget();
      first_ = nullptr;
      serving_ = false;
      closers_ = 0;
    });
  }

  Mutex mutex_;
  Duty* first_ = nullptr;  // The pending duties, soonest first.
  bool serving_ = false;   // A thread will look at the list, or is being created to.
  unsigned closers_ = 0;
  std::atomic<std::uint32_t> bell_{0};

  Mutex thread_mutex_;
  os::HelperThread thread_;
  ForkDetector fork_detector_;
};

namespace {
constinit Monitor monitor;
}

bool Duty::schedule(nanoseconds delay) {
  bool scheduled = false;
  wait_stoppably([&] { scheduled = monitor.schedule(*this, delay); });
  return scheduled;
}

void Duty::cancel() { monitor.cancel(*this); }
void join_monitor() {
  wait_stoppably([] { monitor.join(); });
}

}  // namespace stillpoint
