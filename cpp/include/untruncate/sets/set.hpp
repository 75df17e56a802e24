#pragma once

#include <memory>

#include "untruncate/core/blocks.hpp"
#include "untruncate/core/errors.hpp"

namespace untruncate {

/// Linear limits `lower <= normals * x <= upper` that hold everywhere in a set.
struct Envelope {
  Matrix normals;
  Vector lower, upper;
  /// Whether the limits are the whole set, so that no membership test is left to do.
  bool exact = false;

  Index size() const { return normals.rows(); }
};

/// A survival set. `dim` and `contains` define it; the other methods only unlock faster routes.
class Set {
 public:
  virtual ~Set() = default;

  virtual Index dim() const = 0;
  virtual void contains(const Block& points, MaskOut inside) const = 0;

  virtual Envelope envelope() const { return {Matrix(0, dim()), Vector(), Vector(), false}; }

  /// Rows that span every linear form on which membership depends. They may be redundant.
  virtual Matrix forms() const { return Matrix::Identity(dim(), dim()); }

  /// Values of t at which `origin + t * direction` may cross the edge. Crossings that are left out
  /// are searched for on a grid, unless the envelope is exact.
  virtual std::vector<double> crossings(const Vector& /*origin*/,
                                        const Vector& /*direction*/) const {
    return {};
  }

  /// Whether `contains` may run on several threads at once.
  virtual bool thread_safe() const { return true; }
};

using SetPtr = std::shared_ptr<const Set>;

/// Membership of every row.
inline Mask contains(const Set& set, const Rows& rows, const Execution& execution = Execution()) {
  require(rows.cols() == set.dim(), "the rows and the set differ in dimension");
  Mask inside(rows.rows());
  if (!set.thread_safe()) {
    // Such a set calls an interpreter, whose overhead needs longer blocks.
    for_each_chunk(count_chunks(rows.rows()), execution.threaded_if(false), [&](Index chunk) {
      const Index first = chunk * kChunkRows, n = std::min(kChunkRows, rows.rows() - first);
      set.contains(rows.middleRows(first, n), inside.segment(first, n));
    });
    return inside;
  }
  for_each_block(rows, execution, [&](Index first, MatrixOut block) {
    set.contains(block, inside.segment(first, block.rows()));
  });
  return inside;
}

}  // namespace untruncate
