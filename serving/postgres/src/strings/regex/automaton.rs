//! Tells every place where a part of a pattern can end, or start, in one pass over the text.
//!
//! The regex crates tell only one end, which is neither the longest nor the shortest.

use std::cell::Cell;
use std::rc::Rc;

use regex_syntax::hir::ClassUnicode;

use super::too_complex;
use super::tree::{Look, Node};
use crate::strings::letters::is_in;
use crate::{Host, Result};

const MAX_EDGES: usize = 200_000;
/// After so many states, the host is asked whether the statement may go on.
const CHECK_STEPS: usize = 1 << 20;
const CHECK_PLACES: usize = 1 << 16;
const ENTRY: usize = 0;
const EXIT: usize = 1;

/// A text being searched.
pub struct Subject<'a> {
    pub text: &'a str,
    host: &'a dyn Host,
    steps: Cell<usize>,
}

impl<'a> Subject<'a> {
    pub fn new(text: &'a str, host: &'a dyn Host) -> Subject<'a> {
        Subject {
            text,
            host,
            steps: Cell::new(0),
        }
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get() + steps);
        if self.steps.get() > CHECK_STEPS {
            self.steps.set(0);
            self.host.reserve(0)?;
        }
        Ok(())
    }

    fn note(&self, places: &mut Vec<usize>, at: usize) -> Result<()> {
        if places.len() == places.capacity() {
            self.reserve(places.len())?;
        }
        places.push(at);
        Ok(())
    }

    /// For a list of so many places in the text.
    pub fn reserve(&self, places: usize) -> Result<()> {
        if places < CHECK_PLACES {
            return Ok(());
        }
        self.host.reserve(2 * places * size_of::<usize>())
    }
}

/// The edges that some automata have between them.
#[derive(Default)]
pub struct Budget(usize);

#[derive(Clone)]
enum Step {
    Free,
    Look(Look),
    Letter(Rc<ClassUnicode>),
}

/// For each state, the steps to other states.
type Edges = Vec<Vec<(Step, usize)>>;

pub struct Automaton {
    forward: Edges,
    backward: Edges,
}

impl Automaton {
    pub fn new(node: &Node, budget: &mut Budget) -> Result<Automaton> {
        let mut automaton = Automaton {
            forward: vec![Vec::new(); 2],
            backward: vec![Vec::new(); 2],
        };
        automaton.add(node, ENTRY, EXIT, budget)?;
        Ok(automaton)
    }

    /// The ends of the matches that begin at `start`, rising, as far as `limit` or the first that `is_enough`.
    pub fn ends(
        &self,
        subject: &Subject,
        start: usize,
        limit: usize,
        is_enough: impl Fn(usize) -> bool,
    ) -> Result<Vec<usize>> {
        let mut walk = Walk::new(&self.forward, subject);
        walk.pending.push(ENTRY);
        let mut ends = Vec::new();
        let mut letters = subject.text[start..limit].chars();
        let mut at = start;
        while !walk.pending.is_empty() {
            let letter = letters.next();
            if walk.advance(at, letter, EXIT)? {
                subject.note(&mut ends, at)?;
                if is_enough(at) {
                    break;
                }
            }
            at += letter.map_or(0, char::len_utf8);
        }
        Ok(ends)
    }

    /// The starts, rising from `limit`, of the matches that stop at one of `ends`, which also rise.
    pub fn starts(
        &self,
        subject: &Subject,
        limit: usize,
        mut ends: &[usize],
    ) -> Result<Vec<usize>> {
        let mut walk = Walk::new(&self.backward, subject);
        let mut starts = Vec::new();
        let mut at = ends.last().copied().unwrap_or(limit);
        let mut letters = subject.text[limit..at].chars();
        while !walk.pending.is_empty() || !ends.is_empty() {
            if let Some(earlier) = ends.strip_suffix(&[at]) {
                walk.pending.push(EXIT);
                ends = earlier;
            }
            let letter = letters.next_back();
            if walk.advance(at, letter, ENTRY)? {
                subject.note(&mut starts, at)?;
            }
            let Some(letter) = letter else { break };
            at -= letter.len_utf8();
        }
        starts.reverse();
        Ok(starts)
    }

    pub fn matches(&self, subject: &Subject, start: usize, end: usize) -> Result<bool> {
        Ok(self.ends(subject, start, end, |_| false)?.last() == Some(&end))
    }

    /// Adds no edge into `from` or out of `to`, so that branches can share them.
    fn add(&mut self, node: &Node, from: usize, to: usize, budget: &mut Budget) -> Result<()> {
        match node {
            Node::Letter(class) => self.link(from, Step::Letter(class.clone()), to, budget),
            Node::Look(look) => self.link(from, Step::Look(*look), to, budget),
            Node::Group(node, _) => self.add(node, from, to, budget),
            Node::Choice(nodes) => nodes
                .iter()
                .try_for_each(|node| self.add(node, from, to, budget)),
            Node::Sequence(nodes) => {
                let mut last = from;
                for node in nodes {
                    last = self.append(node, last, budget)?;
                }
                self.link(last, Step::Free, to, budget)
            }
            Node::Repeat(node, quantifier) => {
                let mut last = self.state();
                self.link(from, Step::Free, last, budget)?;
                for done in 0..quantifier.max.unwrap_or(quantifier.min.max(1)) {
                    if done >= quantifier.min {
                        self.link(last, Step::Free, to, budget)?;
                    }
                    let before = last;
                    last = self.append(node, before, budget)?;
                    if quantifier.max.is_none() && done + 1 >= quantifier.min {
                        self.link(last, Step::Free, before, budget)?;
                    }
                }
                self.link(last, Step::Free, to, budget)
            }
        }
    }

    fn append(&mut self, node: &Node, from: usize, budget: &mut Budget) -> Result<usize> {
        let to = self.state();
        self.add(node, from, to, budget)?;
        Ok(to)
    }

    fn state(&mut self) -> usize {
        self.forward.push(Vec::new());
        self.backward.push(Vec::new());
        self.forward.len() - 1
    }

    fn link(&mut self, from: usize, step: Step, to: usize, budget: &mut Budget) -> Result<()> {
        budget.0 += 1;
        if budget.0 > MAX_EDGES {
            return Err(too_complex());
        }
        self.forward[from].push((step.clone(), to));
        self.backward[to].push((step, from));
        Ok(())
    }
}

struct Walk<'a> {
    edges: &'a Edges,
    subject: &'a Subject<'a>,
    /// The states reached at the current place.
    pending: Vec<usize>,
    following: Vec<usize>,
    /// For each state, the place at which it was last visited.
    visited: Vec<usize>,
}

impl<'a> Walk<'a> {
    fn new(edges: &'a Edges, subject: &'a Subject<'a>) -> Walk<'a> {
        Walk {
            edges,
            subject,
            pending: Vec::new(),
            following: Vec::new(),
            visited: vec![usize::MAX; edges.len()],
        }
    }

    /// Tells whether `goal` is reached at this place, and moves over the next letter.
    fn advance(&mut self, at: usize, letter: Option<char>, goal: usize) -> Result<bool> {
        let mut steps = 1;
        while let Some(state) = self.pending.pop() {
            if std::mem::replace(&mut self.visited[state], at) == at {
                continue;
            }
            steps += self.edges[state].len();
            for (step, next) in &self.edges[state] {
                match step {
                    Step::Free => self.pending.push(*next),
                    Step::Look(look) if look.holds(self.subject.text, at) => {
                        self.pending.push(*next)
                    }
                    Step::Letter(class) if letter.is_some_and(|letter| is_in(class, letter)) => {
                        self.following.push(*next)
                    }
                    _ => {}
                }
            }
        }
        std::mem::swap(&mut self.pending, &mut self.following);
        self.subject.spend(steps)?;
        Ok(self.visited[goal] == at)
    }
}
