//! Vector kernels. `pulp` picks AVX-512, AVX2 or NEON when the program runs.
//!
//! The functions that take a [`Simd`] are meant to be inlined into a caller's own [`pulp::WithSimd`] kernel.

use pulp::Simd;

/// Exponents are floored here. `e⁻⁶⁰` is negligible beside 1, and products of it stay clear of denormals,
/// which cost more than a matrix product.
pub const EXPONENT_FLOOR: f32 = -60.0;

/// Every instruction set that this CPU can run a kernel with, for tests to compare.
#[doc(hidden)]
pub fn every_arch() -> Vec<pulp::Arch> {
    #[cfg(target_arch = "x86_64")]
    let narrower = pulp::x86::V3::try_new().map(pulp::Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let narrower: Option<pulp::Arch> = None;
    let mut every = vec![pulp::Arch::new(), pulp::Arch::Scalar];
    if let Some(narrower) = narrower {
        every.push(narrower);
    }
    every
}

/// `eˣ` in every lane, for `x ≤ 88`, with `x` floored at [`EXPONENT_FLOOR`]. Relative error below 1e-6.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding 1.5·2²³ rounds to an integer and leaves it in the low mantissa bits; 127 is the exponent's bias.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const LN2_HIGH: f32 = 355.0 / 512.0;
    const LN2_LOW: f32 = (std::f64::consts::LN_2 - LN2_HIGH as f64) as f32;
    let x = simd.max_f32s(x, simd.splat_f32s(EXPONENT_FLOOR));
    let rounded = simd.mul_add_e_f32s(x, simd.splat_f32s(std::f32::consts::LOG2_E), simd.splat_f32s(ROUNDER));
    let whole = simd.sub_f32s(rounded, simd.splat_f32s(ROUNDER));
    let rest = simd.mul_add_e_f32s(whole, simd.splat_f32s(-LN2_HIGH), x);
    let rest = simd.mul_add_e_f32s(whole, simd.splat_f32s(-LN2_LOW), rest);
    let mut series = simd.splat_f32s(1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = simd.mul_add_e_f32s(series, rest, simd.splat_f32s(coefficient));
    }
    let power_of_two = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(23));
    simd.mul_f32s(series, simd.transmute_f32s_u32s(power_of_two))
}

/// The largest value; `−∞` if there is none.
#[inline(always)]
pub fn max<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, tail) = S::as_simd_f32s(values);
    let mut largest = simd.splat_f32s(f32::NEG_INFINITY);
    for &vector in vectors {
        largest = simd.max_f32s(largest, vector);
    }
    tail.iter().copied().fold(simd.reduce_max_f32s(largest), f32::max)
}

/// Replaces each value by `e^(value − largest)`, and returns their sum. Dividing by that sum gives the softmax.
#[inline(always)]
pub fn exponentiate<S: Simd>(simd: S, values: &mut [f32], largest: f32) -> f32 {
    let (vectors, tail) = S::as_mut_simd_f32s(values);
    let mut sums = simd.splat_f32s(0.0);
    for vector in vectors {
        *vector = exp(simd, simd.sub_f32s(*vector, simd.splat_f32s(largest)));
        sums = simd.add_f32s(sums, *vector);
    }
    let mut sum = simd.reduce_sum_f32s(sums);
    for value in tail {
        *value = (*value - largest).max(EXPONENT_FLOOR).exp();
        sum += *value;
    }
    sum
}

/// Bit i says whether `scale · values[i] ≥ least`.
#[inline(always)]
pub fn reaching<S: Simd>(simd: S, values: &[f32; 64], scale: f32, least: f32) -> u64 {
    reaching_among(simd, values, scale, least)
}

/// As [`reaching`], for at most 64 values.
#[inline(always)]
pub fn reaching_among<S: Simd>(simd: S, values: &[f32], scale: f32, least: f32) -> u64 {
    let (_, tail) = S::as_simd_f32s(values);
    let mut bits = 0;
    for (index, &value) in (values.len() - tail.len()..).zip(tail) {
        bits |= u64::from(scale * value >= least) << index;
    }
    // AVX-512 compares straight into bits.
    if size_of::<S::m32s>() == size_of::<u16>() && S::F32_LANES == 16 {
        for (index, &vector) in S::as_simd_f32s(values).0.iter().enumerate() {
            let scaled = simd.mul_f32s(vector, simd.splat_f32s(scale));
            let mask = simd.greater_than_or_equal_f32s(scaled, simd.splat_f32s(least));
            bits |= u64::from(bytemuck::cast::<_, u16>(mask)) << (16 * index);
        }
        return bits;
    }
    // AVX2 has an instruction for it, which the compiler does not find by itself.
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = (&simd as &dyn std::any::Any).downcast_ref::<pulp::x86::V3>() {
        for (index, &vector) in pulp::x86::V3::as_simd_f32s(values).0.iter().enumerate() {
            let scaled = avx2.mul_f32s(vector, avx2.splat_f32s(scale));
            let mask = avx2.greater_than_or_equal_f32s(scaled, avx2.splat_f32s(least));
            bits |= (avx2.avx._mm256_movemask_ps(pulp::cast(mask)) as u64) << (8 * index);
        }
        return bits;
    }
    let mut flags = [false; 64];
    for (flag, &value) in flags.iter_mut().zip(values) {
        *flag = scale * value >= least;
    }
    bits_of(flags)
}

/// Bit i is `flags[i]`.
#[inline(always)]
pub fn bits_of(flags: [bool; 64]) -> u64 {
    let mut bits = 0;
    for (byte, eight) in flags.as_chunks::<8>().0.iter().enumerate() {
        // The product moves the low bit of each of eight bytes into the top byte.
        bits |= (u64::from_le_bytes(eight.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * byte);
    }
    bits
}

/// `sums += weight · values`, for slices of one length.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, sums: &mut [f32], weight: f32, values: &[f32]) {
    let (sum_vectors, sum_tail) = S::as_mut_simd_f32s(sums);
    let (vectors, tail) = S::as_simd_f32s(values);
    for (sum, &vector) in sum_vectors.iter_mut().zip(vectors) {
        *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), vector, *sum);
    }
    for (sum, value) in sum_tail.iter_mut().zip(tail) {
        *sum += weight * value;
    }
}

/// The dot product of slices of one length.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left_vectors, left_tail) = S::as_simd_f32s(left);
    let (right_vectors, right_tail) = S::as_simd_f32s(right);
    let mut sums = simd.splat_f32s(0.0);
    for (&left, &right) in left_vectors.iter().zip(right_vectors) {
        sums = simd.mul_add_e_f32s(left, right, sums);
    }
    let tail_sum: f32 = left_tail.iter().zip(right_tail).map(|(left, right)| left * right).sum();
    simd.reduce_sum_f32s(sums) + tail_sum
}

/// Rows in a tile of a product, whose sums stay in registers.
pub const TILE_HEIGHT: usize = 6;

/// The rows of `left` times the first `VECTORS` vectors of each row of `right`, whose rows have `width` vectors.
/// The sum ends with the shorter of the two.
#[inline(always)]
pub fn sum_tile<S: Simd, const VECTORS: usize>(
    simd: S,
    left: [&[f32]; TILE_HEIGHT],
    right: &[S::f32s],
    width: usize,
) -> [[S::f32s; VECTORS]; TILE_HEIGHT] {
    let [a, b, c, d, e, f] = left;
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE_HEIGHT];
    // Zipped slices share one index and need no checks, which leaves a register for each of them.
    for ((((((line, a), b), c), d), e), f) in right.chunks_exact(width).zip(a).zip(b).zip(c).zip(d).zip(e).zip(f) {
        for (sums, &weight) in sums.iter_mut().zip([a, b, c, d, e, f]) {
            for (sum, &vector) in sums.iter_mut().zip(line) {
                *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), vector, *sum);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Softmax<'a>(&'a mut [f32]);

    impl pulp::WithSimd for Softmax<'_> {
        type Output = f32;

        fn with_simd<S: Simd>(self, simd: S) -> f32 {
            let largest = max(simd, self.0);
            let sum = exponentiate(simd, self.0, largest);
            for value in self.0.iter_mut() {
                *value /= sum;
            }
            largest + sum.ln()
        }
    }

    struct Reaching<'a>(&'a [f32; 64]);

    impl pulp::WithSimd for Reaching<'_> {
        type Output = u64;

        fn with_simd<S: Simd>(self, simd: S) -> u64 {
            reaching(simd, self.0, 0.5, 1.0)
        }
    }

    #[test]
    fn values_that_reach_a_bound_set_their_bits() {
        for arch in every_arch() {
            for bits in [0, u64::MAX, 1 << 63, 0x0123_4567_89ab_cdef] {
                let values = std::array::from_fn(|index| if bits >> index & 1 == 1 { 2.0 } else { 1.99 });
                assert_eq!(arch.dispatch(Reaching(&values)), bits);
            }
        }
    }

    #[test]
    fn softmax_matches_double_precision_at_every_length() {
        for arch in every_arch() {
            for len in 1..70 {
                let logs: Vec<f32> = (0..len).map(|index| -500.0 - (index * 37 % 101) as f32 * 0.5625).collect();
                let mut weights = logs.clone();
                let log_sum = arch.dispatch(Softmax(&mut weights));
                let exact_sum: f64 = logs.iter().map(|&log| f64::from(log).exp()).sum();
                assert!((f64::from(log_sum) - exact_sum.ln()).abs() < 1e-4);
                for (&log, &weight) in logs.iter().zip(&weights) {
                    assert!((f64::from(weight) * exact_sum / f64::from(log).exp() - 1.0).abs() < 2e-6);
                }
            }
        }
    }

    #[test]
    fn negligible_weights_are_not_denormal() {
        let mut weights = [f32::NEG_INFINITY; 33];
        weights[3] = 0.0;
        pulp::Arch::new().dispatch(Softmax(&mut weights));
        assert!(weights.iter().all(|weight| weight.is_normal()) && weights[3] == 1.0);
    }
}
