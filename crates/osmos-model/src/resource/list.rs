//! Takes apart an entry of `about` that lists several resources, such as `host/db-7, db-8`.
//! A comma may also stand in a glob's braces, in a proper name, or in the name of a file.

const COMMAS: [char; 3] = [',', '，', '、'];

/// The names in `entry`. That is `entry` alone, unless it is a list.
pub(super) fn names(entry: &str) -> Vec<String> {
    let parts = parts(entry);
    if parts.is_empty() || !parts.windows(2).all(|pair| are_apart(pair[0], pair[1])) {
        return vec![entry.to_owned()];
    }
    let mut names = Vec::new();
    let mut folder = None;
    for part in parts {
        match (part.rsplit_once('/'), folder) {
            // A bare name stands beside the one before it.
            (None, Some(folder)) => names.push(format!("{folder}/{part}")),
            (own, _) => {
                folder = own.map(|(folder, _)| folder);
                names.push(part.to_owned());
            }
        }
    }
    names
}

/// The texts between the commas that are not in braces.
fn parts(entry: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |c: char| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && COMMAS.contains(&c)
    };
    entry.split(is_separator).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// Whether the comma between these ends a name. It doesn't in `customer/Acme, Inc` or `file/Smith, Jo/notes.txt`.
fn are_apart(before: &str, after: &str) -> bool {
    if is_file(before) {
        let extension = before.rsplit_once('.').map_or("", |(_, extension)| extension);
        return is_file(after)
            || (extension.starts_with(char::is_alphabetic) && !extension.contains([' ', '/']));
    }
    let is_proper_word =
        after.starts_with(char::is_uppercase) && !after.contains(|c: char| c == '/' || c.is_numeric());
    !(before.contains('/') && is_proper_word)
}

fn is_file(name: &str) -> bool {
    name.split_once('/').is_some_and(|(kind, _)| kind.eq_ignore_ascii_case("file"))
}
