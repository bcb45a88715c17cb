//! The table of all functions, operators and casts.

use std::collections::HashMap;
use std::sync::LazyLock;

use arrow::array::ArrayRef;

use crate::{Call, Result, Row, Shape, Signature, Type, Value};
use crate::{arrays, cast, constructs, formats, json, numbers, strings, system, times};

/// The rows of a set, made as they are read.
pub type Rows = Box<dyn Iterator<Item = Result<Value>> + Send>;

type RowBody = dyn Fn(&Row) -> Result<Value> + Send + Sync;
type ColumnBody = dyn Fn(&Call) -> Result<ArrayRef> + Send + Sync;
type SetBody = dyn Fn(&Row) -> Result<Rows> + Send + Sync;

pub(crate) enum Body {
    Row(Box<RowBody>),
    Columns(Box<ColumnBody>),
    Set(Box<SetBody>),
}

/// One form of a function or an operator.
pub struct Function {
    pub signature: Signature,
    pub(crate) body: Body,
    /// Otherwise its result is NULL if any argument is, and its body is not called.
    pub takes_nulls: bool,
    pub is_volatile: bool,
    /// Whether it fails on ordinary values, as division does. Conditions beside it are tested first.
    pub is_partial: bool,
    /// Whether PostgreSQL lacks this form. It is chosen only where none of PostgreSQL's fits.
    pub is_extension: bool,
    /// The column that a set gives in `FROM`, if that is not named after the function.
    pub column_name: Option<&'static str>,
}

impl Function {
    pub fn with_nulls(&mut self) -> &mut Function {
        self.takes_nulls = true;
        self
    }

    pub fn volatile(&mut self) -> &mut Function {
        self.is_volatile = true;
        self
    }

    pub fn extension(&mut self) -> &mut Function {
        self.is_extension = true;
        self
    }

    pub fn partial(&mut self) -> &mut Function {
        self.is_partial = true;
        self
    }

    pub fn column(&mut self, name: &'static str) -> &mut Function {
        self.column_name = Some(name);
        self
    }

    pub fn returns_set(&self) -> bool {
        matches!(self.body, Body::Set(_))
    }
}

#[derive(Default)]
pub struct Registry {
    functions: HashMap<String, Vec<Function>>,
    aliases: HashMap<&'static str, &'static str>,
}

pub fn registry() -> &'static Registry {
    static ALL: LazyLock<Registry> = LazyLock::new(|| {
        let mut all = Registry::default();
        cast::register(&mut all);
        constructs::register(&mut all);
        numbers::register(&mut all);
        times::register(&mut all);
        strings::register(&mut all);
        formats::register(&mut all);
        arrays::register(&mut all);
        json::register(&mut all);
        system::register(&mut all);
        all
    });
    &ALL
}

impl Registry {
    /// A function that is called for each row. An integer that does not fit the result's type is an error.
    pub fn row(
        &mut self,
        signature: &str,
        body: impl Fn(&Row) -> Result<Value> + Send + Sync + 'static,
    ) -> &mut Function {
        self.add(signature, Body::Row(Box::new(body)))
    }

    /// A function that is called for whole columns, and sees to their nulls itself.
    pub fn columns(
        &mut self,
        signature: &str,
        body: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> &mut Function {
        self.add(signature, Body::Columns(Box::new(body)))
    }

    /// A function that gives a set of rows for each row.
    pub fn set(
        &mut self,
        signature: &str,
        body: impl Fn(&Row) -> Result<Rows> + Send + Sync + 'static,
    ) -> &mut Function {
        self.add(signature, Body::Set(Box::new(body)))
    }

    /// Gives all the forms of a function a second name.
    pub fn alias(&mut self, alias: &'static str, name: &'static str) {
        self.aliases.insert(alias, name);
    }

    fn add(&mut self, signature: &str, body: Body) -> &mut Function {
        let signature = Signature::parse(signature);
        let forms = self.functions.entry(signature.name.clone()).or_default();
        forms.push(Function {
            signature,
            body,
            takes_nulls: false,
            is_volatile: false,
            is_partial: false,
            is_extension: false,
            column_name: None,
        });
        forms.last_mut().expect("it was just added")
    }

    pub fn forms(&self, name: &str) -> &[Function] {
        let name = self.aliases.get(name).copied().unwrap_or(name);
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// Those that a statement can call, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let own = self.functions.keys().map(String::as_str);
        let callable =
            own.filter(|name| name.starts_with(char::is_alphabetic) && !name.contains(' '));
        callable.chain(self.aliases.keys().copied())
    }

    /// The cast between two types that have no parts, if one is registered under [`cast::NAME`].
    pub(crate) fn cast(&self, from: &Type, to: &Type) -> Option<&Function> {
        let is = |shape: &Shape, kind: &Type| match (shape, kind) {
            (Shape::Exact(Type::TimestampTz(_)), Type::TimestampTz(_)) => true,
            (Shape::Exact(exact), _) => exact == kind,
            _ => false,
        };
        self.forms(cast::NAME).iter().find(|form| {
            is(&form.signature.parameters[0].shape, from) && is(&form.signature.returns, to)
        })
    }
}
