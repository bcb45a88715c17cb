//! The functions that `pg_proc` lists: those that a statement can call, and the types' I/O functions.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use weir_postgres::{Function, Shape, registry};

use super::pg_type::{self, PgType, TYPES};
use crate::aggregates::{AGGREGATES, WINDOW_FUNCTIONS};

/// Functions are numbered in order of name, where no table or type has a number.
const FIRST_OID: i64 = 7000;

pub struct PgProc {
    pub oid: i64,
    pub name: String,
    /// As `prokind`.
    pub kind: &'static str,
    pub arguments: Vec<&'static PgType>,
    pub is_variadic: bool,
    pub returns: &'static PgType,
    pub form: Option<&'static Function>,
}

pub static FUNCTIONS: LazyLock<Vec<PgProc>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for name in registry().names() {
        let forms = registry().forms(name).iter();
        all.extend(forms.filter_map(|form| registered(name, form)));
    }
    for (kind, names) in [("a", AGGREGATES), ("w", WINDOW_FUNCTIONS)] {
        // These have no signatures, since they work out their types for each call.
        all.extend(names.iter().map(|name| PgProc {
            kind,
            is_variadic: true,
            ..PgProc::plain((*name).to_owned(), "any", "any")
        }));
    }
    for io in BTreeSet::from_iter(TYPES.iter().map(|listed| listed.io)) {
        let own = match io {
            "array_" => "anyarray",
            _ => io.trim_end_matches('_'),
        };
        all.extend([
            PgProc::plain(format!("{io}in"), "cstring", own),
            PgProc::plain(format!("{io}out"), own, "cstring"),
            PgProc::plain(format!("{io}recv"), "internal", own),
            PgProc::plain(format!("{io}send"), own, "bytea"),
        ]);
    }
    all.sort_by(|one, other| one.name.cmp(&other.name));
    for (function, oid) in all.iter_mut().zip(FIRST_OID..) {
        function.oid = oid;
    }
    all
});

pub fn with_oid(oid: i64) -> Option<&'static PgProc> {
    FUNCTIONS.get(usize::try_from(oid.checked_sub(FIRST_OID)?).ok()?)
}

/// Nothing for a name that has several forms.
pub fn only_form(name: &str) -> Option<&'static PgProc> {
    let first = FUNCTIONS.partition_point(|function| function.name.as_str() < name);
    let mut forms = FUNCTIONS[first..]
        .iter()
        .take_while(|function| function.name == name);
    forms.next().filter(|_| forms.next().is_none())
}

/// Nothing for a form on one of Weir's own types, which would repeat that on `numeric` or `bigint`.
fn registered(name: &str, form: &'static Function) -> Option<PgProc> {
    let mut arguments = Vec::new();
    for parameter in &form.signature.parameters {
        if matches!(&parameter.shape, Shape::Exact(kind) if kind.plain() != *kind) {
            return None;
        }
        arguments.push(type_of(&parameter.shape));
    }
    Some(PgProc {
        oid: 0,
        name: name.to_owned(),
        kind: "f",
        arguments,
        is_variadic: form.signature.is_variadic,
        returns: type_of(&form.signature.returns),
        form: Some(form),
    })
}

fn type_of(shape: &Shape) -> &'static PgType {
    match shape {
        Shape::Exact(kind) => pg_type::of(kind),
        Shape::Any => listed("any"),
        Shape::NonArray => listed("anynonarray"),
        Shape::Element => listed("anyelement"),
        Shape::Array => listed("anyarray"),
    }
}

fn listed(name: &str) -> &'static PgType {
    let found = TYPES.iter().find(|listed| listed.name == name);
    found.expect("the type is listed")
}

impl PgProc {
    fn plain(name: String, argument: &str, returns: &str) -> PgProc {
        PgProc {
            oid: 0,
            name,
            kind: "f",
            arguments: vec![listed(argument)],
            is_variadic: false,
            returns: listed(returns),
            form: None,
        }
    }

    pub fn returns_set(&self) -> bool {
        self.form.is_some_and(Function::returns_set)
    }

    pub fn spelled_result(&self) -> String {
        let set = if self.returns_set() { "SETOF " } else { "" };
        format!("{set}{}", self.returns.sql_name)
    }

    pub fn spelled_arguments(&self) -> String {
        let mut spelled = Vec::new();
        for (index, kind) in self.arguments.iter().enumerate() {
            let parameter = self.form.map(|form| &form.signature.parameters[index]);
            let mut words = Vec::new();
            if self.is_variadic && index + 1 == self.arguments.len() {
                words.push("VARIADIC");
            }
            words.extend(parameter.and_then(|parameter| parameter.name.as_deref()));
            words.push(kind.sql_name.as_str());
            if let Some(default) = parameter.and_then(|parameter| parameter.default.as_deref()) {
                words.extend(["DEFAULT", default]);
            }
            spelled.push(words.join(" "));
        }
        spelled.join(", ")
    }
}
