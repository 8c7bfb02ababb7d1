//! The terms by which a text is found, in any language and in code.

mod pieces;
mod stems;

use std::sync::Mutex;

use foldhash::HashMap;
use osmos_model::Digest;
use smallvec::SmallVec;
use smol_str::SmolStr;

use self::{pieces::Piece, stems::Language};
use crate::words::is_common;

/// Splitting and stemming are slow, and a team uses the same words again and again. A cache of so many takes 4 MB.
const CACHED_STRETCHES: usize = 57_000;
const SPARE_CACHES: usize = 2;
/// A longer stretch seldom comes again, and would need an allocation of its own.
const CACHED_BYTES: usize = 23;
/// A longer word is a hash or a key, and has no ending to take off.
const STEMMED_BYTES: usize = 32;

/// The last bits of a term mark its variants. So those sort side by side, and an index finds them in one place.
const REPEATED: u64 = 1;
const FOREIGN: u64 = 2;

type Cache = HashMap<(Option<Language>, SmolStr), SmallVec<[Term; 2]>>;

/// Those that no thread is using. One for each thread would take more memory, and be cold more often.
static CACHES: Mutex<Vec<Cache>> = Mutex::new(Vec::new());

/// The hash of something that an event can be found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub u64);

/// A word of a query. A text has it if it has any of its forms.
pub struct Word {
    pub forms: Vec<Term>,
}

impl Term {
    /// `kind` keeps apart what is spelled alike, such as a word and the name of a thread.
    pub fn of(kind: &str, text: &str) -> Self {
        let hash = Digest::default().keyed(&[kind.as_bytes(), text.as_bytes()]);
        Self(u64::from_le_bytes(hash.prefix()) & !(REPEATED | FOREIGN))
    }

    /// The term for having this one more than once.
    pub fn repeated(self) -> Self {
        Self(self.0 | REPEATED)
    }
}

/// Adds the terms of `text` to `terms`, as often as they occur.
pub fn add_terms(text: &str, terms: &mut Vec<Term>) {
    let language = Language::of(text);
    let mut cache = CACHES.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
    for stretch in text.split_whitespace() {
        if stretch.len() > CACHED_BYTES {
            terms.extend(terms_in(stretch, language));
            continue;
        }
        // Keeping track of which are in use would cost more than stemming the common words again once in a while.
        if cache.len() == CACHED_STRETCHES {
            cache.clear();
        }
        let known = cache.entry((language, SmolStr::new_inline(stretch)));
        terms.extend_from_slice(known.or_insert_with(|| SmallVec::from_slice(&terms_in(stretch, language))));
    }
    if let Ok(mut spare) = CACHES.lock()
        && spare.len() < SPARE_CACHES
    {
        spare.push(cache);
    }
}

/// The distinct words of a query, in order, with their forms in every language.
pub fn words_of(query: &str) -> impl Iterator<Item = Word> {
    let mut known = std::collections::HashSet::new();
    let words = query.split_whitespace().flat_map(move |stretch| {
        let mut pieces = pieces::of(stretch);
        // One character says little, so it is looked for only where it stands alone.
        if pieces.iter().any(|piece| matches!(piece, Piece::Bigram(_))) {
            pieces.retain(|piece| !matches!(piece, Piece::Character(_)));
        }
        pieces.into_iter().map(move |piece| Word { forms: forms(&piece, Language::all()) })
    });
    words.filter(move |word| word.forms.first().is_some_and(|plain| known.insert(*plain)))
}

fn terms_in(stretch: &str, language: Option<Language>) -> Vec<Term> {
    pieces::of(stretch).iter().flat_map(|piece| forms(piece, language)).collect()
}

/// The plain form first. There is none for a word that says nothing, such as "the" or a single letter.
fn forms(piece: &Piece, languages: impl IntoIterator<Item = Language>) -> Vec<Term> {
    match piece {
        Piece::Character(text) | Piece::Bigram(text) => vec![Term::of("", text)],
        Piece::Word(code) if code.len() > STEMMED_BYTES || code.contains(char::is_numeric) => {
            vec![Term::of("", code)]
        }
        Piece::Word(word) if word.len() == 1 || is_common(word) => Vec::new(),
        Piece::Word(word) => {
            let mut forms = vec![Term::of("", &stems::plain(word))];
            for language in languages {
                let foreign = Term(Term::of("", &language.stem(word)).0 | FOREIGN);
                if !forms.contains(&foreign) {
                    forms.push(foreign);
                }
            }
            forms
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `text` has every word of `query`.
    fn finds(query: &str, text: &str) -> bool {
        let mut terms = Vec::new();
        add_terms(text, &mut terms);
        let words: Vec<_> = words_of(query).collect();
        !words.is_empty() && words.iter().all(|word| word.forms.iter().any(|form| terms.contains(form)))
    }

    #[test]
    fn a_word_is_found_in_any_form_script_or_identifier() {
        let sha = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
        for (query, text) in [
            ("rounding", "Invoices are rounded twice"),
            ("连接池", "数据库连接池已经耗尽"),
            ("池", "数据库连接池已经耗尽"),
            ("redis", "我们的Redis挂了"),
            ("サーバー", "本番サーバーが停止しました"),
            ("停止", "本番サーバーが停止しました"),
            ("서버", "API서버가 응답하지 않습니다"),
            ("api", "API서버가 응답하지 않습니다"),
            ("ฐานข้อมูล", "การเชื่อมต่อฐานข้อมูลล้มเหลว"),
            ("डेटाबेस", "डेटाबेस बंद है"),
            ("Vertrag", "Die Verträge laufen im März aus"),
            ("Häusern", "Das Haus wird im nächsten Jahr verkauft"),
            ("strasse", "Die Straße ist gesperrt"),
            ("journal", "Les journaux du serveur sont pleins"),
            ("pagar", "Los clientes pagaron las facturas tarde"),
            ("resume cafe", "Her résumé is at the Cafe\u{301}"),
            ("договор", "Договоры истекают в марте"),
            ("ошибка", "Сервер упал с ошибкой"),
            ("lodz", "Serwer w mieście Łódź"),
            ("user name", "call getUserName() first"),
            ("get_user_name", "call getUserName() first"),
            ("http", "XMLHttpRequest"),
            ("retries", "MAX_RETRY_COUNT=3"),
            ("tax.rs", "see src/billing/tax.rs:41"),
            ("10.0.0.7", "from 10.0.0.7, twice"),
            ("ＡＰＩ", "the api"),
            (sha, &format!("digest sha256:{sha}.")),
        ] {
            assert!(finds(query, text), "{query} in {text}");
        }
    }

    #[test]
    fn what_only_looks_alike_is_not_found() {
        for (query, text) in [
            ("池连", "数据库连接池已经耗尽"),
            ("10.0.0.7", "from 10.0.7.0"),
            ("user5", "user57 left"),
            ("the", "the end"),
        ] {
            assert!(!finds(query, text), "{query} in {text}");
        }
    }
}
