//! What a Turtle file says of each thing: its classes, its values and the things that it names.

use std::collections::{BTreeMap, BTreeSet};

use oxrdf::{Term, Triple};

use crate::class::{brick_name, is_class, narrowest_class};
use crate::{Error, Location, Result};

/// It is above every location, buildings too. Brick's class of the same name is not.
const REC_SPACE: &str = "https://w3id.org/rec#Space";

/// QUDT's names for the units that buildings mostly use.
const UNITS: [(&str, &str); 20] = [
    ("DEG_C", "degC"),
    ("DEG_F", "degF"),
    ("K", "K"),
    ("PERCENT", "%"),
    ("PERCENT_RH", "%"),
    ("PPM", "ppm"),
    ("W", "W"),
    ("KiloW", "kW"),
    ("W-HR", "Wh"),
    ("KiloW-HR", "kWh"),
    ("PA", "Pa"),
    ("KiloPA", "kPa"),
    ("L", "L"),
    ("M3", "m3"),
    ("L-PER-SEC", "L/s"),
    ("M3-PER-HR", "m3/h"),
    ("FT3-PER-MIN", "cfm"),
    ("LUX", "lx"),
    ("M2", "m2"),
    ("FT2", "ft2"),
];

pub(super) fn local(iri: &str) -> &str {
    iri.rsplit(['#', '/'])
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or(iri)
}

/// Whether it is a term of a vocabulary. Some models keep their own things under Brick's address too.
pub(super) fn is_vocabulary(iri: &str) -> bool {
    let space = iri[..iri.len() - local(iri).len()].trim_end_matches(['#', '/']);
    let is_brick = space.contains("brickschema.org")
        && (local(space).starts_with("Brick") || space.ends_with("/ref"));
    is_brick || space.ends_with("w3id.org/rec") || space.contains("www.w3.org/")
}

/// What is said of each thing: by its IRI or blank node, the last part of each predicate and its object.
pub(super) struct Model(BTreeMap<String, Vec<(String, Term)>>);

fn id(term: &Term) -> Option<&str> {
    match term {
        Term::NamedNode(node) => Some(node.as_str()),
        Term::BlankNode(node) => Some(node.as_str()),
        Term::Literal(_) => None,
    }
}

impl Model {
    pub fn parse(turtle: &[u8]) -> Result<Model> {
        let mut model = Model(BTreeMap::new());
        let parser = oxttl::TurtleParser::new()
            .lenient()
            .with_base_iri("urn:weir:model")
            .expect("it is an IRI");
        for triple in parser.for_slice(turtle.strip_prefix("\u{feff}".as_bytes()).unwrap_or(turtle))
        {
            let Triple {
                subject,
                predicate,
                object,
            } = triple.map_err(|fault| {
                Error::Invalid(format!("the model is not valid Turtle: {fault}"))
            })?;
            let subject = id(&subject.into()).expect("a subject is a node").to_owned();
            model
                .0
                .entry(subject)
                .or_default()
                .push((local(predicate.as_str()).to_owned(), object));
        }
        Ok(model)
    }

    fn objects<'a>(
        &'a self,
        subject: &str,
        predicate: &'a str,
    ) -> impl Iterator<Item = &'a Term> + use<'a> {
        self.0
            .get(subject)
            .into_iter()
            .flatten()
            .filter(move |said| said.0 == predicate)
            .map(|said| &said.1)
    }

    /// A literal, or the value of a node that holds one with its unit.
    pub fn text<'a>(&'a self, subject: &str, predicate: &'a str) -> Option<&'a str> {
        let literal = |term: &'a Term| {
            if let Term::Literal(text) = term {
                Some(text.value())
            } else {
                None
            }
        };
        self.objects(subject, predicate).find_map(|term| {
            literal(term).or_else(|| self.objects(id(term)?, "value").find_map(literal))
        })
    }

    fn number(&self, subject: &str, predicate: &str) -> Option<f64> {
        self.text(subject, predicate)?
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    pub fn unit(&self, subject: &str) -> Option<&'static str> {
        let name = local(self.objects(subject, "hasUnit").find_map(id)?);
        UNITS.iter().find(|unit| unit.0 == name).map(|unit| unit.1)
    }

    /// The classes that a predicate names. RDF's and OWL's own, and those without a name, say nothing here.
    fn named_classes<'a>(
        &'a self,
        subject: &str,
        predicate: &'a str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        self.objects(subject, predicate)
            .filter(|term| matches!(term, Term::NamedNode(_)))
            .filter_map(id)
            .filter(|iri| !iri.contains("www.w3.org/"))
    }

    /// The classes that the model puts above one, at any remove. It has no say on Brick's own classes.
    fn superclasses<'a>(&'a self, class: &'a str) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut pending = vec![class];
        while let Some(next) = pending.pop() {
            let is_bricks = is_vocabulary(next) && brick_name(local(next)).is_some();
            if found.insert(next) && !is_bricks {
                pending.extend(self.named_classes(next, "subClassOf"));
                pending.extend(self.named_classes(next, "equivalentClass"));
            }
        }
        found.remove(class);
        found
    }

    /// A thing's narrowest class, and then each other class of it that Brick's hierarchy does not imply.
    pub fn classes(&self, subject: &str) -> Vec<&str> {
        let mut iris: Vec<&str> = self.named_classes(subject, "type").collect();
        let is_narrower_location =
            |iri: &&str| *iri != REC_SPACE && is_class(local(iri), "Location");
        if iris.iter().any(is_narrower_location) {
            iris.retain(|iri| *iri != REC_SPACE);
        }
        let stated: Vec<&str> = iris.iter().copied().map(local).collect();
        let inherited: Vec<&str> = iris
            .into_iter()
            .flat_map(|iri| self.superclasses(iri))
            .map(local)
            .collect();
        let is_inherited = |class: &str| inherited.iter().any(|own| is_class(own, class));
        let lowest = stated.iter().copied().filter(|class| !is_inherited(class));
        // Classes that are equivalent inherit from each other, which leaves none the lowest.
        let mut next = narrowest_class(lowest).or_else(|| narrowest_class(stated.iter().copied()));
        let mut left = [stated, inherited].concat();
        let mut classes = Vec::new();
        while let Some(class) = next {
            classes.push(class);
            left.retain(|other| !is_class(class, other));
            next = narrowest_class(left.iter().copied());
        }
        classes
    }

    /// Every subject, predicate and object, where the object is not a literal.
    pub fn statements(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.0.iter().flat_map(|(subject, said)| {
            said.iter().filter_map(move |(predicate, object)| {
                Some((subject.as_str(), predicate.as_str(), id(object)?))
            })
        })
    }

    pub fn area_m2(&self, subject: &str) -> Option<f64> {
        let predicate = ["area", "grossArea", "netArea"]
            .into_iter()
            .find(|predicate| self.number(subject, predicate).is_some())?;
        let unit = self.unit(self.objects(subject, predicate).find_map(id)?)?;
        let square_metres = if unit == "ft2" { 0.3048 * 0.3048 } else { 1.0 };
        Some(self.number(subject, predicate)? * square_metres)
    }

    pub fn location(&self, subject: &str) -> Option<Location> {
        let at = self
            .objects(subject, "coordinates")
            .find_map(id)
            .unwrap_or(subject);
        Some(Location {
            lat: self.number(at, "latitude")?,
            lon: self.number(at, "longitude")?,
        })
    }
}
