//! Shares a match out among its groups.
//!
//! From left to right, each piece takes the longest text, or the shortest, that lets the rest match.
//! So `(a|ab)(c|bcd)(d*)` divides `abcd` into `ab`, `c` and `d`.

use std::ops::Range;
use std::rc::Rc;

use super::automaton::{Automaton, Budget, Subject};
use super::tree::{Greed, Node, Quantifier};
use super::unsupported;
use crate::Result;

/// The whole match, and then each group that took part in it.
pub type Spans = Vec<Option<Range<usize>>>;

/// How the text that a node has matched is divided.
pub enum Division {
    /// It has no groups.
    Whole,
    Group(Box<Division>, usize),
    Sequence(Vec<Piece>),
    Choice(Vec<Piece>),
    /// A repetition that may be absent. Its last round sets the groups.
    Rounds {
        round: Box<Piece>,
        any_rounds: Automaton,
        max: Option<u32>,
    },
}

pub struct Piece {
    automaton: Automaton,
    is_lazy: bool,
    division: Division,
}

impl Piece {
    fn new(node: &Node, budget: &mut Budget) -> Result<Piece> {
        Ok(Piece {
            automaton: Automaton::new(node, budget)?,
            is_lazy: node.greed() == Some(Greed::Shortest),
            division: Division::new(node, budget)?,
        })
    }

    /// The end that it prefers among `allowed`, which rise.
    fn end(&self, subject: &Subject, start: usize, allowed: &[usize]) -> Result<usize> {
        let limit = allowed.last().copied().unwrap_or(start);
        let is_allowed = |end: usize| allowed.binary_search(&end).is_ok();
        let ends = self
            .automaton
            .ends(subject, start, limit, |end| self.is_lazy && is_allowed(end))?;
        let end = ends.into_iter().rfind(|end| is_allowed(*end));
        Ok(end.expect("the whole has matched, so each piece can"))
    }
}

impl Division {
    pub fn new(node: &Node, budget: &mut Budget) -> Result<Division> {
        Ok(match node {
            _ if !node.has_group() => Division::Whole,
            Node::Letter(_) | Node::Look(_) => Division::Whole,
            Node::Group(inside, number) => {
                Division::Group(Box::new(Division::new(inside, budget)?), *number)
            }
            Node::Sequence(nodes) => Division::Sequence(pieces(&runs(nodes), budget)?),
            Node::Choice(nodes) => Division::Choice(pieces(nodes, budget)?),
            Node::Repeat(inside, quantifier) => Division::repeated(inside, *quantifier, budget)?,
        })
    }

    fn repeated(
        inside: &Rc<Node>,
        quantifier: Quantifier,
        budget: &mut Budget,
    ) -> Result<Division> {
        let round = Piece::new(inside, budget)?;
        let Quantifier { min, max, greed } = quantifier;
        if min == 0 {
            let unbounded = Node::Repeat(
                inside.clone(),
                Quantifier {
                    min,
                    max: None,
                    greed,
                },
            );
            return Ok(Division::Rounds {
                round: Box::new(round),
                any_rounds: Automaton::new(&unbounded, budget)?,
                max,
            });
        }
        // The rounds before the last choose together, as one piece.
        let earlier = Node::Repeat(
            inside.clone(),
            Quantifier {
                min: min - 1,
                max: max.map(|max| max - 1),
                greed,
            },
        );
        let earlier = Piece {
            automaton: Automaton::new(&earlier, budget)?,
            is_lazy: earlier.greed() == Some(Greed::Shortest),
            division: Division::Whole,
        };
        Ok(Division::Sequence(vec![earlier, round]))
    }

    /// The node must match exactly `span`.
    pub fn assign(&self, subject: &Subject, span: Range<usize>, spans: &mut Spans) -> Result<()> {
        match self {
            Division::Whole => {}
            Division::Group(inside, number) => {
                spans[*number] = Some(span.clone());
                inside.assign(subject, span, spans)?;
            }
            Division::Choice(branches) => {
                for branch in branches {
                    if branch.automaton.matches(subject, span.start, span.end)? {
                        return branch.division.assign(subject, span, spans);
                    }
                }
            }
            Division::Sequence(pieces) => assign_sequence(pieces, subject, span, spans)?,
            Division::Rounds {
                round,
                any_rounds,
                max,
            } => {
                if let Some(start) = last_round(round, any_rounds, *max, subject, &span)? {
                    round.division.assign(subject, start..span.end, spans)?;
                }
            }
        }
        Ok(())
    }
}

fn pieces(nodes: &[Node], budget: &mut Budget) -> Result<Vec<Piece>> {
    nodes.iter().map(|node| Piece::new(node, budget)).collect()
}

/// Neighbours that have no groups, and do not differ in greed, choose together.
fn runs(nodes: &[Node]) -> Vec<Node> {
    let mut all = Vec::new();
    let mut run = Vec::new();
    let mut run_greed = None;
    for node in nodes {
        let has = |greed: Greed| run_greed == Some(greed) || node.has_greed(greed);
        let is_mixed = has(Greed::Longest) && has(Greed::Shortest);
        if !is_mixed && !node.has_group() {
            run_greed = run_greed.or(node.greed());
            run.push(node.clone());
            continue;
        }
        if !run.is_empty() {
            all.push(Node::Sequence(std::mem::take(&mut run)));
        }
        run_greed = None;
        all.push(node.clone());
    }
    if !run.is_empty() {
        all.push(Node::Sequence(run));
    }
    all
}

fn assign_sequence(
    pieces: &[Piece],
    subject: &Subject,
    span: Range<usize>,
    spans: &mut Spans,
) -> Result<()> {
    // From the last piece to the first: where each may end, for those after it to match.
    let mut allowed = vec![vec![span.end]];
    let mut places = 0;
    for piece in pieces.iter().skip(1).rev() {
        let starts = piece
            .automaton
            .starts(subject, span.start, &allowed[allowed.len() - 1])?;
        places += starts.len();
        subject.reserve(places)?;
        allowed.push(starts);
    }
    let mut start = span.start;
    for (piece, allowed) in pieces.iter().zip(allowed.iter().rev()) {
        let end = match allowed[..] {
            [only] => only,
            _ => piece.end(subject, start, allowed)?,
        };
        piece.division.assign(subject, start..end, spans)?;
        start = end;
    }
    Ok(())
}

/// Where the last round starts, if there is one.
fn last_round(
    round: &Piece,
    any_rounds: &Automaton,
    max: Option<u32>,
    subject: &Subject,
    span: &Range<usize>,
) -> Result<Option<usize>> {
    if span.is_empty() {
        let has_round = !round.is_lazy && round.automaton.matches(subject, span.start, span.end)?;
        return Ok(has_round.then_some(span.start));
    }
    if max == Some(1) {
        return Ok(Some(span.start));
    }
    let allowed = any_rounds.starts(subject, span.start, &[span.end])?;
    let mut start = span.start;
    for _ in 0..max.unwrap_or(u32::MAX) {
        let later = &allowed[allowed.partition_point(|end| *end <= start)..];
        let end = round.end(subject, start, later)?;
        if end == span.end {
            return Ok(Some(start));
        }
        start = end;
    }
    Err(unsupported(
        "groups under {0,n} whose rounds can divide the text in several ways",
        "write (?:...) there",
    ))
}
