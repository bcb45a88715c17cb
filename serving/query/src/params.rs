//! The parameters of a request. One that is unknown, repeated or malformed is refused by name.

use std::convert::Infallible;
use std::fmt::Display;
use std::ops::RangeInclusive;

use utoipa::IntoParams;
use utoipa::openapi::path::ParameterIn;
use weir_model::registry::Filter;
use weir_model::suggest::remedy;

use crate::error::{Error, Result};
use crate::output::Format;

/// What is wrong with the value of one parameter.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum ValueError {
    #[error("{text:?} is not a whole number from {least} to {most}")]
    NotInRange {
        text: String,
        least: usize,
        most: usize,
    },
    #[error("{text:?} is not a number; write it like 15.5")]
    NotNumber { text: String },
    #[error("{text:?} is not known; {remedy}")]
    UnknownChoice { text: String, remedy: String },
}

/// The pairs of a query string.
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn new(query: Option<&str>) -> Params {
        Params(
            form_urlencoded::parse(query.unwrap_or("").as_bytes())
                .into_owned()
                .collect(),
        )
    }

    pub fn from_pairs(pairs: Vec<(String, String)>) -> Params {
        Params(pairs)
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.0
    }

    pub fn format(&self) -> Result<Format> {
        let formats = [
            ("json", Format::Json),
            ("csv", Format::Csv),
            ("arrow", Format::Arrow),
            ("parquet", Format::Parquet),
        ];
        Ok(self.choice("format", &formats)?.unwrap_or_default())
    }

    /// Refuses a parameter that is not among `known`, where `tag.KEY` and `dim.NAME` stand for any of their kind.
    pub fn only(self, known: &[&str]) -> Result<Params> {
        let is_known = |name: &str| {
            let is_of =
                |any: &&str| name.len() > 4 && name.starts_with(&any[..4]) && known.contains(any);
            known.contains(&name) || ["tag.KEY", "dim.NAME"].iter().any(is_of)
        };
        match self.0.iter().find(|(name, _)| !is_known(name)) {
            Some((name, _)) => Err(Error::Invalid(format!(
                "unknown parameter {name:?}; {}",
                remedy(name, known.iter().copied())
            ))),
            None => Ok(self),
        }
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0
            .iter()
            .filter(|pair| pair.0 == name)
            .map(|pair| pair.1.clone())
            .collect()
    }

    /// All the values of a parameter that is repeated or comma-separated.
    pub fn list(&self, name: &str) -> Vec<String> {
        let mut items: Vec<String> = Vec::new();
        for item in self
            .all(name)
            .iter()
            .flat_map(|value| value.split(','))
            .map(str::trim)
        {
            if !item.is_empty() && !items.iter().any(|seen| seen == item) {
                items.push(item.to_owned());
            }
        }
        items
    }

    /// A parameter that may be given once. An empty value is the same as none.
    pub fn one<T, E: Display>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let mut given = self
            .0
            .iter()
            .filter(|(own, value)| own == name && !value.is_empty());
        let Some((_, value)) = given.next() else {
            return Ok(None);
        };
        if given.next().is_some() {
            return Err(Error::Invalid(format!(
                "{name} is given twice; give it once"
            )));
        }
        match parse(value) {
            Ok(parsed) => Ok(Some(parsed)),
            Err(fault) => Err(Error::Invalid(format!("{name}: {fault}"))),
        }
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.one(name, |text| Ok::<_, Infallible>(text.to_owned()))
    }

    pub fn number(&self, name: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        self.one(name, |text| match text.parse::<usize>() {
            Ok(number) if range.contains(&number) => Ok(number),
            _ => Err(ValueError::NotInRange {
                text: text.to_owned(),
                least: *range.start(),
                most: *range.end(),
            }),
        })
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.one(name, |text| {
            match choices.iter().find(|choice| choice.0 == text) {
                Some((_, chosen)) => Ok(*chosen),
                None => Err(ValueError::UnknownChoice {
                    text: text.to_owned(),
                    remedy: remedy(text, choices.iter().map(|choice| choice.0)),
                }),
            }
        })
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self
            .choice(
                name,
                &[("true", true), ("1", true), ("false", false), ("0", false)],
            )?
            .unwrap_or(false))
    }

    pub fn filter(&self) -> Filter {
        let mut filter = Filter {
            fields: self.all("field"),
            ..Filter::default()
        };
        for (name, value) in &self.0 {
            if let Some(key) = name.strip_prefix("tag.") {
                filter
                    .tags
                    .entry(key.to_owned())
                    .or_default()
                    .push(value.clone());
            }
        }
        filter
    }
}

/// The names of the parameters that `P` describes.
pub fn names<P: IntoParams>() -> impl Iterator<Item = String> {
    P::into_params(|| Some(ParameterIn::Query))
        .into_iter()
        .map(|parameter| parameter.name)
}
