//! The matrix unit's products, bit for bit.
