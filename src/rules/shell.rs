//! The words of the commands that a way out tells the user to run.

use std::borrow::Cow;

/// `text` as one word of a shell command. Rules see an object before the API server has validated it, so a name or a
/// label may hold anything.
pub(super) fn word(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=+:@".contains(c);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => Cow::Borrowed(text),
        false => Cow::Owned(format!("'{}'", text.replace('\'', r"'\''"))),
    }
}

/// kubectl's arguments for one object, such as `deployment web -n shop`. A cluster-wide one has no namespace.
pub(crate) fn object(kind: &str, name: &str, namespace: &str) -> String {
    let object = format!("{} {}", kind.to_lowercase(), word(name));
    if namespace.is_empty() { object } else { format!("{object} -n {}", word(namespace)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_shell_would_interpret_is_quoted() {
        assert_eq!(word("helm.sh/chart=db-1.0+2"), "helm.sh/chart=db-1.0+2");
        assert_eq!(word("a b;$c"), "'a b;$c'");
        assert_eq!(word("it's"), r"'it'\''s'");
        assert_eq!(word(""), "''");
    }
}
