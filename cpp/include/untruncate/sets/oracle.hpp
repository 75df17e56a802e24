#pragma once

#include <functional>

#include "untruncate/sets/set.hpp"

namespace untruncate {

/// A set known only through a function that tests a block of points.
class Oracle : public Set {
 public:
  using Test = std::function<void(const Block& points, MaskOut inside)>;

  Oracle(Index dim, Test test, bool thread_safe = true)
      : dim_(dim), test_(std::move(test)), thread_safe_(thread_safe) {}

  Index dim() const override { return dim_; }
  void contains(const Block& points, MaskOut inside) const override { test_(points, inside); }
  bool thread_safe() const override { return thread_safe_; }

 private:
  Index dim_;
  Test test_;
  bool thread_safe_;
};

}  // namespace untruncate
