#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <limits>
#include <vector>

namespace untruncate {

using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using Array = Eigen::ArrayXd;
using Mask = Eigen::Array<bool, Eigen::Dynamic, 1>;
using Indices = std::vector<Index>;
using Seed = std::uint64_t;

/// A caller's data, one observation a row, in any memory order. Kernels copy it block by block.
using Rows = Eigen::Ref<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
/// Points, one a row, with each coordinate contiguous so that loops over points vectorise.
using Block = Eigen::Ref<const Matrix>;
using ConstVector = Eigen::Ref<const Vector>;
using ConstArray = Eigen::Ref<const Array>;
using MatrixOut = Eigen::Ref<Matrix>;
using ArrayOut = Eigen::Ref<Array>;
using MaskOut = Eigen::Ref<Mask>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

/// Views a C array of `rows` observations, each `cols` consecutive numbers, without copying.
inline Rows row_major(const double* data, Index rows, Index cols) {
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<const Matrix, 0, Stride>(data, rows, cols, Stride(1, cols));
}

}  // namespace untruncate
