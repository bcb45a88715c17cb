//! Takes the selection out of one archived epoch, and checks that the rest reads as it did.
//!
//! Every input, message and line keeps its number, since other chunks may hold other parts of the epoch.

use std::collections::BTreeSet;
use std::sync::Arc;

use weir_catalog::Catalog;
use weir_format::mapped::{self, MappedWriter};
use weir_format::record::{Input, Message, Record};
use weir_format::reject::Reject;
use weir_rules::{Format, Mapping};
use weir_store::history::Place;

use super::EraseError;
use super::readers::{Audience, Form, Readers, Seen, Stored};
use super::selection::Selection;
use super::sweep::{Scope, Sweep};
use super::text::{Shape, Surroundings, Text, Verdict};
use crate::Result;
use crate::edits::Hidden;

/// Replacing one message can move the untimed readings of a later one, which must then be replaced too.
const MOST_ATTEMPTS: usize = 3;

/// What an input's messages gave.
struct Surveyed {
    catalog: Arc<Catalog>,
    messages: Vec<SurveyedMessage>,
    hidden: Vec<Hidden>,
}

struct SurveyedMessage {
    text: Text,
    verdict: Verdict,
    survivors: MappedWriter,
}

/// The readers of one chunk.
pub(super) struct EpochEraser<'a> {
    scope: Scope<'a>,
    selection: &'a Selection,
    audience: Audience<'a>,
    /// Only for the dataset that is erased from, since most epochs have nothing to erase.
    searching: Readers<'a>,
    before: Readers<'a>,
    after: Readers<'a>,
    /// The datasets whose readings have taken the place of a message.
    pub mapped_for: BTreeSet<String>,
}

fn place_of(record: &Record) -> Place {
    Place {
        epoch: record.epoch,
        job: 0,
    }
}

fn is_blank(message: &Message) -> bool {
    *message == Message::default() || (message.mapped && message.payload.is_empty())
}

impl Surveyed {
    fn mapping(&self, record: &Record, input: &Input, message: &Message) -> Option<&Mapping> {
        let mapping = self.catalog.rules.sources.get(&*input.source)?;
        Some(mapping.at(message.stamp.unwrap_or(record.arrival)))
    }
}

/// Reads each input of an epoch. `also` sees what is seen, with its message's remaining readings.
fn survey(
    scope: Scope,
    selection: &Selection,
    readers: &mut Readers,
    record: &Record,
    also: &mut dyn FnMut(&Seen, &mut MappedWriter),
) -> Result<Vec<Surveyed>> {
    let manifest = &scope.settled.pin.manifest;
    let place = place_of(record);
    let mut inputs = Vec::new();
    for input in record.inputs() {
        let mut surveyed = Surveyed {
            catalog: readers.catalog_for(place, record.catalog, &input.source)?,
            messages: Vec::new(),
            hidden: Vec::new(),
        };
        for message in input.iter() {
            let shape = if message.mapped {
                Shape::Whole
            } else {
                Shape::of(surveyed.mapping(record, input, &message), message.payload)?
            };
            surveyed.messages.push(SurveyedMessage {
                text: Text::new(shape),
                verdict: Verdict::Kept,
                survivors: MappedWriter::default(),
            });
        }
        if !input.messages.is_empty() {
            let stored = Stored {
                place,
                time: record.arrival,
                own: record.catalog,
                source: &input.source,
                form: Form::Input(input),
            };
            readers.read(stored, &mut |seen| {
                let index = match &seen {
                    Seen::Reading(given) => given.origin.message,
                    Seen::Reject { message, .. } => *message,
                    Seen::Hidden(hidden) => {
                        surveyed.hidden.push(Hidden::clone(hidden));
                        hidden.origin.message
                    }
                };
                let message = &mut surveyed.messages[index as usize];
                message.text.note(&seen, selection, manifest, record.epoch);
                also(&seen, &mut message.survivors);
                Ok(())
            })?;
        }
        inputs.push(surveyed);
    }
    Ok(inputs)
}

/// Gives each message its verdict, and says whether any must change.
fn judge(selection: &Selection, record: &Record, inputs: &mut [Surveyed]) -> Result<bool> {
    let mut must_change = false;
    for (input, surveyed) in record.inputs().iter().zip(inputs) {
        let mut messages = std::mem::take(&mut surveyed.messages);
        for (message, found) in input.iter().zip(&mut messages) {
            if is_blank(&message) && found.text.gave_nothing() {
                continue;
            }
            let mut envelope = vec![input.topic.as_bytes(), message.key];
            envelope.extend(message.headers.iter().map(|(_, value)| *value));
            let around = Surroundings {
                mapping: surveyed.mapping(record, input, &message),
                envelope,
                arrival: record.arrival,
            };
            found.verdict = found.text.judge(selection, &around, message.payload)?;
            must_change |= found.verdict != Verdict::Kept;
        }
        surveyed.messages = messages;
    }
    Ok(must_change)
}

impl<'a> EpochEraser<'a> {
    pub fn new(scope: Scope<'a>, selection: &'a Selection, audience: Audience<'a>) -> Self {
        let readers =
            |audience: &Audience<'a>| Readers::new(scope.context, scope.settled, audience);
        // Only the other datasets' passes show what a lost delete hides there.
        let searching = if selection.lost_deletes.is_empty() {
            readers(&Audience::alone(&selection.dataset))
        } else {
            readers(&audience)
        };
        EpochEraser {
            scope,
            selection,
            searching,
            before: readers(&audience),
            after: readers(&audience),
            audience,
            mapped_for: BTreeSet::new(),
        }
    }

    /// `None` if the epoch stays as it is.
    pub fn erase(&mut self, record: &Record, sweep: &mut Sweep) -> Result<Option<Record>> {
        let (scope, selection) = (self.scope, self.selection);
        let history = &scope.settled.state.history;
        let mut found = survey(
            scope,
            selection,
            &mut self.searching,
            record,
            &mut |seen, _| {
                sweep.traces.note(seen, selection, history);
            },
        )?;
        let mut inputs = record.inputs().iter();
        let loses_notice = inputs.any(|input| self.owns_notice(record, input));
        let must_change = judge(selection, record, &mut found)?;
        for (input, surveyed) in record.inputs().iter().zip(&found) {
            for (message, one) in input.iter().zip(&surveyed.messages) {
                let stays = one.verdict == Verdict::Kept;
                if stays && one.text.hides_value(selection, message.payload)? {
                    sweep.mentioning += 1;
                }
            }
        }
        if !must_change && !loses_notice {
            self.note_remaining(&found, sweep);
            return Ok(None);
        }
        let mut found = survey(
            scope,
            selection,
            &mut self.before,
            record,
            &mut |seen, out| {
                if let Seen::Reading(given) = seen
                    && let Some(survivor) = given.as_survivor(selection)
                {
                    out.push(&survivor);
                }
            },
        )?;
        judge(selection, record, &mut found)?;
        let (replaced, remaining) = self.replace_and_check(record, &mut found)?;
        self.note_remaining(&remaining, sweep);
        for message in found.iter().flat_map(|input| &input.messages) {
            sweep.counts.messages.add(message.verdict);
            let lost = message.text.lost_rejects(message.verdict);
            sweep.lost.add(record.epoch, lost);
            if message.verdict == Verdict::Mapped {
                let read = mapped::read(message.survivors.payload(), |survivor| {
                    self.mapped_for.insert(survivor.dataset.to_owned());
                });
                read.expect("the check has decoded it");
            }
        }
        Ok(Some(replaced))
    }

    /// A delete must go on hiding what stays in the archive.
    fn note_remaining(&self, remaining: &[Surveyed], sweep: &mut Sweep) {
        let history = &self.scope.settled.state.history;
        for hidden in remaining.iter().flat_map(|input| &input.hidden) {
            sweep.traces.note_hidden(hidden, history);
        }
    }

    fn owns_notice(&self, record: &Record, input: &Input) -> bool {
        if input.notice.is_empty() {
            return false;
        }
        let settled = self.scope.settled;
        let mapping = settled.catalog.rules.sources.get(&*input.source);
        let fed = mapping.map_or("", |mapping| mapping.dataset_or_empty());
        let entry = Reject {
            arrival: record.arrival,
            dataset: fed.to_owned(),
            reason: input.notice.clone(),
            ..Reject::default()
        };
        self.selection.may_own_entry(&entry, &settled.pin.manifest)
    }

    /// Gives the new record, and what that reads as.
    fn replace_and_check(
        &mut self,
        record: &Record,
        found: &mut [Surveyed],
    ) -> Result<(Record, Vec<Surveyed>)> {
        let scope = self.scope;
        for attempt in 1..=MOST_ATTEMPTS {
            let mut replaced = record.clone();
            for (input, surveyed) in replaced.inputs_mut().iter_mut().zip(&*found) {
                *input = self.replace(record, input, surveyed)?;
            }
            let remaining = survey(
                scope,
                self.selection,
                &mut self.after,
                &replaced,
                &mut |_, _| {},
            )?;
            let after = remaining.iter().flat_map(|input| &input.messages);
            let mut messages = Vec::from_iter(found.iter_mut().flat_map(|one| &mut one.messages));
            let mut differing = Vec::new();
            for (index, (before, after)) in messages.iter().zip(after).enumerate() {
                if !before.text.is_replaced_by(&after.text, before.verdict) {
                    differing.push(index);
                }
            }
            if differing.is_empty() {
                return Ok((without_spent_inputs(replaced), remaining));
            }
            // The last attempt leaves no message that could depend on another.
            if attempt == MOST_ATTEMPTS - 1 {
                differing = (0..messages.len()).collect();
                differing.retain(|index| messages[*index].text.unshortened() == Verdict::Mapped);
            }
            for index in differing {
                let message = &mut messages[index];
                message.verdict = message.text.unshortened();
            }
            self.after = Readers::new(scope.context, scope.settled, &self.audience);
        }
        let epoch = record.epoch;
        Err(EraseError::MessageDiffers { epoch }.into())
    }

    fn replace(&self, record: &Record, input: &Input, surveyed: &Surveyed) -> Result<Input> {
        let mut replaced = input.clone();
        let mut messages = Vec::new();
        let mut has_original = false;
        for ((index, message), found) in (0..).zip(input.iter()).zip(&surveyed.messages) {
            match found.verdict {
                Verdict::Kept => message.append_to(&mut messages),
                Verdict::Shortened => {
                    let mut payload = Vec::new();
                    found.text.shorten(message.payload, &mut payload)?;
                    // With its offset, a source would take it for a record that the broker has replaced.
                    let shortened = Message {
                        payload: &payload,
                        place: None,
                        ..message.clone()
                    };
                    shortened.append_to(&mut messages);
                }
                Verdict::Mapped | Verdict::Removed => {
                    // An empty message of Protobuf gives readings.
                    let mapping = surveyed.mapping(record, input, &message);
                    let is_protobuf = mapping.is_some_and(|rules| rules.format == Format::Protobuf);
                    let is_mapped = found.verdict == Verdict::Mapped;
                    let stand_in = Message {
                        payload: found.survivors.payload(),
                        mapped: is_mapped || is_protobuf,
                        lenient_times: is_mapped && message.lenient_times,
                        ..Message::default()
                    };
                    stand_in.append_to(&mut messages);
                    replaced.set_aside.remove(&index);
                }
            }
            let is_original = matches!(found.verdict, Verdict::Kept | Verdict::Shortened);
            has_original |= is_original && !message.mapped && !is_blank(&message);
        }
        replaced.messages = messages.into();
        if !has_original {
            replaced.topic = Arc::default();
            replaced.positions.clear();
        }
        if self.owns_notice(record, input) {
            replaced.notice.clear();
        }
        Ok(replaced)
    }
}

fn without_spent_inputs(mut record: Record) -> Record {
    for input in record.inputs_mut() {
        if input.notice.is_empty() && input.iter().all(|message| is_blank(&message)) {
            *input = Input::default();
        }
    }
    record
}
