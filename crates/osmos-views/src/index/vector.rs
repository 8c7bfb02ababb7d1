//! What an embedding model makes of an event.

use osmos_kernel::Logged;
use osmos_text::words;
use serde::{Deserialize, Serialize};

use super::filing::has_own_words;

/// Only the start of a long event is embedded. Most small models read no further.
const TEXT_BYTES: usize = 1_000;

/// A direction, with a byte for each dimension. That is a quarter of the memory, and moves a cosine by about 0.001.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vector {
    steps: Box<[i8]>,
    length: f32,
}

impl Vector {
    /// `None` for numbers that have no direction.
    pub fn of(numbers: &[f32]) -> Option<Self> {
        let largest = numbers.iter().fold(0.0, |largest: f32, number| largest.max(number.abs()));
        let steps: Box<[i8]> =
            numbers.iter().map(|number| (number / largest * 127.0).round() as i8).collect();
        let length = (dot(&steps, &steps) as f32).sqrt();
        (length > 0.0).then_some(Self { steps, length })
    }

    /// The cosine of the angle between the two. `None` if they are not of one model.
    pub fn similarity(&self, other: &Self) -> Option<f32> {
        let is_comparable = self.steps.len() == other.steps.len();
        is_comparable.then(|| dot(&self.steps, &other.steps) as f32 / (self.length * other.length))
    }

    /// What a model is given of an event, if it has any words.
    pub fn text_of(logged: &Logged) -> Option<String> {
        let mut text = String::new();
        for part in words::strings(&logged.event.body).into_iter().filter(|_| has_own_words(logged)) {
            text += &part[..part.floor_char_boundary(TEXT_BYTES.saturating_sub(text.len()))];
            text.push('\n');
        }
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

fn dot(one: &[i8], other: &[i8]) -> i32 {
    one.iter().zip(other).map(|(one, other)| i32::from(*one) * i32::from(*other)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similarity_is_the_cosine_at_any_scale() {
        let vector = |numbers: &[f32]| Vector::of(numbers).unwrap();
        let cosine = vector(&[3.0, 4.0]).similarity(&vector(&[0.004, 0.003])).unwrap();
        assert!((cosine - 0.96).abs() < 0.005, "{cosine}");
        assert_eq!(vector(&[1.0]).similarity(&vector(&[1.0, 0.0])), None);
        assert!(Vector::of(&[0.0, 0.0]).is_none() && Vector::of(&[]).is_none());
    }
}
