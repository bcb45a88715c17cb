//! A compiled pattern. Its match is the one that starts first and is longest, or shortest if the pattern is lazy.

use std::cell::OnceCell;
use std::ops::Range;

use regex_automata::{Input, meta};

use super::automaton::{Automaton, Budget, Subject};
use super::flags::Flags;
use super::groups::{Division, Spans};
use super::parse::parse;
use super::too_complex;
use super::tree::{Greed, Node};
use crate::Result;

const MAX_COMPILED_BYTES: usize = 10 << 20;

pub struct Pattern {
    /// How many groups capture.
    pub groups: usize,
    tree: Node,
    /// Quickly finds where a match may start.
    finder: meta::Regex,
    /// Whether a match does start wherever `finder` says.
    is_finder_exact: bool,
    is_lazy: bool,
    automaton: Automaton,
    division: OnceCell<Result<Division>>,
}

impl Pattern {
    pub fn new(pattern: &str, flags: &str) -> Result<Pattern> {
        let (tree, groups) = parse(pattern, Flags::parse(flags)?)?;
        let automaton = Automaton::new(&tree, &mut Budget::default())?;
        let config = meta::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let finder = meta::Builder::new()
            .configure(config)
            .build_from_hir(&tree.hir());
        Ok(Pattern {
            groups,
            finder: finder.map_err(|_| too_complex())?,
            is_finder_exact: tree.has_exact_hir(),
            is_lazy: tree.greed() == Some(Greed::Shortest),
            automaton,
            division: OnceCell::new(),
            tree,
        })
    }

    pub fn is_match(&self, subject: &Subject) -> Result<bool> {
        if self.is_finder_exact {
            return Ok(self.finder.is_match(subject.text));
        }
        Ok(self.find(subject, 0)?.is_some())
    }

    /// The first match from the byte `from` on, which may be past the end.
    pub fn find(&self, subject: &Subject, mut from: usize) -> Result<Option<Range<usize>>> {
        let text = subject.text;
        while from <= text.len() {
            let Some(candidate) = self.finder.search(&Input::new(text).range(from..)) else {
                break;
            };
            subject.spend(candidate.end() - from)?;
            let start = candidate.start();
            let ends = self
                .automaton
                .ends(subject, start, text.len(), |_| self.is_lazy)?;
            if let Some(end) = ends.last() {
                return Ok(Some(start..*end));
            }
            from = after_letter(text, start);
        }
        Ok(None)
    }

    /// The matches from the byte `from` on. An empty one may directly follow another that is not.
    pub fn find_all(
        &self,
        subject: &Subject,
        mut from: usize,
    ) -> impl Iterator<Item = Result<Range<usize>>> {
        std::iter::from_fn(move || {
            let found = self.find(subject, from).transpose()?;
            from = match &found {
                Ok(span) if span.is_empty() => after_letter(subject.text, span.end),
                Ok(span) => span.end,
                Err(_) => usize::MAX,
            };
            Some(found)
        })
    }

    pub fn spans(&self, subject: &Subject, found: Range<usize>) -> Result<Spans> {
        let division = self
            .division
            .get_or_init(|| Division::new(&self.tree, &mut Budget::default()));
        let division = division.as_ref().map_err(Clone::clone)?;
        let mut spans = vec![None; self.groups + 1];
        spans[0] = Some(found.clone());
        division.assign(subject, found, &mut spans)?;
        Ok(spans)
    }

    /// Group 0 is the whole match. So is group 1 of a pattern that has none.
    pub fn group(
        &self,
        subject: &Subject,
        found: Range<usize>,
        number: usize,
    ) -> Result<Option<Range<usize>>> {
        if number == 0 || (number == 1 && self.groups == 0) {
            return Ok(Some(found));
        }
        Ok(self
            .spans(subject, found)?
            .into_iter()
            .nth(number)
            .flatten())
    }
}

fn after_letter(text: &str, at: usize) -> usize {
    at + text[at..].chars().next().map_or(1, char::len_utf8)
}
