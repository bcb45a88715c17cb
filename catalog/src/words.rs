//! Finds things by their words, forgiving typos, prefixes and the way that point names are put together.
//!
//! A score depends on the thing and the query alone, so what a caller may not see never moves what it may.

use std::ops::Range;

use tantivy::query::FuzzyTermQuery;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, SegmentReader, TantivyDocument, Term};

const IN_MEMORY: &str = "an index in memory cannot fail";
/// No run is indexed again once it is this long.
const RUN_THINGS: usize = 1 << 18;
/// The most words of a query, which keeps a score within a byte.
const MOST_WORDS: usize = 12;
const FILLERS: [&str; 8] = ["the", "of", "in", "on", "at", "for", "and", "from"];

/// Parts at punctuation, between letters and digits, and before a capital: `AHU_7_DA-T`, `zoneTemp2`.
fn split(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut before = ' ';
    for letter in text.chars() {
        if letter.is_alphanumeric() {
            let joins = before.is_alphanumeric()
                && before.is_numeric() == letter.is_numeric()
                && !(before.is_lowercase() && letter.is_uppercase());
            match words.last_mut() {
                Some(word) if joins => word.extend(letter.to_lowercase()),
                _ => words.push(letter.to_lowercase().collect()),
            }
        }
        before = letter;
    }
    words
}

fn is_number(word: &str) -> bool {
    word.starts_with(char::is_numeric)
}

fn unpadded(word: &str) -> &str {
    let digits = word.trim_start_matches('0');
    if digits.is_empty() { "0" } else { digits }
}

/// A text's words, each number also without its leading zeros, and short neighbours also as one.
fn terms(words: &[String]) -> String {
    let mut terms = words.join(" ");
    for word in words.iter().filter(|word| unpadded(word) != *word) {
        terms.extend([" ", unpadded(word)]);
    }
    for pair in words
        .windows(2)
        .filter(|pair| !pair.iter().any(|word| is_number(word) || word.len() > 5))
    {
        terms.extend([" ", &pair[0], &pair[1]]);
    }
    terms
}

/// A word in its name counts twice what one in the rest does.
pub struct Described {
    pub name: String,
    pub about: String,
}

/// Things numbered from 0. More can be added at the end.
#[derive(Default)]
pub struct WordIndex {
    runs: Vec<(Range<usize>, SegmentReader)>,
    /// How many words each name has.
    lengths: Vec<u8>,
}

/// For each thing.
pub struct Matches {
    pub scores: Vec<u8>,
    /// How many of the query's words it lacks.
    pub lacking: Vec<u8>,
    pub words: u8,
}

impl WordIndex {
    pub fn things(&self) -> usize {
        self.lengths.len()
    }

    pub fn name_length(&self, thing: usize) -> u8 {
        self.lengths[thing]
    }

    /// Indexes the things up to `count`. Short runs at the end are indexed again with them, so runs stay few.
    pub fn grow(&mut self, count: usize, mut describe: impl FnMut(usize) -> Described) {
        while self.things() < count {
            let mut start = self.things();
            let absorbed = |start: usize, run: &Range<usize>| {
                run.len() <= count - start && count - run.start <= RUN_THINGS
            };
            while let Some((run, _)) = self.runs.pop_if(|(run, _)| absorbed(start, run)) {
                start = run.start;
            }
            self.lengths.truncate(start);
            let mut schema = Schema::builder();
            let plain = TextFieldIndexing::default()
                .set_tokenizer("whitespace")
                .set_fieldnorms(false);
            let options = TextOptions::default().set_indexing_options(plain);
            let fields = ["name", "about"].map(|name| schema.add_text_field(name, options.clone()));
            let builder = Index::builder().schema(schema.build());
            let mut writer = builder
                .single_segment_index_writer(tantivy::directory::RamDirectory::create(), 1 << 20)
                .expect(IN_MEMORY);
            let run = start..count.min(start + RUN_THINGS);
            for Described { name, about } in run.clone().map(&mut describe) {
                let name = split(&name);
                let mut document = TantivyDocument::new();
                self.lengths.push(name.len().min(255) as u8);
                document.add_text(fields[0], terms(&name));
                document.add_text(fields[1], terms(&split(&about)));
                writer.add_document(document).expect(IN_MEMORY);
            }
            let segments = writer
                .finalize()
                .and_then(|index| index.searchable_segments())
                .expect(IN_MEMORY);
            self.runs
                .push((run, SegmentReader::open(&segments[0]).expect(IN_MEMORY)));
        }
    }

    pub fn find(&self, query: &str) -> Matches {
        let mut words = split(query);
        if words.iter().any(|word| !FILLERS.contains(&word.as_str())) {
            words.retain(|word| !FILLERS.contains(&word.as_str()));
        }
        words.truncate(MOST_WORDS);
        let mut best = vec![0; self.things()];
        let mut matches = Matches {
            scores: best.clone(),
            lacking: best.clone(),
            words: words.len() as u8,
        };
        for word in &words {
            best.fill(0);
            for (run, segment) in &self.runs {
                for (field, weight) in [(0, 2), (1, 1)] {
                    mark(
                        segment,
                        Field::from_field_id(field),
                        word,
                        weight,
                        &mut best[run.clone()],
                    )
                    .expect(IN_MEMORY);
                }
            }
            for ((score, lacking), best) in matches
                .scores
                .iter_mut()
                .zip(&mut matches.lacking)
                .zip(&best)
            {
                *score += best;
                *lacking += u8::from(*best == 0);
            }
        }
        matches
    }
}

/// Raises the score of each thing that has the word, or one that begins with it, or one nearly like it.
fn mark(
    segment: &SegmentReader,
    field: Field,
    word: &str,
    weight: u8,
    best: &mut [u8],
) -> tantivy::Result<()> {
    let index = segment.inverted_index(field)?;
    let terms = index.terms();
    let letters = word.chars().count();
    let mut found = Vec::from_iter(terms.get(unpadded(word))?.map(|exact| (exact, 8)));
    // Unit 7 is not unit 70, and one letter begins too much.
    if letters >= if is_number(word) { 3 } else { 2 } {
        let mut longer = terms
            .range()
            .gt(word)
            .lt([word.as_bytes(), &[0xff]].concat())
            .into_stream()?;
        while longer.advance() {
            found.push((longer.value().clone(), 5));
        }
    }
    if letters >= 4 && !is_number(word) {
        let fuzzy = FuzzyTermQuery::new(
            Term::from_field_text(field, word),
            if letters >= 8 { 2 } else { 1 },
            true,
        );
        let mut alike = terms.search(fuzzy.automaton()?).into_stream()?;
        while alike.advance() {
            if !alike.key().starts_with(word.as_bytes()) {
                found.push((alike.value().clone(), 3));
            }
        }
    }
    for (term, score) in found {
        let mut postings =
            index.read_block_postings_from_terminfo(&term, IndexRecordOption::Basic)?;
        while !postings.docs().is_empty() {
            for thing in postings.docs() {
                best[*thing as usize] = best[*thing as usize].max(score * weight);
            }
            postings.advance();
        }
    }
    Ok(())
}
