//! The words of the settings' text, of which a file's name may hold spaces.

/// Splits at white space, except after a backslash.
pub fn split(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut chars = text.chars();
    while let Some(char) = chars.next() {
        let last = words.len() - 1;
        match char {
            '\\' => words[last].push(chars.next().unwrap_or(char)),
            _ if char.is_whitespace() => words.push(String::new()),
            _ => words[last].push(char),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// What [`split`] takes as the one word `word`.
pub(super) fn escape(word: &str) -> String {
    let backslash = |char: char| (char == '\\' || char.is_whitespace()).then_some('\\');
    word.chars().flat_map(|char| backslash(char).into_iter().chain([char])).collect()
}
