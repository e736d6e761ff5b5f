//! The two functions that the shim would otherwise load the C maths library for, in every process.

#[unsafe(no_mangle)]
pub extern "C" fn log2(value: f64) -> f64 {
    libm::log2(value)
}

#[unsafe(no_mangle)]
pub extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}
