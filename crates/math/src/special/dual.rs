//! Dual numbers, for differentiating series and continued fractions with respect to two shapes.

use std::ops::{Add, Div, Mul};

#[derive(Clone, Copy)]
pub struct Dual {
    pub value: f64,
    pub partials: [f64; 2],
}

impl Dual {
    pub fn variable(value: f64, index: usize) -> Dual {
        Dual { value, partials: [0, 1].map(|k| f64::from(k == index)) }
    }

    pub fn get_log_partials(self) -> [f64; 2] {
        self.partials.map(|partial| partial / self.value)
    }

    pub fn nonzero(self) -> Dual {
        if self.value == 0.0 { self + 1e-150 } else { self }
    }
}

impl From<f64> for Dual {
    fn from(value: f64) -> Dual {
        Dual { value, partials: [0.0; 2] }
    }
}

impl<T: Into<Dual>> Add<T> for Dual {
    type Output = Dual;

    fn add(self, other: T) -> Dual {
        let other = other.into();
        Dual {
            value: self.value + other.value,
            partials: [0, 1].map(|k| self.partials[k] + other.partials[k]),
        }
    }
}

impl<T: Into<Dual>> Mul<T> for Dual {
    type Output = Dual;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the product rule")]
    fn mul(self, other: T) -> Dual {
        let other = other.into();
        let partials =
            [0, 1].map(|k| self.partials[k] * other.value + self.value * other.partials[k]);
        Dual { value: self.value * other.value, partials }
    }
}

impl Div for Dual {
    type Output = Dual;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the quotient rule")]
    fn div(self, other: Dual) -> Dual {
        let value = self.value / other.value;
        Dual {
            value,
            partials: [0, 1].map(|k| (self.partials[k] - value * other.partials[k]) / other.value),
        }
    }
}
