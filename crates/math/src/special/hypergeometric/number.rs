//! The number types that the hypergeometric methods are generic over.

use std::ops::{Add, Div, Mul, Sub};

use dashu_float::FBig;

pub type BigFloat = FBig;

pub trait Number:
    Clone + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// `x` is finite.
    fn convert(x: f64, bits: usize) -> Self;
    fn round(&self) -> f64;
    /// The base 2 log of the magnitude, to within one. It does not overflow.
    fn estimate_exponent(&self) -> f64;
}

impl Number for f64 {
    fn convert(x: f64, _: usize) -> f64 {
        x
    }

    fn round(&self) -> f64 {
        *self
    }

    fn estimate_exponent(&self) -> f64 {
        match (self.to_bits() >> 52) & 0x7ff {
            0 => f64::NEG_INFINITY,
            0x7ff => f64::INFINITY,
            biased => biased as f64 - 1023.0,
        }
    }
}

impl Number for BigFloat {
    fn convert(x: f64, bits: usize) -> BigFloat {
        BigFloat::try_from(x).unwrap_or_default().with_precision(bits).value()
    }

    fn round(&self) -> f64 {
        self.to_f64().value()
    }

    fn estimate_exponent(&self) -> f64 {
        match self.repr().digits() {
            0 => f64::NEG_INFINITY,
            digits => self.repr().exponent() as f64 + digits as f64,
        }
    }
}

/// A number with its derivative with respect to one parameter.
#[derive(Clone)]
pub struct Tangent<T> {
    pub value: T,
    pub derivative: T,
}

impl<T: Number> Tangent<T> {
    pub fn constant(x: f64, bits: usize) -> Self {
        Tangent { value: T::convert(x, bits), derivative: T::convert(0.0, bits) }
    }

    pub fn shift(&self, offset: &T) -> Self {
        Tangent { value: self.value.clone() + offset.clone(), derivative: self.derivative.clone() }
    }

    pub fn scale(self, factor: &T) -> Self {
        Tangent { value: self.value * factor.clone(), derivative: self.derivative * factor.clone() }
    }

    pub fn estimate_exponents(&self) -> [f64; 2] {
        [self.value.estimate_exponent(), self.derivative.estimate_exponent()]
    }
}

impl<T: Number> Add for Tangent<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Tangent { value: self.value + other.value, derivative: self.derivative + other.derivative }
    }
}

impl<T: Number> Sub for Tangent<T> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Tangent { value: self.value - other.value, derivative: self.derivative - other.derivative }
    }
}

impl<T: Number> Mul for Tangent<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let derivative =
            self.derivative * other.value.clone() + self.value.clone() * other.derivative;
        Tangent { value: self.value * other.value, derivative }
    }
}

impl<T: Number> Div for Tangent<T> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let value = self.value / other.value.clone();
        let derivative = (self.derivative - value.clone() * other.derivative) / other.value;
        Tangent { value, derivative }
    }
}
