//! Lossless serde adapters for floats. JSON has no NaN or infinity, so those values are written as strings.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum EncodedFloat {
    Finite(f64),
    NonFinite(String),
}

impl EncodedFloat {
    fn new(value: f64) -> Self {
        if value.is_finite() { Self::Finite(value) } else { Self::NonFinite(value.to_string()) }
    }

    fn decode<E: Error>(self) -> Result<f64, E> {
        match self {
            Self::Finite(value) => Ok(value),
            Self::NonFinite(text) => text.parse().map_err(E::custom),
        }
    }
}

/// The adapter for an `f64` field.
pub(super) mod scalar {
    use super::*;

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        EncodedFloat::new(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        EncodedFloat::deserialize(deserializer)?.decode()
    }
}

/// The adapter for a field that is a sequence of `f64`.
pub(super) mod sequence {
    use super::*;

    pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(|&value| EncodedFloat::new(value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromIterator<f64>>(deserializer: D) -> Result<T, D::Error> {
        Vec::<EncodedFloat>::deserialize(deserializer)?.into_iter().map(EncodedFloat::decode).collect()
    }
}
