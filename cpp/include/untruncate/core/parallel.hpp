#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "untruncate/core/types.hpp"

namespace untruncate {

/// How a call may run: on how many threads, and how the caller can stop it.
class Execution {
 public:
  /// `poll` may throw to abandon the call. It runs only on the thread that built this object.
  explicit Execution(int n_threads = 1, std::function<void()> poll = {})
      : n_threads_(std::max(n_threads, 1)), poll_(std::move(poll)) {}

  int n_threads() const { return n_threads_; }

  /// Starting a thread costs about 0.2 ms, so small work should pass `false`.
  Execution threaded_if(bool worthwhile) const {
    Execution copy = *this;
    if (!worthwhile) copy.n_threads_ = 1;
    return copy;
  }

  /// Cheap enough to call once per block: the callback runs at most every 20 ms.
  void poll() const {
    if (!poll_ || std::this_thread::get_id() != owner_) return;
    thread_local Clock::time_point due;
    const auto now = Clock::now();
    if (now < due) return;
    due = now + std::chrono::milliseconds(20);
    poll_();
  }

 private:
  using Clock = std::chrono::steady_clock;
  int n_threads_;
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
};

/// Runs `work(chunk)` for each chunk in [0, n_chunks) and rethrows the first exception.
/// Threads are started and joined here: a pool would hang in a forked child.
inline void for_each_chunk(Index n_chunks, const Execution& execution,
                           const std::function<void(Index)>& work) {
  std::atomic<Index> next{0};
  std::exception_ptr failure;
  std::mutex failure_lock;
  const auto drain = [&] {
    try {
      for (Index chunk; (chunk = next++) < n_chunks;) {
        execution.poll();
        work(chunk);
      }
    } catch (...) {
      next = n_chunks;
      const std::lock_guard<std::mutex> guard(failure_lock);
      if (!failure) failure = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  for (Index i = 1; i < std::min<Index>(execution.n_threads(), n_chunks); ++i) {
    helpers.emplace_back(drain);
  }
  drain();
  for (auto& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

/// Folds `work(chunk)` into `total` by `merge(total, part)` in chunk order, so the result does not
/// depend on the thread count. A part is freed as soon as all parts before it are merged.
template <class Total, class Work, class Merge>
Total reduce_chunks(Index n_chunks, const Execution& execution, Total total, Work work,
                    Merge merge) {
  std::vector<std::optional<decltype(work(Index{}))>> waiting(n_chunks);
  Index merged = 0;
  std::mutex lock;
  for_each_chunk(n_chunks, execution, [&](Index chunk) {
    auto part = work(chunk);
    const std::lock_guard<std::mutex> guard(lock);
    waiting[chunk] = std::move(part);
    for (; merged < n_chunks && waiting[merged]; ++merged) {
      merge(total, *waiting[merged]);
      waiting[merged].reset();
    }
  });
  return total;
}

}  // namespace untruncate
