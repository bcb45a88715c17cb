//! The schemas, roles and relations that one caller sees, with their OIDs and columns.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use weir_postgres::Type;
use weir_postgres::strings::quote_literal;
use weir_query::{Snapshot, views};

use super::declared::{self, DECLARED};
use crate::catalog::CATALOG_TABLES;
use crate::fault::Result;
use crate::session::{DATABASE, Session};
use crate::tables;

pub const SCHEMAS: [(i64, &str); 4] = [
    (11, "pg_catalog"),
    (2200, "public"),
    (13_000, "information_schema"),
    (16_000, "weir"),
];
const OWNER_OID: i64 = 10;
const CALLER_OID: i64 = 16_100;
const FIRST_WEIR_OID: i64 = 16_380;
/// Those of `public` start where PostgreSQL's do, and end where some drivers' integers do.
const PUBLIC_OIDS: std::ops::Range<i64> = 16_384..i32::MAX as i64;

pub struct Catalog {
    pub snapshot: Arc<Snapshot>,
    pub session: Session,
    relations: OnceLock<Relations>,
}

#[derive(Default)]
struct Relations {
    all: Vec<Relation>,
    by_oid: HashMap<i64, usize>,
    by_name: HashMap<String, Vec<usize>>,
}

pub struct Relation {
    pub oid: i64,
    pub schema: &'static str,
    pub name: String,
    pub is_view: bool,
    attributes: OnceLock<Result<Vec<Attribute>>>,
}

pub struct Attribute {
    pub name: String,
    pub kind: Type,
    pub is_required: bool,
    pub description: Option<String>,
}

/// The schema in which a name without one is looked for.
pub fn schema_of_bare(snapshot: &Snapshot, name: &str) -> &'static str {
    first_schema(name, || {
        let is_defined_view = snapshot.hot.catalog.definitions.views.contains_key(name);
        snapshot.visible.require_dataset(name).is_ok()
            || (is_defined_view && views::require(snapshot, name).is_ok())
    })
}

/// `pg_catalog` comes first, but a table that never has a row would hide a dataset's rows without a word.
fn first_schema(name: &str, is_in_public: impl FnOnce() -> bool) -> &'static str {
    let Some(table) = declared::find("pg_catalog", name) else {
        return "public";
    };
    if table.is_empty && is_in_public() {
        return "public";
    }
    "pg_catalog"
}

impl Catalog {
    pub fn new(snapshot: &Arc<Snapshot>, session: &Session) -> Catalog {
        Catalog {
            snapshot: snapshot.clone(),
            session: session.clone(),
            relations: OnceLock::new(),
        }
    }

    /// A request over HTTP gives no name, and takes the owner's.
    pub fn caller(&self) -> &str {
        match self.session.user.as_str() {
            "" => DATABASE,
            user => user,
        }
    }

    /// The owner of everything, who is named after the database, and the caller.
    pub fn roles(&self) -> Vec<(i64, &str)> {
        let mut roles = vec![(OWNER_OID, DATABASE), (CALLER_OID, self.caller())];
        roles.dedup_by_key(|(_, name)| *name);
        roles
    }

    pub fn relations(&self) -> &[Relation] {
        &self.listed().all
    }

    pub fn relation(&self, oid: i64) -> Option<&Relation> {
        let listed = self.listed();
        Some(&listed.all[*listed.by_oid.get(&oid)?])
    }

    pub fn relation_named(&self, schema: &str, name: &str) -> Option<&Relation> {
        let listed = self.listed();
        let named = listed.by_name.get(name)?.iter();
        named
            .map(|index| &listed.all[*index])
            .find(|relation| relation.schema == schema)
    }

    pub fn relation_of_bare(&self, name: &str) -> Option<&Relation> {
        let schema = first_schema(name, || self.relation_named("public", name).is_some());
        self.relation_named(schema, name)
    }

    /// Whether its name finds it without a schema.
    pub fn is_visible(&self, relation: &Relation) -> bool {
        let found = self.relation_of_bare(&relation.name);
        found.is_some_and(|found| found.oid == relation.oid)
    }

    pub fn description(&self, relation: &Relation) -> Option<&str> {
        let definitions = &self.snapshot.hot.catalog.definitions;
        if relation.schema != "public" {
            return None;
        }
        if relation.is_view {
            return definitions.views.get(&relation.name)?.title.as_deref();
        }
        let dataset = definitions.datasets.get(&relation.name)?;
        dataset.description.as_deref().or(dataset.title.as_deref())
    }

    pub fn attributes<'a>(&self, relation: &'a Relation) -> Result<&'a [Attribute]> {
        let made = relation.attributes.get_or_init(|| self.describe(relation));
        made.as_deref().map_err(Clone::clone)
    }

    fn describe(&self, relation: &Relation) -> Result<Vec<Attribute>> {
        let schema = Some(relation.schema);
        let found = tables::find(&self.snapshot, &self.session, schema, &relation.name);
        self.snapshot.check()?;
        // One view that cannot be worked out must not hide the columns of every table.
        if found.is_err() && relation.is_view {
            return Ok(Vec::new());
        }
        let table = found?;
        let mut descriptions = self.column_descriptions(relation)?;
        let layout = table.provider.schema();
        let columns = table.columns.into_iter().zip(layout.fields());
        let attributes = columns.map(|(column, field)| Attribute {
            description: descriptions.remove(&column.name),
            name: column.name,
            kind: column.kind,
            is_required: !field.is_nullable(),
        });
        Ok(attributes.collect())
    }

    /// Each field's description and unit, by the name of its column.
    fn column_descriptions(&self, relation: &Relation) -> Result<HashMap<String, String>> {
        let mut descriptions = HashMap::new();
        if relation.schema != "public" || relation.is_view {
            return Ok(descriptions);
        }
        let tags = self.snapshot.visible.tag_keys(&relation.name)?;
        for (mut name, field) in self.snapshot.dataset(&relation.name)?.fields {
            let description = match (field.description, field.unit) {
                (Some(description), Some(unit)) => Some(format!("{description} ({unit})")),
                (description, unit) => description.or(unit),
            };
            if name == "time" || tags.contains(&name) {
                name += "_field";
            }
            descriptions.extend(description.map(|description| (name, description)));
        }
        Ok(descriptions)
    }

    fn listed(&self) -> &Relations {
        self.relations.get_or_init(|| {
            let mut listed = Relations::default();
            let datasets = self.snapshot.visible.datasets();
            for name in &datasets {
                listed.add(listed.free_oid(name), "public", name, false);
            }
            for (name, _) in views::all(&self.snapshot) {
                if !datasets.contains(name) {
                    listed.add(listed.free_oid(name), "public", name, true);
                }
            }
            for (name, oid) in CATALOG_TABLES.into_iter().zip(FIRST_WEIR_OID..) {
                listed.add(oid, "weir", name, false);
            }
            for table in DECLARED.iter() {
                listed.add(table.oid, table.schema, table.name, table.is_view);
            }
            listed
        })
    }
}

impl Relations {
    fn add(&mut self, oid: i64, schema: &'static str, name: &str, is_view: bool) {
        let index = self.all.len();
        self.by_oid.insert(oid, index);
        self.by_name.entry(name.to_owned()).or_default().push(index);
        self.all.push(Relation {
            oid,
            schema,
            name: name.to_owned(),
            is_view,
            attributes: OnceLock::new(),
        });
    }

    /// Clients keep OIDs between statements. By position, a new dataset would give them to other tables.
    fn free_oid(&self, name: &str) -> i64 {
        let mut hasher = DefaultHasher::new();
        loop {
            name.hash(&mut hasher);
            let oid = (hasher.finish() >> 33) as i64;
            if PUBLIC_OIDS.contains(&oid) && !self.by_oid.contains_key(&oid) {
                return oid;
            }
        }
    }
}

impl Relation {
    /// For a view of Weir's, a query that gives the same rows.
    pub fn definition(&self) -> Option<String> {
        let is_defined = self.is_view && self.schema == "public";
        let name = || quote_literal(&self.name);
        is_defined.then(|| format!(" SELECT * FROM series(\"view\" => {});", name()))
    }
}
