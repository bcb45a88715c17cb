//! Reads a Brick model in Turtle as entities and points, whichever versions of Brick it mixes.

use std::collections::{BTreeMap, BTreeSet};

use oxrdf::{Term, Triple};
use serde_json::Value;
use weir_model::unit::Unit;

use crate::entity::{Link, Relation};
use crate::{Definitions, Error, Location, Result};

/// The last word of a class of points, for those that the model attaches to nothing.
const POINT_CLASSES: [&str; 8] = [
    "Point",
    "Sensor",
    "Setpoint",
    "Command",
    "Status",
    "Alarm",
    "Parameter",
    "Limit",
];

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

fn local(iri: &str) -> &str {
    iri.rsplit(['#', '/'])
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or(iri)
}

/// Whether it is a term of a vocabulary. Some models keep their own things under Brick's address too.
fn is_vocabulary(iri: &str) -> bool {
    let space = iri[..iri.len() - local(iri).len()].trim_end_matches(['#', '/']);
    let is_brick = space.contains("brickschema.org")
        && (local(space).starts_with("Brick") || space.ends_with("/ref"));
    is_brick || space.ends_with("w3id.org/rec") || space.contains("www.w3.org/")
}

/// What is said of each thing: by its IRI or blank node, the last part of each predicate and its object.
struct Model(BTreeMap<String, Vec<(String, Term)>>);

fn id(term: &Term) -> Option<&str> {
    match term {
        Term::NamedNode(node) => Some(node.as_str()),
        Term::BlankNode(node) => Some(node.as_str()),
        Term::Literal(_) => None,
    }
}

impl Model {
    fn parse(turtle: &[u8]) -> Result<Model> {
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
    fn text<'a>(&'a self, subject: &str, predicate: &'a str) -> Option<&'a str> {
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

    fn unit(&self, subject: &str) -> Option<&'static str> {
        let name = local(self.objects(subject, "hasUnit").find_map(id)?);
        UNITS.iter().find(|unit| unit.0 == name).map(|unit| unit.1)
    }

    /// Of several classes, the one with the longest name is nearly always the narrowest.
    fn class(&self, subject: &str) -> Option<&str> {
        let classes = self
            .objects(subject, "type")
            .filter_map(id)
            .filter(|iri| !iri.contains("www.w3.org/"));
        classes.map(local).max_by_key(|class| (class.len(), *class))
    }

    fn area_m2(&self, subject: &str) -> Option<f64> {
        let predicate = ["area", "grossArea", "netArea"]
            .into_iter()
            .find(|predicate| self.number(subject, predicate).is_some())?;
        let unit = self.unit(self.objects(subject, predicate).find_map(id)?)?;
        let square_metres = if unit == "ft2" { 0.3048 * 0.3048 } else { 1.0 };
        Some(self.number(subject, predicate)? * square_metres)
    }

    fn location(&self, subject: &str) -> Option<Location> {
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

/// What a predicate says, and whether its object comes first. `None` for a relation ties a point to its entity.
fn meaning(predicate: &str) -> Option<(Option<Relation>, bool)> {
    Some(match predicate {
        "isPartOf" | "hasLocation" | "isLocatedIn" | "locatedIn" => (Some(Relation::PartOf), false),
        "hasPart" | "isLocationOf" | "contains" => (Some(Relation::PartOf), true),
        "feeds" => (Some(Relation::Feeds), false),
        "isFedBy" => (Some(Relation::Feeds), true),
        "isSubMeterOf" => (Some(Relation::SubmeterOf), false),
        "hasSubMeter" => (Some(Relation::SubmeterOf), true),
        // A meter counts towards what it meters.
        "meters" => (Some(Relation::PartOf), false),
        "isMeteredBy" => (Some(Relation::PartOf), true),
        "isPointOf" => (None, false),
        "hasPoint" => (None, true),
        _ => return None,
    })
}

impl Definitions {
    /// The model's entities and points. Those that are among these definitions keep what it does not speak
    /// of, such as a point's series. `adopt` becomes the parent of every entity that has none.
    pub fn of_brick(&self, turtle: &[u8], adopt: Option<&str>) -> Result<Definitions> {
        let model = Model::parse(turtle)?;
        let is_thing = |iri: &&str| iri.contains(':') && !is_vocabulary(iri);
        let mut links = Vec::new();
        for (subject, said) in model
            .0
            .iter()
            .filter(|(subject, _)| is_thing(&subject.as_str()))
        {
            for (predicate, object) in said {
                if let Some(((relation, turned), object)) =
                    meaning(predicate).zip(id(object).filter(is_thing))
                {
                    links.push(if turned {
                        (object, relation, &**subject)
                    } else {
                        (&**subject, relation, object)
                    });
                }
            }
        }
        let typed = model
            .0
            .keys()
            .map(String::as_str)
            .filter(is_thing)
            .filter(|iri| model.class(iri).is_some());
        let things: BTreeSet<&str> = typed
            .chain(links.iter().flat_map(|link| [link.0, link.2]))
            .collect();
        let holders: BTreeSet<&str> = links
            .iter()
            .filter(|link| link.1.is_none())
            .map(|link| link.2)
            .collect();
        let held: BTreeSet<&str> = links
            .iter()
            .filter(|link| link.1.is_none())
            .map(|link| link.0)
            .collect();
        let is_point = |iri: &str| {
            let last_word = model.class(iri).and_then(|class| class.rsplit('_').next());
            !holders.contains(iri)
                && (held.contains(iri)
                    || last_word.is_some_and(|word| POINT_CLASSES.contains(&word)))
        };

        let mut given = Definitions::default();
        let mut named = BTreeMap::new();
        for iri in things {
            let name = local(iri);
            let class = model.class(iri);
            if let Some(other) = named.insert(name, iri) {
                return Err(Error::Invalid(format!(
                    "<{iri}> and <{other}> would both be called {name:?}; rename one"
                )));
            }
            let title = model.text(iri, "label").map(str::to_owned);
            if is_point(iri) {
                let mut point = self.points.get(name).cloned().unwrap_or_default();
                let unit = model
                    .unit(iri)
                    .filter(|unit| Unit::parse(unit).is_ok() && point.dataset.is_none());
                point.title = title.or(point.title);
                point.class = class.map(str::to_owned).or(point.class);
                point.unit = point.unit.or(unit.map(str::to_owned));
                given.points.insert(name.to_owned(), point);
            } else {
                let mut entity = self.entities.get(name).cloned().unwrap_or_default();
                entity.title = title.or(entity.title);
                entity.kind = class.map(str::to_lowercase).or(entity.kind);
                entity.location = model.location(iri).or(entity.location);
                if let Some(area) = model.area_m2(iri) {
                    entity
                        .attributes
                        .insert("area_m2".to_owned(), Value::from(area));
                }
                given.entities.insert(name.to_owned(), entity);
            }
        }
        if named.is_empty() {
            return Err(Error::Invalid(
                "the model has nothing of a Brick class; check its prefixes".to_owned(),
            ));
        }
        let mut related: BTreeMap<(&str, Option<usize>), BTreeSet<&str>> = BTreeMap::new();
        for (from, relation, to) in links
            .into_iter()
            .filter(|link| link.0 != link.2 && !is_point(link.2))
        {
            // A point that is only located somewhere, or part of something, belongs to that.
            let relation = match (is_point(from), relation) {
                (true, None) => None,
                (true, Some(Relation::PartOf)) if !held.contains(from) => None,
                (true, Some(_)) => continue,
                (false, relation) => Some(relation.unwrap_or(Relation::PartOf) as usize),
            };
            related
                .entry((local(from), relation))
                .or_default()
                .insert(local(to));
        }
        for ((name, relation), others) in related {
            let links = match relation {
                None => &mut given.points.get_mut(name).expect("it is a point").entity,
                Some(relation) => given
                    .entities
                    .get_mut(name)
                    .expect("it is an entity")
                    .links_mut(Relation::ALL[relation]),
            };
            // A model has no dates, and says nothing of where things were before.
            links
                .0
                .retain(|link| link.from.is_some() || link.to.is_some());
            let undated = others
                .into_iter()
                .filter(|other| links.0.iter().all(|link| link.entity != *other));
            let undated: Vec<Link> = undated.map(Link::always).collect();
            links.0.extend(undated);
        }
        if let Some(parent) = adopt {
            given.adopt(parent);
        }
        Ok(given)
    }

    /// Makes `parent` that of every entity without one, but for those that it is itself part of.
    fn adopt(&mut self, parent: &str) {
        let mut above = BTreeSet::new();
        let mut pending = vec![parent.to_owned()];
        while let Some(name) = pending.pop() {
            let parents = self
                .entities
                .get(&name)
                .into_iter()
                .flat_map(|entity| &entity.part_of.0);
            if above.insert(name) {
                pending.extend(parents.map(|link| link.entity.clone()));
            }
        }
        for (_, entity) in self
            .entities
            .iter_mut()
            .filter(|(name, entity)| entity.part_of.is_empty() && !above.contains(*name))
        {
            entity.part_of.0.push(Link::always(parent));
        }
    }
}
