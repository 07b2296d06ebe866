// The operations beyond the solve and argmin, once for both of their homes. On a JobBuilder each
// adds a step and returns Symbols. On a Client it runs at once, with the client's timeout, and
// returns Tensors. docs/operations.md defines the results.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "operand.h"

namespace linalgd {

// Two operands broadcast as in NumPy, unless `pair` is set.
struct ElementwiseOptions {
  bool pair = false;  // Combine the common front of each row, and copy the longer one's tail.
};

struct DivideOptions {
  bool pair = false;
  bool reciprocal = false;  // Multiply by 1 / b, rounded; for floats.
};

struct CastOptions {
  // Or "nearest_away", "floor", "ceil", "trunc" or "odd".
  std::string rounding = "nearest_even";
  std::optional<bool> saturate;  // By default, to an integer and not to a float.
};

struct MatmulOptions {
  bool trans_a = false;
  bool trans_b = false;
};

struct LuSolveOptions {
  bool trans = false;
  bool check_singular = true;  // Off, a singular matrix gives a result that is not finite.
};

struct NearestOptions {
  int64_t k = 1;
  std::string metric = "l2";         // Squared; or "inner_product" or "cosine".
  std::optional<Operand> mask = {};  // One bool for each point. Only the true ones compete.
};

// `Home` has Call(op, inputs, attributes, outputs), which returns a vector of `Value`.
template <typename Home, typename Value>
class Operations {
 public:
  using Two = std::array<Value, 2>;
  using Three = std::array<Value, 3>;

  // --- Element by element. scripts/generate writes this section; do not edit it.
  // Computes a + b. Integers wrap.
  Value Add(Operand a, Operand b, ElementwiseOptions options = {}) {
    return One("add", {a, b}, {{"pair", options.pair}});
  }
  // Computes a - b. Integers wrap.
  Value Subtract(Operand a, Operand b, ElementwiseOptions options = {}) {
    return One("subtract", {a, b}, {{"pair", options.pair}});
  }
  // Computes a * b. Integers wrap.
  Value Multiply(Operand a, Operand b, ElementwiseOptions options = {}) {
    return One("multiply", {a, b}, {{"pair", options.pair}});
  }
  // Computes a / b. Integers stay integers and round toward zero, unlike NumPy's / and //. An
  // integer divisor of zero is DIVIDE_BY_ZERO.
  Value Divide(Operand a, Operand b, DivideOptions options = {}) {
    return One("divide", {a, b}, {{"pair", options.pair}, {"reciprocal", options.reciprocal}});
  }
  // Takes the lesser of a and b, or NaN if either is NaN. -0 is less than +0.
  Value Minimum(Operand a, Operand b, ElementwiseOptions options = {}) {
    return One("minimum", {a, b}, {{"pair", options.pair}});
  }
  // Takes the greater of a and b, or NaN if either is NaN. -0 is less than +0.
  Value Maximum(Operand a, Operand b, ElementwiseOptions options = {}) {
    return One("maximum", {a, b}, {{"pair", options.pair}});
  }
  // Raises e to the power of each element. The error is at most 1 ulp.
  Value Exp(Operand x) { return One("exp", {x}); }
  // Computes exp(x) - 1, accurately near zero. The error is at most 4 ulps.
  Value Expm1(Operand x) { return One("expm1", {x}); }
  // Takes each element's natural logarithm. Zero gives -inf, and a negative number NaN. The error
  // is at most 1 ulp.
  Value Log(Operand x) { return One("log", {x}); }
  // Computes log(1 + x), accurately near zero. The error is at most 4 ulps.
  Value Log1p(Operand x) { return One("log1p", {x}); }
  // Takes each element's square root. A negative number gives NaN.
  Value Sqrt(Operand x) { return One("sqrt", {x}); }
  // Takes each element's hyperbolic tangent. The error is at most 4 ulps.
  Value Tanh(Operand x) { return One("tanh", {x}); }
  // Takes each element's sine, in radians. The error is at most 4 ulps.
  Value Sin(Operand x) { return One("sin", {x}); }
  // Takes each element's cosine, in radians. The error is at most 4 ulps.
  Value Cos(Operand x) { return One("cos", {x}); }
  // Raises a to the power of b. A negative a gives NaN unless b is whole. The error is at most 2
  // ulps.
  Value Power(Operand a, Operand b) { return One("power", {a, b}); }
  // Takes each element's magnitude. The least signed integer stays as it is.
  Value Abs(Operand x) { return One("abs", {x}); }
  // Computes -x. Integers wrap.
  Value Negative(Operand x) { return One("negative", {x}); }
  // Computes x * x. Integers wrap.
  Value Square(Operand x) { return One("square", {x}); }
  // Tests a == b. NaN equals nothing, and the two zeros are equal.
  Value Equal(Operand a, Operand b) { return One("equal", {a, b}); }
  // Tests a != b, which is true if either is NaN.
  Value NotEqual(Operand a, Operand b) { return One("not_equal", {a, b}); }
  // Tests a < b.
  Value Less(Operand a, Operand b) { return One("less", {a, b}); }
  // Tests a <= b.
  Value LessEqual(Operand a, Operand b) { return One("less_equal", {a, b}); }
  // Tests a > b.
  Value Greater(Operand a, Operand b) { return One("greater", {a, b}); }
  // Tests a >= b.
  Value GreaterEqual(Operand a, Operand b) { return One("greater_equal", {a, b}); }
  // Tests whether both a and b are other than zero.
  Value LogicalAnd(Operand a, Operand b) { return One("logical_and", {a, b}); }
  // Tests whether a or b is other than zero.
  Value LogicalOr(Operand a, Operand b) { return One("logical_or", {a, b}); }
  // Tests whether each element is zero.
  Value LogicalNot(Operand x) { return One("logical_not", {x}); }
  // Tests whether each element is NaN.
  Value Isnan(Operand x) { return One("isnan", {x}); }
  // Counts each integer's set bits. A negative number is read in two's complement.
  Value CountOnes(Operand x) { return One("count_ones", {x}); }
  // Counts each integer's clear bits.
  Value CountZeros(Operand x) { return One("count_zeros", {x}); }
  // Counts the clear bits above each integer's highest set bit.
  Value LeadingZeros(Operand x) { return One("leading_zeros", {x}); }
  // Counts the run of bits after the top bit that equal it, or gives -1 if all do.
  Value SignRun(Operand x) { return One("sign_run", {x}); }
  // Finds each integer's lowest set bit, from 0, or gives -1 if it has none.
  Value FirstOne(Operand x) { return One("first_one", {x}); }
  // Finds each integer's lowest clear bit, from 0, or gives -1 if it has none.
  Value FirstZero(Operand x) { return One("first_zero", {x}); }
  // --- End of the generated section.

  Value Cast(Operand x, DType dtype, const CastOptions& options = {}) {
    Attributes attributes = {{"dtype", Name(dtype)}, {"rounding", options.rounding}};
    if (options.saturate) attributes["saturate"] = *options.saturate;
    return One("cast", {x}, std::move(attributes));
  }

  // --- Moving bits, of any dtype.
  Value Fill(Operand value, Shape shape) { return One("fill", {value}, {{"shape", shape}}); }
  // `mode` is "merge" or "zero".
  Value MaskedFill(Operand x, Operand mask, Operand value, std::string mode = "merge") {
    return One("masked_fill", {x, mask, value}, {{"mode", mode}});
  }
  Value Where(Operand mask, Operand a, Operand b) { return One("where", {mask, a, b}); }
  // `lane` is "lowest" or "highest".
  Value BroadcastLane(Operand x, std::string lane = "lowest") {
    return One("broadcast_lane", {x}, {{"lane", lane}});
  }
  Two Interleave(Operand a, Operand b) { return Both("interleave", {a, b}); }
  Two Deinterleave(Operand a, Operand b) { return Both("deinterleave", {a, b}); }
  Value Slice(Operand x, int64_t start, int64_t stop, int64_t axis = 0) {
    return One("slice", {x}, {{"start", start}, {"stop", stop}, {"axis", axis}});
  }
  Value UpdateSlice(Operand x, Operand update, int64_t start, int64_t axis = 0) {
    return One("update_slice", {x, update}, {{"start", start}, {"axis", axis}});
  }
  Value Reshape(Operand x, Shape shape) { return One("reshape", {x}, {{"shape", shape}}); }
  Value ExpandDims(Operand x, int64_t axis) { return One("expand_dims", {x}, {{"axis", axis}}); }
  // With no axes it reverses them.
  Value Transpose(Operand x, Shape axes = {}) { return One("transpose", {x}, {{"axes", axes}}); }
  Value Concatenate(std::vector<Operand> inputs, int64_t axis = 0) {
    return One("concatenate", std::move(inputs), {{"axis", axis}});
  }
  Value Take(Operand x, Operand indices, int64_t axis = 0) {
    return One("take", {x, indices}, {{"axis", axis}});
  }
  Value Eye(int64_t n, DType dtype = DType::kFloat64) {
    return One("eye", {}, {{"n", n}, {"dtype", Name(dtype)}});
  }

  // --- Division by multiplication.
  // The magic, then the shift.
  Two DivisionMagic(Operand divisors) { return Both("division_magic", {divisors}); }

  // --- Matrices, which are full or packed as for SolveTriangular. Full ones may be stacks.
  // By default the factor is packed if `a` is.
  Value Cholesky(Operand a, Uplo uplo, std::optional<bool> packed = {},
                 bool check_singular = true) {
    Attributes attributes = TriangleOf(uplo, check_singular);
    if (packed) attributes["packed"] = *packed;
    return One("cholesky", {a}, std::move(attributes));
  }
  Value ChoSolve(Operand factor, Operand b, Uplo uplo, bool check_singular = true) {
    return One("cho_solve", {factor, b}, TriangleOf(uplo, check_singular));
  }
  Value CholeskyUpdate(Operand factor, Operand v, Uplo uplo, bool downdate = false) {
    return One("cholesky_update", {factor, v}, {{"lower", IsLower(uplo)}, {"downdate", downdate}});
  }
  Value CholeskyAppend(Operand factor, Operand column, Uplo uplo) {
    return One("cholesky_append", {factor, column}, {{"lower", IsLower(uplo)}});
  }
  Value Solve(Operand a, Operand b, bool check_singular = true) {
    return One("solve", {a, b}, {{"check_singular", check_singular}});
  }
  Value Inv(Operand a, bool check_singular = true) {
    return One("inv", {a}, {{"check_singular", check_singular}});
  }
  // The determinant's sign, then the logarithm of its magnitude.
  Two Slogdet(Operand a) { return Both("slogdet", {a}); }
  // Both triangles in one matrix, then the pivots.
  Two LuFactor(Operand a) { return Both("lu_factor", {a}); }
  Value LuSolve(Operand lu, Operand pivots, Operand b, LuSolveOptions options = {}) {
    return One("lu_solve", {lu, pivots, b},
               {{"trans", options.trans}, {"check_singular", options.check_singular}});
  }
  // q, then r. With `complete`, q is square.
  Two Qr(Operand a, bool complete = false) {
    return Both("qr", {a}, {{"mode", complete ? "complete" : "reduced"}});
  }
  Value QrR(Operand a) { return One("qr", {a}, {{"mode", "r"}}); }  // r alone.
  // x, the rank and the singular values.
  Three Lstsq(Operand a, Operand b, std::optional<double> rcond = {}) {
    return AllThree("lstsq", {a, b}, rcond ? Attributes{{"rcond", *rcond}} : Attributes{});
  }
  // The eigenvalues, then the eigenvectors.
  Two Eigh(Operand a, Uplo uplo) { return Both("eigh", {a}, {{"lower", IsLower(uplo)}}); }
  Value Eigvalsh(Operand a, Uplo uplo) {
    return One("eigh", {a}, {{"lower", IsLower(uplo)}, {"vectors", false}});
  }
  // u, s and vh.
  Three Svd(Operand a, bool full_matrices = false) {
    return AllThree("svd", {a}, {{"full_matrices", full_matrices}});
  }
  Value Svdvals(Operand a) { return One("svd", {a}, {{"vectors", false}}); }
  Value Matmul(Operand a, Operand b, MatmulOptions options = {}) {
    return One("matmul", {a, b}, {{"trans_a", options.trans_a}, {"trans_b", options.trans_b}});
  }
  // Only a packed matrix needs its triangle.
  Value Diagonal(Operand x, std::optional<Uplo> uplo = {}) {
    return One("diagonal", {x}, uplo ? Attributes{{"lower", IsLower(*uplo)}} : Attributes{});
  }

  // --- Along an axis.
  Value Sum(Operand x, int64_t axis = -1, bool keepdims = false) {
    return Reduce("sum", x, axis, keepdims);
  }
  Value Mean(Operand x, int64_t axis = -1, bool keepdims = false) {
    return Reduce("mean", x, axis, keepdims);
  }
  Value Logsumexp(Operand x, int64_t axis = -1, bool keepdims = false) {
    return Reduce("logsumexp", x, axis, keepdims);
  }
  Value Min(Operand x, int64_t axis = -1, bool keepdims = false) {
    return Reduce("min", x, axis, keepdims);
  }
  Value Max(Operand x, int64_t axis = -1, bool keepdims = false) {
    return Reduce("max", x, axis, keepdims);
  }
  // The indices, then the values.
  Two TopK(Operand x, int64_t k, int64_t axis = -1, bool largest = true) {
    return Both("top_k", {x}, {{"k", k}, {"axis", axis}, {"largest", largest}});
  }

  // --- Rows against rows.
  Value Cdist(Operand a, Operand b, std::string metric = "l2") {
    return One("cdist", {a, b}, {{"metric", metric}});
  }
  // The indices, then the scores.
  Two Nearest(Operand queries, Operand points, const NearestOptions& options = {}) {
    std::vector<Operand> inputs = {queries, points};
    if (options.mask) inputs.push_back(*options.mask);
    return Both("nearest", std::move(inputs), {{"k", options.k}, {"metric", options.metric}});
  }

 private:
  friend Home;
  Operations() = default;

  Value One(const char* op, std::vector<Operand> inputs, Attributes attributes = {}) {
    return static_cast<Home*>(this)->Call(op, std::move(inputs), std::move(attributes), 1)[0];
  }
  Two Both(const char* op, std::vector<Operand> inputs, Attributes attributes = {}) {
    const auto outputs =
        static_cast<Home*>(this)->Call(op, std::move(inputs), std::move(attributes), 2);
    return {outputs[0], outputs[1]};
  }
  Three AllThree(const char* op, std::vector<Operand> inputs, Attributes attributes) {
    const auto outputs =
        static_cast<Home*>(this)->Call(op, std::move(inputs), std::move(attributes), 3);
    return {outputs[0], outputs[1], outputs[2]};
  }

  // These two leave out the defaults that older servers do not know.
  Value Reduce(const char* op, Operand x, int64_t axis, bool keepdims) {
    Attributes attributes = {{"axis", axis}};
    if (keepdims) attributes["keepdims"] = true;
    return One(op, {x}, std::move(attributes));
  }
  static Attributes TriangleOf(Uplo uplo, bool check_singular) {
    Attributes attributes = {{"lower", IsLower(uplo)}};
    if (!check_singular) attributes["check_singular"] = false;
    return attributes;
  }
};

}  // namespace linalgd
