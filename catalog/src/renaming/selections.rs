//! Gives views, alerts and saved queries the new name, and says which of them need a person.
//!
//! A selection may reach several datasets, of which only one has the new name. It is rewritten only if
//! it then selects the same series.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use weir_model::renaming::Renaming;

use super::Rename;
use crate::view::{Pairs, Words, pairs};
use crate::{Definitions, SavedQuery, Selection};

/// What a rename means for one query.
enum Effect {
    None,
    Rewrite,
    /// It names the field or tag in other datasets too.
    Shared,
}

/// Gives the remarks on what it has left.
pub(super) fn rewrite(
    rename: Rename,
    alike: &BTreeSet<String>,
    definitions: &mut Definitions,
) -> Vec<String> {
    let mut rewriter = Rewriter {
        rename,
        alike,
        remarks: Vec::new(),
    };
    for (name, view) in &mut definitions.views {
        rewriter.selection(&format!("view {name}"), &mut view.select, &mut view.by);
    }
    for (name, alert) in &mut definitions.alerts {
        if let Some(select) = &mut alert.select {
            rewriter.selection(&format!("alert {name}"), select, &mut alert.by);
        }
    }
    for (name, query) in &mut definitions.queries {
        rewriter.saved(&format!("saved query {name}"), query);
    }
    for (name, source) in &definitions.sources {
        if let Some(sql) = &source.feed.sql {
            rewriter.sql(&format!("the statement of source {name}"), sql);
        }
    }
    rewriter.remarks
}

struct Rewriter<'a> {
    rename: Rename<'a>,
    alike: &'a BTreeSet<String>,
    remarks: Vec<String>,
}

impl Rewriter<'_> {
    fn argument(&self, name: &str, value: &str) -> String {
        let Rename {
            dataset, renaming, ..
        } = self.rename;
        renaming.argument(dataset, name, value)
    }

    fn effect(&self, query: &Pairs) -> Effect {
        let Rename {
            dataset, renaming, ..
        } = self.rename;
        let has_old_name = query.iter().any(|(name, value)| {
            renaming.parameter(name) != *name || self.argument(name, value) != *value
        });
        let named = query.iter().filter(|(name, _)| name == "dataset");
        let named: Vec<&str> = named.map(|(_, value)| value.as_str()).collect();
        let reaches = |dataset: &str| named.is_empty() || named.contains(&dataset);
        if !has_old_name || !reaches(dataset) {
            Effect::None
        } else if self.alike.iter().any(|other| reaches(other.as_str())) {
            Effect::Shared
        } else {
            Effect::Rewrite
        }
    }

    fn remark(&mut self, what: &str, why: &str) {
        let Rename { from, to, .. } = self.rename;
        self.remarks.push(format!(
            "{what} still names {from}, {why}; check whether it should name {to}"
        ));
    }

    fn selection(&mut self, what: &str, select: &mut Selection, by: &mut Option<Words>) {
        let mut query = select.pairs();
        query.extend(pairs("by", by.as_ref()));
        match (self.effect(&query), self.rename.renaming) {
            (Effect::None, _) => {}
            (Effect::Rewrite, renaming) => {
                self.words("dataset", &mut select.dataset);
                self.words("field", &mut select.field);
                self.words("by", by);
                if let Renaming::Tag { from, to } = renaming
                    && let Some(values) = select.tags.remove(from)
                {
                    select.tags.insert(to.clone(), values);
                }
            }
            // An alert that went blind would be worse than one that watches more.
            (Effect::Shared, Renaming::Field { from, to }) => {
                let fields = pairs("field", select.field.as_ref()).map(|(_, field)| field);
                let mut fields: Vec<String> = fields.filter(|field| field != to).collect();
                fields.push(to.clone());
                select.field = Some(Words::Several(fields));
                self.remarks.push(format!(
                    "{what} reaches other datasets too, so it now selects both {from} and {to}"
                ));
            }
            (Effect::Shared, _) => self.remark(what, "since it reaches other datasets too"),
        }
    }

    fn words(&self, name: &str, words: &mut Option<Words>) {
        let all = match words {
            None => return,
            Some(Words::One(word)) => std::slice::from_mut(word),
            Some(Words::Several(words)) => words.as_mut_slice(),
        };
        for word in all {
            *word = self.argument(name, word);
        }
    }

    fn sql(&mut self, what: &str, sql: &str) {
        let Rename { dataset, from, .. } = self.rename;
        if has_word(sql, dataset) && has_word(sql, from) {
            self.remark(what, "since SQL is not rewritten");
        }
    }

    fn saved(&mut self, what: &str, query: &mut SavedQuery) {
        if let Some(sql) = &query.sql {
            self.sql(what, sql);
            return;
        }
        let effect = |query: &SavedQuery| {
            let pairs = query.pairs(&query.parameters).unwrap_or_default();
            self.effect(&pairs)
        };
        if matches!(effect(query), Effect::Rewrite) {
            for given in query.series.iter_mut().chain(&mut query.search) {
                *given = self.table(std::mem::take(given));
            }
        }
        match effect(query) {
            Effect::None => {}
            Effect::Rewrite => self.remark(what, "in the default of a parameter"),
            Effect::Shared => self.remark(what, "since it reaches other datasets too"),
        }
    }

    fn table(&self, given: BTreeMap<String, Value>) -> BTreeMap<String, Value> {
        let renaming = self.rename.renaming;
        let mut rewritten = BTreeMap::new();
        for (name, mut value) in given {
            match &mut value {
                // TOML reads `tag.meter` as a table.
                Value::Object(tags) if name == "tag" => {
                    let all = std::mem::take(tags).into_iter();
                    tags.extend(all.map(|(tag, values)| (renaming.tag(&tag).to_owned(), values)));
                }
                other => self.value(&name, other),
            }
            rewritten.insert(renaming.parameter(&name), value);
        }
        rewritten
    }

    fn value(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.argument(name, text),
            Value::Array(items) => {
                for item in items {
                    self.value(name, item);
                }
            }
            _ => {}
        }
    }
}

/// In any letter case, as SQL takes a name without quotes.
fn has_word(text: &str, word: &str) -> bool {
    let text = text.to_lowercase();
    let word = word.to_lowercase();
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(&word).any(|(start, _)| {
        !text[..start].ends_with(is_letter) && !text[start + word.len()..].starts_with(is_letter)
    })
}
