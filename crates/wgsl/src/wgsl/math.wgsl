// The OpenCL.std functions, in f64: `m_NAME` serves NAME. A blank line separates functions, and none
// has one. The polynomials are Taylor series on reduced ranges. NaN and infinity are made and tested
// by their bits, since a driver may assume that they do not occur.

fn nan() -> f64 { return bitcast<f64>(k64(0x7ff8000000000000lu)); }

fn infinity() -> f64 { return bitcast<f64>(k64(0x7ff0000000000000lu)); }

fn size_bits(x: f64) -> u64 { return bitcast<u64>(x) & 0x7ffffffffffffffflu; }

fn is_nan(x: f64) -> bool { return size_bits(x) > 0x7ff0000000000000lu; }

fn is_finite(x: f64) -> bool { return size_bits(x) < 0x7ff0000000000000lu; }

fn is_infinite(x: f64) -> bool { return size_bits(x) == 0x7ff0000000000000lu; }

fn is_negative(x: f64) -> bool { return bitcast<u64>(x) != size_bits(x); }

fn size_of(x: f64) -> f64 { return bitcast<f64>(size_bits(x)); }

fn with_sign(x: f64, of_this: f64) -> f64 { return bitcast<f64>(size_bits(x) | (bitcast<u64>(of_this) ^ size_bits(of_this))); }

fn power_of_two(n: i32) -> f64 { return bitcast<f64>(u64(u32(n + 1023)) << 52u); }

fn divide(x: f64, y: f64) -> f64 {
    let signs = bitcast<f64>(bitcast<u64>(x) ^ bitcast<u64>(y));
    if is_nan(x) || is_nan(y) || (size_bits(x) == size_bits(y) && (size_bits(x) == 0lu || is_infinite(x))) { return nan(); }
    if size_bits(y) == 0lu || is_infinite(x) { return with_sign(infinity(), signs); }
    if is_infinite(y) { return with_sign(0.0lf, signs); }
    return x / y;
}

fn m_recip(x: f64) -> f64 { return divide(1.0lf, x); }

fn m_fma(x: f64, y: f64, z: f64) -> f64 { return fma(x, y, z); }

fn m_mix(x: f64, y: f64, share: f64) -> f64 { return x + (y - x) * share; }

fn m_fdim(x: f64, y: f64) -> f64 { return select(x - y, 0.0lf, x <= y && !is_nan(x) && !is_nan(y)); }

fn m_step(edge: f64, x: f64) -> f64 { return select(1.0lf, 0.0lf, x < edge && !is_nan(x) && !is_nan(edge)); }

fn m_sign(x: f64) -> f64 { return select(select(with_sign(1.0lf, x), x, size_bits(x) == 0lu), 0.0lf, is_nan(x)); }

fn m_trunc(x: f64) -> f64 {
    let exponent = i32(high(size_bits(x)) >> 20u) - 1023;
    if exponent >= 52 { return x; }
    if exponent < 0 { return with_sign(0.0lf, x); }
    return bitcast<f64>(bitcast<u64>(x) & ~(0xffffffffffffflu >> u32(exponent)));
}

fn m_fraction(x: f64) -> f64 { return with_sign(select(x - m_trunc(x), 0.0lf, is_infinite(x)), x); }

fn m_floor(x: f64) -> f64 { return select(m_trunc(x), m_trunc(x) - 1.0lf, x < m_trunc(x)); }

fn m_ceil(x: f64) -> f64 { return select(m_trunc(x), m_trunc(x) + 1.0lf, x > m_trunc(x)); }

fn m_round(x: f64) -> f64 { return select(m_trunc(x), m_trunc(x) + with_sign(1.0lf, x), size_of(m_fraction(x)) >= 0.5lf); }

fn is_odd(x: f64) -> bool { return size_of(m_fraction(0.5lf * x)) == 0.5lf; }

fn m_rint(x: f64) -> f64 {
    return select(m_round(x), m_trunc(x), size_of(m_fraction(x)) == 0.5lf && !is_odd(m_trunc(x)));
}

fn m_ldexp(x: f64, exponent: f64) -> f64 {
    let n = clamp(i32(exponent), -2200, 2200);
    return opaque(opaque(x * power_of_two(n / 3)) * power_of_two(n / 3)) * power_of_two(n - 2 * (n / 3));
}

// Keeps a driver from regrouping the arithmetic around it. It cannot know that this is 0.
fn opaque(x: f64) -> f64 { return bitcast<f64>(bitcast<u64>(x) | u64(zero)); }

fn m_exponent(x: f64) -> f64 {
    if size_bits(x) == 0lu || !is_finite(x) { return 0.0lf; }
    let biased = i32(high(size_bits(x)) >> 20u);
    return f64(select(biased - 1022, -1010 - i32(low(leading_zeros(size_bits(x)))), biased == 0));
}

fn m_mantissa(x: f64) -> f64 { return m_ldexp(x, -m_exponent(x)); }

fn m_sqrt(x: f64) -> f64 {
    if size_bits(x) == 0lu { return x; }
    if is_negative(x) || is_nan(x) { return nan(); }
    if is_infinite(x) { return x; }
    let half_exponent = m_floor(0.5lf * m_exponent(x));
    let scaled = m_ldexp(x, -2.0lf * half_exponent);
    var root = f64(sqrt(f32(scaled)));
    root = 0.5lf * (root + scaled / root);
    return m_ldexp(0.5lf * (root + scaled / root), half_exponent);
}

fn m_rsqrt(x: f64) -> f64 { return divide(1.0lf, m_sqrt(x)); }

fn m_cbrt(x: f64) -> f64 {
    if size_bits(x) == 0lu || !is_finite(x) { return x; }
    let root = m_exp(m_log(size_of(x)) / 3.0lf);
    return with_sign(root - (root - size_of(x) / (root * root)) / 3.0lf, x);
}

fn m_hypot(x: f64, y: f64) -> f64 {
    if is_infinite(x) || is_infinite(y) { return infinity(); }
    let scale = m_exponent(select(x, y, size_bits(y) > size_bits(x)));
    let a = m_ldexp(x, -scale);
    let b = m_ldexp(y, -scale);
    return m_ldexp(m_sqrt(a * a + b * b), scale);
}

// A denormal has the smallest exponent of the normal numbers, and no hidden bit.
fn biased_exponent(x: f64) -> u32 { return max(high(size_bits(x)) >> 20u, 1u); }

fn significand(x: f64) -> u64 { return size_bits(x) - (u64(biased_exponent(x) - 1u) << 52u); }

// Long division of the significands, 11 bits at a time, which is exact.
fn m_fmod(x: f64, y: f64) -> f64 {
    if !is_finite(x) || is_nan(y) || size_bits(y) == 0lu { return nan(); }
    if size_bits(x) < size_bits(y) { return x; }
    var rest = significand(x) % significand(y);
    var left = biased_exponent(x) - biased_exponent(y);
    for (; left > 0u; left -= min(left, 11u)) { rest = (rest << min(left, 11u)) % significand(y); }
    if left > 0u { fail(LOOP_CUT_SHORT); }
    return with_sign(m_ldexp(f64(rest), f64(biased_exponent(y)) - 1075.0lf), x);
}

fn m_logb(x: f64) -> f64 {
    if size_bits(x) == 0lu { return -infinity(); }
    return select(size_of(x), m_exponent(x) - 1.0lf, is_finite(x));
}

// exp(r) - 1, for |r| up to 0.35.
fn small_expm1(r: f64) -> f64 {
    var p = 1.1470745597729725e-11lf;
    p = p * r + 1.6059043836821613e-10lf;
    p = p * r + 2.08767569878681e-09lf;
    p = p * r + 2.505210838544172e-08lf;
    p = p * r + 2.755731922398589e-07lf;
    p = p * r + 2.7557319223985893e-06lf;
    p = p * r + 2.48015873015873e-05lf;
    p = p * r + 0.0001984126984126984lf;
    p = p * r + 0.001388888888888889lf;
    p = p * r + 0.008333333333333333lf;
    p = p * r + 0.041666666666666664lf;
    p = p * r + 0.16666666666666666lf;
    p = p * r + 0.5lf;
    p = p * r + 1.0lf;
    return p * r;
}

fn m_exp(x: f64) -> f64 {
    if is_nan(x) { return x; }
    if x > 710.0lf { return infinity(); }
    if x < -746.0lf { return 0.0lf; }
    let n = m_round(x * 1.4426950408889634lf);
    return m_ldexp(1.0lf + small_expm1(opaque(x - n * 0.6931471803691238lf) - n * 1.9082149292705877e-10lf), n);
}

fn m_expm1(x: f64) -> f64 {
    if size_of(x) < 0.35lf { return small_expm1(x); }
    return m_exp(x) - 1.0lf;
}

fn m_exp2(x: f64) -> f64 {
    if !is_finite(x) { return m_exp(x); }
    return m_ldexp(m_exp((x - m_round(x)) * 0.6931471805599453lf), m_round(x));
}

fn m_exp10(x: f64) -> f64 { return m_pow(10.0lf, x); }

// log((1 + s) / (1 - s)), for |s| up to 0.18.
fn small_log(s: f64) -> f64 {
    let z = s * s;
    var p = 0.09523809523809523lf;
    p = p * z + 0.10526315789473684lf;
    p = p * z + 0.11764705882352941lf;
    p = p * z + 0.13333333333333333lf;
    p = p * z + 0.15384615384615385lf;
    p = p * z + 0.18181818181818182lf;
    p = p * z + 0.2222222222222222lf;
    p = p * z + 0.2857142857142857lf;
    p = p * z + 0.4lf;
    p = p * z + 0.6666666666666666lf;
    p = p * z + 2.0lf;
    return p * s;
}

fn m_log2(x: f64) -> f64 {
    if size_bits(x) == 0lu { return -infinity(); }
    if is_negative(x) || is_nan(x) { return nan(); }
    if is_infinite(x) { return x; }
    let n = m_exponent(x) - select(0.0lf, 1.0lf, m_mantissa(x) < 0.7071067811865476lf);
    let m = m_ldexp(x, -n);
    return n + small_log((m - 1.0lf) / (m + 1.0lf)) * 1.4426950408889634lf;
}

fn m_log(x: f64) -> f64 { return m_log2(x) * 0.6931471805599453lf; }

fn m_log10(x: f64) -> f64 { return m_log2(x) * 0.3010299956639812lf; }

// So small that a function with a slope of 1 at zero leaves it as it is.
fn is_tiny(x: f64) -> bool { return size_bits(x) < bitcast<u64>(opaque(1e-17lf)); }

fn m_log1p(x: f64) -> f64 {
    if is_tiny(x) { return x; }
    if size_of(x) < 0.25lf { return small_log(x / (2.0lf + x)); }
    return m_log(1.0lf + x);
}

// By squaring, so that what a double can hold comes out exactly. The exponent is below 64.
fn whole_power(x: f64, exponent: u32) -> f64 {
    var power = 1.0lf;
    var square = x;
    var left = exponent;
    for (; left > 0u; left >>= 1u) { power *= select(1.0lf, square, (left & 1u) == 1u); square *= square; }
    if left > 0u { fail(LOOP_CUT_SHORT); }
    return power;
}

fn m_pow(x: f64, y: f64) -> f64 {
    if size_bits(y) == 0lu || bitcast<u64>(x) == 0x3ff0000000000000lu { return 1.0lf; }
    if is_nan(x) || is_nan(y) { return nan(); }
    if is_negative(x) && size_bits(x) != 0lu && is_finite(x) && m_fraction(y) != 0.0lf { return nan(); }
    var size = 1.0lf;
    if y > 0.0lf && y < 64.0lf && m_fraction(y) == 0.0lf { size = whole_power(size_of(x), u32(y)); }
    else if size_of(x) != 1.0lf { size = m_exp2(y * m_log2(size_of(x))); }
    return select(size, -size, is_negative(x) && is_odd(y));
}

fn m_pown(x: f64, y: f64) -> f64 { return m_pow(x, y); }

fn m_powr(x: f64, y: f64) -> f64 {
    let is_open = (size_bits(y) == 0lu && (size_bits(x) == 0lu || is_infinite(x))) || (x == 1.0lf && is_infinite(y));
    return select(m_pow(size_of(x), y), nan(), is_open || x < 0.0lf || is_nan(x) || is_nan(y));
}

// The sine of x plus so many quarter turns.
fn sine(x: f64, quarters: i32) -> f64 {
    if !is_finite(x) { return nan(); }
    if size_of(x) > 1e6lf { fail(HUGE_ANGLE); }
    let n = m_round(x * 0.6366197723675814lf);
    let r = opaque(opaque(x - n * 1.5707963267341256lf) - n * 6.077100506303966e-11lf) - n * 2.0222662487959506e-21lf;
    let quarter = (i32(n) + quarters) & 3;
    let size = select(small_sine(r), small_cosine(r), (quarter & 1) == 1);
    return select(size, -size, quarter >= 2);
}

fn small_sine(r: f64) -> f64 {
    let z = r * r;
    var p = 2.8114572543455206e-15lf;
    p = p * z - 7.647163731819816e-13lf;
    p = p * z + 1.6059043836821613e-10lf;
    p = p * z - 2.505210838544172e-08lf;
    p = p * z + 2.7557319223985893e-06lf;
    p = p * z - 0.0001984126984126984lf;
    p = p * z + 0.008333333333333333lf;
    p = p * z - 0.16666666666666666lf;
    p = p * z + 1.0lf;
    return p * r;
}

fn small_cosine(r: f64) -> f64 {
    let z = r * r;
    var p = -1.5619206968586225e-16lf;
    p = p * z + 4.779477332387385e-14lf;
    p = p * z - 1.1470745597729725e-11lf;
    p = p * z + 2.08767569878681e-09lf;
    p = p * z - 2.755731922398589e-07lf;
    p = p * z + 2.48015873015873e-05lf;
    p = p * z - 0.001388888888888889lf;
    p = p * z + 0.041666666666666664lf;
    p = p * z - 0.5lf;
    p = p * z + 1.0lf;
    return p;
}

fn m_sin(x: f64) -> f64 { return select(sine(x, 0), x, size_bits(x) == 0lu); }

fn m_cos(x: f64) -> f64 { return sine(x, 1); }

fn m_tan(x: f64) -> f64 { return divide(m_sin(x), m_cos(x)); }

// Reduced to half a turn exactly, before pi comes in.
fn m_sinpi(x: f64) -> f64 {
    let size = m_sin(3.141592653589793lf * (x - m_round(x)));
    return select(size, -size, is_odd(m_round(x)));
}

fn m_cospi(x: f64) -> f64 { return select(nan(), m_sinpi(0.5lf - size_of(2.0lf * m_fraction(0.5lf * x))), is_finite(x)); }

fn m_atan(x: f64) -> f64 {
    if is_nan(x) || is_tiny(x) { return x; }
    var t = select(size_of(x), m_recip(size_of(x)), size_of(x) > 1.0lf);
    // Each step halves the angle.
    t = t / (1.0lf + m_sqrt(1.0lf + t * t));
    t = t / (1.0lf + m_sqrt(1.0lf + t * t));
    let z = t * t;
    var p = -0.17391304347826086lf;
    p = p * z + 0.19047619047619047lf;
    p = p * z - 0.21052631578947367lf;
    p = p * z + 0.23529411764705882lf;
    p = p * z - 0.26666666666666666lf;
    p = p * z + 0.3076923076923077lf;
    p = p * z - 0.36363636363636365lf;
    p = p * z + 0.4444444444444444lf;
    p = p * z - 0.5714285714285714lf;
    p = p * z + 0.8lf;
    p = p * z - 1.3333333333333333lf;
    p = p * z + 4.0lf;
    return with_sign(select(p * t, 1.5707963267948966lf - p * t, size_of(x) > 1.0lf), x);
}

fn m_atan2(y: f64, x: f64) -> f64 {
    if is_nan(x) || is_nan(y) { return nan(); }
    var slope = divide(size_of(y), size_of(x));
    if is_nan(slope) { slope = select(0.0lf, 1.0lf, is_infinite(x)); }
    let angle = m_atan(slope);
    return with_sign(select(angle, 3.141592653589793lf - angle, is_negative(x)), y);
}

fn m_asin(x: f64) -> f64 { return m_atan2(x, m_sqrt(opaque(1.0lf - x) * opaque(1.0lf + x))); }

fn m_acos(x: f64) -> f64 { return m_atan2(m_sqrt(opaque(1.0lf - x) * opaque(1.0lf + x)), x); }

fn m_sinh(x: f64) -> f64 {
    if size_of(x) > 20.0lf { return with_sign(m_cosh(x), x); }
    let e = m_expm1(size_of(x));
    return with_sign(0.5lf * (e + e / (e + 1.0lf)), x);
}

fn m_cosh(x: f64) -> f64 {
    let root = m_exp(0.5lf * size_of(x));
    return opaque(0.5lf * root) * root + 0.5lf * m_exp(-size_of(x));
}

fn m_tanh(x: f64) -> f64 {
    let e = m_expm1(-2.0lf * size_of(x));
    return with_sign(e / (e + 2.0lf), x);
}

fn m_asinh(x: f64) -> f64 {
    let a = size_of(x);
    if a > 1e9lf { return with_sign(m_log(a) + 0.6931471805599453lf, x); }
    return with_sign(m_log1p(a + a * a / (1.0lf + m_sqrt(1.0lf + a * a))), x);
}

fn m_acosh(x: f64) -> f64 {
    if x > 1e9lf { return m_log(x) + 0.6931471805599453lf; }
    let t = opaque(x - 1.0lf);
    return select(m_log1p(t + m_sqrt(t * (t + 2.0lf))), nan(), x < 1.0lf);
}

fn m_atanh(x: f64) -> f64 {
    let a = size_of(x);
    return with_sign(0.5lf * m_log1p(divide(2.0lf * a, 1.0lf - a)), x);
}

fn m_degrees(x: f64) -> f64 { return x * 57.29577951308232lf; }

fn m_radians(x: f64) -> f64 { return x * 0.017453292519943295lf; }

// A series of positive terms, for a below 2.
fn small_erf(a: f64) -> f64 {
    var sum = 1.0lf;
    var n = 34;
    for (; n > 0; n--) { sum = 1.0lf + sum * 2.0lf * a * a / f64(2 * n + 1); }
    if n > 0 { fail(LOOP_CUT_SHORT); }
    return 1.1283791670955126lf * a * sum * m_exp(-a * a);
}

// A continued fraction, for a from 2.
fn large_erfc(a: f64) -> f64 {
    if a > 28.0lf { return 0.0lf; }
    var rest = a;
    var n = 56;
    for (; n > 0; n--) { rest = a + 0.5lf * f64(n) / rest; }
    if n > 0 { fail(LOOP_CUT_SHORT); }
    return 0.5641895835477563lf * m_exp(-a * a) / rest;
}

fn m_erf(x: f64) -> f64 {
    if is_nan(x) { return x; }
    if size_of(x) < 2.0lf { return with_sign(small_erf(size_of(x)), x); }
    return with_sign(1.0lf - large_erfc(size_of(x)), x);
}

fn m_erfc(x: f64) -> f64 {
    if !is_nan(x) && x >= 2.0lf { return large_erfc(x); }
    return 1.0lf - m_erf(x);
}
