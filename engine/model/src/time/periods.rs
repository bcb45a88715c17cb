//! A set of instants, such as those at which a meter was in a building.

use super::{Nanos, Span};

/// Spans in order, none empty and no two touching.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Periods(Vec<Span>);

impl From<Span> for Periods {
    fn from(span: Span) -> Periods {
        Periods::from_iter([span])
    }
}

impl FromIterator<Span> for Periods {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Periods {
        let mut spans: Vec<Span> = spans
            .into_iter()
            .filter(|span| span.start < span.end)
            .collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            if joins {
                earlier.end = earlier.end.max(later.end);
            }
            joins
        });
        Periods(spans)
    }
}

impl Periods {
    pub fn always() -> Periods {
        Periods(vec![Span::ALL])
    }

    pub fn is_always(&self) -> bool {
        self.0 == [Span::ALL]
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The spans that meet `span`, uncut.
    pub fn meeting(&self, span: Span) -> &[Span] {
        let later = &self.0[self.0.partition_point(|own| own.end <= span.start)..];
        &later[..later.partition_point(|own| own.start < span.end)]
    }

    pub fn contains(&self, time: Nanos) -> bool {
        !self.meeting(Span::through(time, time)).is_empty()
    }

    /// Adds the instants of `other`, and says whether any was new.
    pub fn add(&mut self, other: &Periods) -> bool {
        let united = self.0.iter().chain(&other.0).copied().collect();
        std::mem::replace(self, united) != *self
    }

    pub fn and(&self, other: &Periods) -> Periods {
        let common = self.0.iter().flat_map(|own| {
            let cut = |span: &Span| Span {
                start: span.start.max(own.start),
                end: span.end.min(own.end),
            };
            other.meeting(*own).iter().map(cut)
        });
        Periods(common.collect())
    }

    pub fn without(&self, other: &Periods) -> Periods {
        let starts = [Nanos::MIN]
            .into_iter()
            .chain(other.0.iter().map(|span| span.end));
        let ends = other.0.iter().map(|span| span.start).chain([Nanos::MAX]);
        let gaps = starts.zip(ends).map(|(start, end)| Span { start, end });
        self.and(&gaps.collect())
    }
}
