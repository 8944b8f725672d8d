//! The hash function of cache keys, cached results and manifests.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A BLAKE3 hash. It is displayed and serialized in hexadecimal, as `b3sum` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    /// Hashes `content`.
    pub fn from_content(content: &[u8]) -> Self {
        Self(blake3::hash(content).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        Ok(Self(blake3::Hash::from_hex(hex)?.into()))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// Hashes a sequence of fields. Each field has a tag and a length prefix, so the encoding is injective.
#[derive(Default)]
pub(super) struct FieldHasher(Vec<u8>);

impl FieldHasher {
    pub fn write_bytes(&mut self, tag: u8, bytes: &[u8]) -> &mut Self {
        self.write_usize(tag, bytes.len()).0.extend_from_slice(bytes);
        self
    }

    pub fn write_usize(&mut self, tag: u8, value: usize) -> &mut Self {
        self.0.push(tag);
        self.0.extend_from_slice(&(value as u64).to_le_bytes());
        self
    }

    pub fn write_digest(&mut self, tag: u8, digest: Digest) -> &mut Self {
        self.write_bytes(tag, &digest.0)
    }

    pub fn finish(&self) -> Digest {
        Digest::from_content(&self.0)
    }
}
