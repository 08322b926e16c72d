#include "inspect/snapshot.hpp"

#include <stillpoint/system.hpp>

#include <cerrno>

#include "inspect/survey.hpp"
#include "os/inspection.hpp"

namespace stillpoint::inspect {
namespace {

using namespace gc;

constexpr std::size_t kBufferBytes = std::size_t{256} << 10;

Contents contents_of(Layout layout) {
  switch (layout) {
    case Layout::kNoPointers:
      return Contents::kNoPointers;
    case Layout::kAnyWord:
      return Contents::kAnyWord;
    case Layout::kFixed:
      return Contents::kTyped;
    case Layout::kDynamic:
      break;
  }
  return Contents::kCustom;
}

FinalizerRule rule_of(FinalizerOrder order) {
  return order == FinalizerOrder::kUnordered    ? FinalizerRule::kUnordered
         : order == FinalizerOrder::kIgnoreSelf ? FinalizerRule::kOrderedIgnoringSelf
                                                : FinalizerRule::kOrdered;
}

// Each list is its items, each after a one, and then a zero. docs/inspecting.md has the rest.
class SnapshotWriter {
 public:
  SnapshotWriter(os::WholeFile& file, std::span<char> buffer, Survey& survey)
      : file_(file), buffer_(buffer), next_(buffer.data()), survey_(survey) {}

  void write(Occasion occasion, const SnapshotSource& source) {
    file_.write(kSnapshotMagic);
    put(kSnapshotVersion, os::own_process_id(), source.heap_start.count(),
        (monotonic_time() - source.heap_start).count(), occasion, sizeof(Address),
        heap_.pool().resident_bytes(), source.sampler != nullptr ? source.sampler->interval() : 0);
    os::Path executable;
    put(own_executable_path(executable));
    write_names();
    write_objects();
    write_edges();
    write_roots();
    write_finalizers();
    if (source.sampler != nullptr) write_samples(*source.sampler);
    flush();
    file_.write(kSnapshotEnd);
  }

 private:
  void flush() { file_.write({buffer_.data(), std::exchange(next_, buffer_.data())}); }

  void put_one(std::uint64_t number) {
    if (next_ + kMaxNumberBytes > std::to_address(buffer_.end())) flush();
    next_ = encode(next_, number);
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void put_one(Enum value) {
    put_one(static_cast<std::uint64_t>(value));
  }
  void put_one(Place place) { put(place.module, place.offset); }
  void put_one(std::string_view text) {
    put(text.size());
    if (next_ + text.size() <= std::to_address(buffer_.end())) {
      next_ = std::ranges::copy(text, next_).out;
    } else {
      flush();
      file_.write(text);
    }
  }
  void put(auto... parts) { (put_one(parts), ...); }
  void put_item(auto... parts) { put(1, parts...); }
  void end_list() { put(0); }

  void write_names() {
    for (const Places::Module& module : places.modules()) {
      put_item(module.type, places.text(module.name), places.text(module.build_id));
    }
    end_list();
    for (const Survey::NamedThread& thread : survey_.threads()) {
      put_item(thread.id, std::string_view(thread.name.data()));
    }
    end_list();
    for (std::size_t kind = 0; kind < heap_.kinds().size(); ++kind) {
      put_item(contents_of(heap_.kinds()[kind].layout), heap_.kinds()[kind].collectable);
    }
    end_list();
  }

  void write_objects() {
    const Space& space = heap_.space();
    heap_.spans().for_each_set([&](std::size_t head) {
      const std::size_t count = survey_.live_in_span(head);
      if (count == 0) return;
      put_item(space.start_of(head), space.span(head).object_bytes, space.span(head).kind, count);
      std::size_t next_bit = head * kMaxSlotsPerSpan;
      survey_.for_each_live(head, [&](const Object& object) {
        put(object.bit - std::exchange(next_bit, object.bit + 1));
      });
    });
    end_list();
  }

  void write_edges() {
    std::uint64_t number = 0;
    heap_.spans().for_each_set([&](std::size_t head) {
      if (file_.error() != 0) return;
      survey_.for_each_live(head, [&](const Object& object) {
        survey_.for_each_edge(object, [&](Address location, Address word, const Object& target) {
          const bool inside = word != target.start;
          const auto distance = static_cast<std::int64_t>(survey_.number_of(target) - number);
          put((zigzag(distance) << 1 | (inside ? 1 : 0)) + 1,
              location != 0 ? (location - object.start) / sizeof word + 1 : 0);
          if (inside) put(word - target.start);
        });
        end_list();
        ++number;
      });
    });
  }

  void write_roots() {
    for (const Survey::Root& root : survey_.roots()) {
      if (const std::optional<Object> target = survey_.find_live(root.word)) {
        put_item(root.type, root.thread, root.place, survey_.number_of(*target),
                 root.word - target->start);
      }
    }
    end_list();
  }

  void write_finalizers() {
    collector.finalizers().registered().for_each(
        Scope::kAll, [&](Address address, const Finalizer& finalizer) {
          const std::optional<Object> object = survey_.find_live(address);
          if (object) put_item(survey_.number_of(*object), rule_of(finalizer.order));
        });
    end_list();
  }

  void write_samples(const Sampler& sampler) {
    for (const Sampler::Site& site : sampler.sites()) {
      put_item(static_cast<std::uint64_t>(site.objects), site.bytes);
      for (const Sampler::Frame& frame : sampler.frames_of(site)) put_item(frame.call);
      end_list();
    }
    end_list();
    sampler.samples().for_each(Scope::kAll, [&](Address address, const Sampler::Sample& sample) {
      const std::optional<Object> object = survey_.find_live(address);
      if (object) put_item(survey_.number_of(*object), sample.site, sample.bytes);
    });
    end_list();
  }

  os::WholeFile& file_;
  std::span<char> buffer_;
  char* next_;
  Survey& survey_;
  const Heap& heap_ = collector.heap();
};

// Out of line, so that its frame lies below the caller's saved context and is not a root.
SP_NOINLINE int stop_and_write(const char* path, Occasion occasion, const SnapshotSource& source,
                               std::span<char> buffer) {
  os::WholeFile file(path);
  if (file.error() != 0) return file.error();
  Client* hooks = runs_hooks(occasion) ? source.client : nullptr;
  int error = 0;
  collector.with_both_locks([&](const PinnedModules& modules) {
    collector.refresh_settings();
    if (hooks != nullptr) hooks->before_stop();
    const StoppedWorld world;
    if (!world) {
      if (hooks != nullptr) hooks->push_roots(world);  // To keep the hooks in pairs.
      error = EAGAIN;
    } else if (!Survey::run(hooks, modules, world, [&](Survey& survey) {
                 SnapshotWriter(file, buffer, survey).write(occasion, source);
               })) {
      error = ENOMEM;
    }
  });
  return error != 0 ? error : file.publish();
}

}  // namespace

int write_snapshot(const char* path, Occasion occasion, const SnapshotSource& source) {
  if (Collector::is_locked_here()) return EDEADLK;
  MappedVector<char> buffer;
  if (!buffer.resize(kBufferBytes)) return ENOMEM;
  const CancellationHeld no_cancellation;  // A hook may reach a cancellation point.
  const int saved_errno = errno;
  int error = 0;
  with_saved_context([&] { error = stop_and_write(path, occasion, source, buffer); });
  buffer.release();
  errno = saved_errno;
  return error;
}

}  // namespace stillpoint::inspect
