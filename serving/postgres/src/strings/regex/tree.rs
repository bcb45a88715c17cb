//! A regular expression once it is read. Its flags have been applied.

use std::rc::Rc;

use regex_syntax::hir::{self, Class, ClassUnicode, Hir, Repetition};

use crate::strings::letters::is_alphanumeric;

/// Which of its possible matches a part of a pattern takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Greed {
    Longest,
    Shortest,
}

/// A condition on the place between two characters.
#[derive(Clone, Copy)]
pub enum Look {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
    WordEdge,
    NotWordEdge,
}

impl Look {
    pub fn holds(self, text: &str, at: usize) -> bool {
        let before = text[..at].chars().next_back();
        let after = text[at..].chars().next();
        let is_word = |letter: Option<char>| {
            letter.is_some_and(|letter| letter == '_' || is_alphanumeric(letter))
        };
        match self {
            Look::TextStart => before.is_none(),
            Look::TextEnd => after.is_none(),
            Look::LineStart => matches!(before, None | Some('\n')),
            Look::LineEnd => matches!(after, None | Some('\n')),
            Look::WordStart => !is_word(before) && is_word(after),
            Look::WordEnd => is_word(before) && !is_word(after),
            Look::WordEdge => is_word(before) != is_word(after),
            Look::NotWordEdge => is_word(before) == is_word(after),
        }
    }

    /// Nothing for the edges of words, where that crate has other ideas of a letter.
    fn hir(self) -> Option<hir::Look> {
        match self {
            Look::TextStart => Some(hir::Look::Start),
            Look::TextEnd => Some(hir::Look::End),
            Look::LineStart => Some(hir::Look::StartLF),
            Look::LineEnd => Some(hir::Look::EndLF),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Quantifier {
    pub min: u32,
    pub max: Option<u32>,
    /// `{m}` has none of its own.
    pub greed: Option<Greed>,
}

#[derive(Clone)]
pub enum Node {
    Letter(Rc<ClassUnicode>),
    Look(Look),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat(Rc<Node>, Quantifier),
    /// It captures, and is numbered from 1.
    Group(Rc<Node>, usize),
}

impl Node {
    /// That of the first part that has one.
    pub fn greed(&self) -> Option<Greed> {
        self.own_greed()
            .or_else(|| self.children().iter().find_map(Node::greed))
    }

    pub fn has_greed(&self, greed: Greed) -> bool {
        self.any(&|node| node.own_greed() == Some(greed))
    }

    pub fn has_group(&self) -> bool {
        self.any(&|node| matches!(node, Node::Group(..)))
    }

    /// Whether [`Node::hir`] matches no more than the pattern does.
    pub fn has_exact_hir(&self) -> bool {
        !self.any(&|node| matches!(node, Node::Look(look) if look.hir().is_none()))
    }

    /// Matches wherever the pattern does, but not to the same length.
    pub fn hir(&self) -> Hir {
        match self {
            Node::Letter(class) => Hir::class(Class::Unicode(ClassUnicode::clone(class))),
            Node::Look(look) => look.hir().map_or_else(Hir::empty, Hir::look),
            Node::Sequence(nodes) => Hir::concat(nodes.iter().map(Node::hir).collect()),
            Node::Choice(nodes) => Hir::alternation(nodes.iter().map(Node::hir).collect()),
            Node::Repeat(node, quantifier) => Hir::repetition(Repetition {
                min: quantifier.min,
                max: quantifier.max,
                // Only the start is wanted, so the search may stop at the first end.
                greedy: false,
                sub: Box::new(node.hir()),
            }),
            Node::Group(node, _) => node.hir(),
        }
    }

    fn own_greed(&self) -> Option<Greed> {
        match self {
            Node::Choice(_) => Some(Greed::Longest),
            Node::Repeat(_, quantifier) => quantifier.greed,
            _ => None,
        }
    }

    fn children(&self) -> &[Node] {
        match self {
            Node::Letter(_) | Node::Look(_) => &[],
            Node::Sequence(nodes) | Node::Choice(nodes) => nodes,
            Node::Repeat(node, _) | Node::Group(node, _) => std::slice::from_ref(node.as_ref()),
        }
    }

    fn any(&self, test: &dyn Fn(&Node) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }
}
