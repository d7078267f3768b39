//! Compares an answer with the right one.

use std::fmt::Debug;

use super::Result;

/// Fails unless the two are exactly equal, and names the first difference.
pub fn same<T: PartialEq + Debug>(what: &str, found: &[T], expected: &[T]) -> Result<()> {
    let problem = match found.iter().zip(expected).position(|(a, b)| a != b) {
        Some(at) => format!("has {:?} at index {at}, not {:?}", found[at], expected[at]),
        None if found.len() == expected.len() => return Ok(()),
        None => format!("has {} elements, not {}", found.len(), expected.len()),
    };
    Err(format!("check failed: {what} {problem}").into())
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn names_the_difference() {
        let message = |found: &[u8]| same("it", found, &[1, 2]).unwrap_err().to_string();
        assert_eq!(message(&[1, 3]), "check failed: it has 3 at index 1, not 2");
        assert_eq!(message(&[1]), "check failed: it has 1 elements, not 2");
    }
}
