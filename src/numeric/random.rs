//! Seeded random streams that are reproducible across machines and releases.

use std::f64::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use super::simd::run_vectorized;

/// The ChaCha key of a family of numbered [`RandomStream`]s.
pub struct StreamKey([u8; 32]);

impl StreamKey {
    /// Derives a key from `seed` and `values`. `purpose` is the BLAKE3 context string, which separates unrelated uses.
    pub fn new(seed: u64, purpose: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let mut bytes = seed.to_le_bytes().to_vec();
        // Adding 0.0 normalises -0.0 to 0.0.
        bytes.extend(values.into_iter().flat_map(|value| (value + 0.0).to_le_bytes()));
        Self(blake3::derive_key(purpose, &bytes))
    }

    /// Creates the stream numbered `stream_id`.
    pub fn create_stream(&self, stream_id: u64) -> RandomStream {
        let mut generator = ChaCha8Rng::from_seed(self.0);
        generator.set_stream(stream_id);
        RandomStream(generator)
    }
}

/// A ChaCha8 random number generator.
pub struct RandomStream(ChaCha8Rng);

impl RandomStream {
    /// Creates the stream numbered `stream_id` of the [`StreamKey`] for `seed`, `purpose` and `values`.
    pub fn new(seed: u64, purpose: &str, values: impl IntoIterator<Item = f64>, stream_id: u64) -> Self {
        StreamKey::new(seed, purpose, values).create_stream(stream_id)
    }

    /// Draws from the uniform distribution on the open interval (0, 1).
    pub fn draw_uniform(&mut self) -> f64 {
        ((self.0.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// Fills `draws` with uniform draws on (0, 1) with 32 bits of resolution, which suffices to sample a category.
    pub fn fill_uniform_32_bit(&mut self, draws: &mut [f64]) {
        let mut words = [[0u8; 4]; 256];
        for chunk in draws.chunks_mut(words.len()) {
            self.0.fill_bytes(words[..chunk.len()].as_flattened_mut());
            run_vectorized(
                #[inline(always)]
                || {
                    for (draw, word) in chunk.iter_mut().zip(&words) {
                        *draw = (f64::from(i32::from_le_bytes(*word)) + 0.5) / (1u64 << 32) as f64 + 0.5;
                    }
                },
            );
        }
    }

    /// Draws `count` of `values` with replacement, by inverting the cumulative `weights`, which sum to one.
    pub fn draw_weighted_values(&mut self, values: &[f64], weights: &[f64], count: usize) -> Vec<f64> {
        let accumulate_weight = |sum: &mut f64, weight: &f64| {
            *sum += weight;
            Some(*sum)
        };
        let inner_limits: Vec<f64> = weights[..values.len() - 1].iter().scan(0.0, accumulate_weight).collect();
        let mut draws = vec![0.0; count];
        self.fill_uniform_32_bit(&mut draws);
        draws.into_iter().map(|draw| values[inner_limits.partition_point(|&limit| limit < draw)]).collect()
    }

    /// `count` standard normal draws.
    pub fn draw_standard_normals(&mut self, count: usize) -> Vec<f64> {
        let mut draws = vec![0.0; count];
        self.fill_standard_normal(&mut draws);
        draws
    }

    /// Fills `draws` with standard normal draws (Box & Muller 1958).
    pub fn fill_standard_normal(&mut self, draws: &mut [f64]) {
        for pair in draws.chunks_mut(2) {
            let radius = (-2.0 * libm::log(self.draw_uniform())).sqrt();
            let (sine, cosine) = libm::sincos(TAU * self.draw_uniform());
            pair.iter_mut().zip([cosine, sine]).for_each(|(draw, coordinate)| *draw = radius * coordinate);
        }
    }
}
