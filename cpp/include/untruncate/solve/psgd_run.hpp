#pragma once

#include "untruncate/sets/set.hpp"
#include "untruncate/solve/projection.hpp"

namespace untruncate::detail {

inline constexpr char kPsgdAdvice[] =
    ". The likelihood may have no finite maximum, or the set's mass is below min_mass; lower that, "
    "or use solver=\"newton\"";

/// One run of gradient descent: an iterate with its own random stream.
///
/// The parameter set holds laws with next to no mass in the survival set, where rejection would
/// never end. An iterate that strays to one retreats towards the last checkpoint.
class PsgdRun {
 public:
  PsgdRun(const Family& family, const Set& set, const Vector& start, double min_mass,
          double max_proposals, Generator generator)
      : family_(family),
        set_(set),
        theta_(start),
        checkpoint_(start),
        generator_(generator),
        least_acceptance_(std::max(min_mass / 10, 1e-5)),
        proposals_left_(max_proposals) {}

  const Vector& theta() const { return theta_; }
  /// The projections and retreats since the checkpoint.
  Index setbacks() const { return setbacks_; }
  void set_checkpoint(const Vector& theta) { checkpoint_ = theta, setbacks_ = 0; }

  /// Algorithm 4, `count` times: draws from the current law until they fall in the set.
  const Matrix& draw(Index count, const Execution& execution) {
    constexpr int kMaxRetreats = 10;
    batch_.resize(count, set_.dim());
    for (int retreats = 0; !fill_batch(execution); ++retreats, ++setbacks_) {
      if (retreats == kMaxRetreats || proposals_left_ < 0) {
        throw EstimationError("gradient descent gave up at an acceptance rate of " +
                              brief(acceptance_) + kPsgdAdvice);
      }
      theta_ = (theta_ + checkpoint_) / 2;
    }
    return batch_;
  }

  /// Subtracts `change` and projects.
  void move(const Vector& change, const Projection& project) {
    // A rare draw from a nearly flat law would otherwise throw the iterate across the whole set.
    theta_ -= change / std::max(change.norm(), 1.0);
    setbacks_ += project(theta_);
    for (int retreats = 0; !family_.admits(theta_); ++retreats, ++setbacks_) {
      if (retreats == 50)
        throw EstimationError(std::string("gradient descent left the family") + kPsgdAdvice);
      theta_ = (theta_ + checkpoint_) / 2;
    }
  }

 private:
  /// False if proposals are too seldom accepted.
  bool fill_batch(const Execution& execution) {
    // An interpreter's overhead needs longer blocks.
    const double longest = set_.thread_safe() ? 4 * kBlockRows : kChunkRows;
    double tried = 0, accepted = 0;
    for (Index done = 0; done < batch_.rows();) {
      execution.poll();
      if (tried * least_acceptance_ > accepted + 10 || proposals_left_ < 0) return false;
      const Index missing = batch_.rows() - done;
      const Index n =
          static_cast<Index>(std::min((missing + std::sqrt(missing)) / acceptance_, longest));
      const Index hits = propose(n);
      tried += n, accepted += hits, proposals_left_ -= n;
      acceptance_ = (accepted + 1) / (tried + 1);
      const Index used = std::min(hits, missing);
      for (Index j = 0; j < set_.dim(); ++j) {
        for (Index i = 0; i < used; ++i) batch_(done + i, j) = proposals_(kept_[i], j);
      }
      done += used;
    }
    return true;
  }

  /// Lists in kept_ the proposals that are in the set, and counts them.
  Index propose(Index n) {
    if (n > proposals_.rows()) proposals_.resize(n, set_.dim()), inside_.resize(n), kept_.resize(n);
    family_.sample(theta_, generator_, proposals_.topRows(n));
    set_.contains(proposals_.topRows(n), inside_.head(n));
    Index hits = 0;
    for (Index i = 0; i < n; ++i) kept_[hits] = i, hits += inside_[i];
    return hits;
  }

  const Family& family_;
  const Set& set_;
  Vector theta_, checkpoint_;
  Generator generator_;
  double least_acceptance_, proposals_left_, acceptance_ = 1;
  Index setbacks_ = 0;
  Matrix proposals_, batch_;
  Mask inside_;
  Indices kept_;
};

}  // namespace untruncate::detail
