//! Chooses the form of a function that its arguments fit, by the rules in chapter 10 of PostgreSQL's manual.

use std::collections::BTreeSet;

use weir_model::suggest::nearest;
use weir_model::time::Zone;

use crate::cast::{common, is_implicit, is_lenient};
use crate::{Error, Function, Result, Shape, State, Type, registry};

pub struct Resolved {
    pub function: &'static Function,
    /// For each argument of the body: the given argument, or else the parameter's default.
    pub sources: Vec<Option<usize>>,
    /// The types that those are cast to.
    pub types: Vec<Type>,
    /// For a set, the type of each row.
    pub returns: Type,
    pub zone: Zone,
}

struct Candidate {
    resolved: Resolved,
    /// What each given argument is passed as, in the order given.
    shapes: Vec<&'static Shape>,
}

/// `names` are those of the last arguments, where they are given as `name => value`.
pub fn resolve(name: &str, given: &[Type], names: &[String], session: Zone) -> Result<Resolved> {
    let forms = registry().forms(name);
    let fitting = |can_cast: fn(&Type, &Type) -> bool| -> Vec<Candidate> {
        let fits = forms
            .iter()
            .filter_map(|form| fit(form, given, names, can_cast, session));
        fits.collect()
    };
    let mut candidates = fitting(is_implicit);
    if candidates.is_empty() {
        candidates = fitting(is_lenient);
        // Subtracting from text is a missing cast to a number, and not a use of JSON.
        if name == "-" && given.first() == Some(&Type::Text) {
            candidates.clear();
        }
        // Text could be either kind of JSON.
        keep_best(&mut candidates, |candidate| {
            usize::from(candidate.resolved.types.contains(&Type::Jsonb))
        });
    }
    if candidates.is_empty() {
        return Err(no_such_function(name, given));
    }
    keep_best(&mut candidates, |candidate| {
        usize::from(!candidate.resolved.function.is_extension)
    });
    narrow(&mut candidates, given, is_operator(name));
    if candidates.len() > 1 {
        let call = spelled(name, given);
        let message =
            format!("{call} could mean several things; cast the quoted values to their types");
        return Err(Error::new(State::AmbiguousFunction, message));
    }
    Ok(candidates.remove(0).resolved)
}

fn fit(
    function: &'static Function,
    given: &[Type],
    names: &[String],
    can_cast: fn(&Type, &Type) -> bool,
    session: Zone,
) -> Option<Candidate> {
    let sources = sources(function, given.len(), names)?;
    let parameters = &function.signature.parameters;
    let shape_at = |index: usize| &parameters[index.min(parameters.len() - 1)].shape;

    let mut shapes = vec![&Shape::Any; given.len()];
    let mut element = Type::Unknown;
    let mut zone = session;
    for (index, source) in sources.iter().enumerate() {
        let Some(source) = *source else { continue };
        let kind = &given[source];
        shapes[source] = shape_at(index);
        match shape_at(index) {
            Shape::Exact(wanted)
                if !can_cast(kind, &wanted.in_zone(kind.zone().unwrap_or(session))) =>
            {
                return None;
            }
            Shape::NonArray if kind.element().is_some() => return None,
            Shape::Element => element = common(&element, kind, session)?,
            Shape::Array if *kind != Type::Unknown => {
                element = common(&element, kind.element()?, session)?
            }
            _ => {}
        }
        if zone == session {
            zone = kind.zone().unwrap_or(session);
        }
    }
    let element = known(&element);
    let has_array = shapes.contains(&&Shape::Array) || function.signature.returns == Shape::Array;
    if has_array && element.element().is_some() {
        return None;
    }

    let type_of = |shape: &Shape, source: Option<usize>| match shape {
        Shape::Exact(kind) => kind.in_zone(zone),
        Shape::Element => element.clone(),
        Shape::Array => Type::array(element.clone()),
        Shape::Any | Shape::NonArray => source.map_or(Type::Text, |source| known(&given[source])),
    };
    let types = sources
        .iter()
        .enumerate()
        .map(|(index, source)| type_of(shape_at(index), *source));
    let resolved = Resolved {
        function,
        types: types.collect(),
        returns: type_of(&function.signature.returns, None),
        sources,
        zone,
    };
    Some(Candidate { resolved, shapes })
}

fn known(kind: &Type) -> Type {
    match kind {
        Type::Unknown => Type::Text,
        other => other.clone(),
    }
}

fn sources(function: &Function, given: usize, names: &[String]) -> Option<Vec<Option<usize>>> {
    let signature = &function.signature;
    let positional = given - names.len();
    if positional > signature.parameters.len() && !signature.is_variadic {
        return None;
    }
    let mut sources: Vec<_> = (0..positional).map(Some).collect();
    for parameter in signature.parameters.iter().skip(positional) {
        let named = names
            .iter()
            .position(|name| Some(name) == parameter.name.as_ref());
        if named.is_none() && parameter.default.is_none() {
            return None;
        }
        sources.push(named.map(|index| positional + index));
    }
    (sources.iter().flatten().count() == given).then_some(sources)
}

fn keep_best(candidates: &mut Vec<Candidate>, score: impl Fn(&Candidate) -> usize) {
    let best = candidates.iter().map(&score).max();
    candidates.retain(|candidate| Some(score(candidate)) == best);
}

/// How many of the known arguments pass `test` with the types that they are passed as.
fn count(candidate: &Candidate, given: &[Type], test: impl Fn(&Type, &Type) -> bool) -> usize {
    let pairs = given.iter().zip(&candidate.shapes);
    pairs
        .filter(|(kind, shape)| match shape {
            Shape::Exact(wanted) => **kind != Type::Unknown && test(kind, wanted),
            _ => false,
        })
        .count()
}

fn is_exact(kind: &Type, wanted: &Type) -> bool {
    kind.plain() == wanted.plain()
}

fn narrow(candidates: &mut Vec<Candidate>, given: &[Type], is_operator: bool) {
    let mut known_types = given.iter().filter(|kind| **kind != Type::Unknown);
    let first_known = known_types.next();
    let only_known = first_known.filter(|first| known_types.all(|kind| is_exact(kind, first)));
    // An operator's quoted operand is first taken to be of the other's type.
    if let Some(only) = only_known.filter(|_| is_operator) {
        let assumed = vec![only.clone(); given.len()];
        keep_best(candidates, |candidate| {
            usize::from(count(candidate, &assumed, is_exact) == given.len())
        });
    }
    keep_best(candidates, |candidate| count(candidate, given, is_exact));
    keep_best(candidates, |candidate| {
        count(candidate, given, |kind, wanted| kind == wanted)
    });
    keep_best(candidates, |candidate| {
        count(candidate, given, |kind, wanted| {
            is_exact(kind, wanted) || (is_preferred(wanted) && category(kind) == category(wanted))
        })
    });
    for (position, kind) in given.iter().enumerate() {
        // Going on past a doubt would make `'5' - '1'` the removal of a key from JSON.
        if *kind == Type::Unknown && !narrow_unknown(candidates, position) {
            break;
        }
    }
    if let Some(only) = only_known {
        keep_best(candidates, |candidate| {
            let takes_it = |shape: &&Shape| match shape {
                Shape::Exact(wanted) => is_implicit(&only.plain(), &wanted.plain()),
                Shape::Array => only.element().is_some(),
                Shape::Element => only.element().is_none(),
                Shape::Any | Shape::NonArray => true,
            };
            usize::from(candidate.shapes.iter().all(takes_it))
        });
    }
}

/// Quoted text goes to a form that takes text, or else to the preferred type of the only category.
/// Says whether one category is left.
fn narrow_unknown(candidates: &mut Vec<Candidate>, position: usize) -> bool {
    let wanted = |candidate: &Candidate| match candidate.shapes[position] {
        Shape::Exact(kind) => Some(kind),
        _ => None,
    };
    keep_best(candidates, |candidate| {
        usize::from(wanted(candidate) == Some(&Type::Text))
    });
    let categories: BTreeSet<_> = candidates
        .iter()
        .map(|candidate| wanted(candidate).map(category))
        .collect();
    if categories.len() == 1 {
        keep_best(candidates, |candidate| {
            usize::from(wanted(candidate).is_some_and(is_preferred))
        });
    }
    categories.len() == 1
}

/// As `typcategory` in `pg_type`.
fn category(kind: &Type) -> char {
    match kind {
        Type::Bool => 'B',
        Type::Text => 'S',
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz(_) => 'D',
        Type::Interval => 'T',
        Type::Array(_) => 'A',
        Type::Oid | Type::Reg(_) => 'N',
        _ if kind.is_number() => 'N',
        _ => 'U',
    }
}

fn is_preferred(kind: &Type) -> bool {
    matches!(
        kind,
        Type::Bool | Type::Float8 | Type::Oid | Type::Text | Type::TimestampTz(_) | Type::Interval
    )
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic)
}

fn spelled(name: &str, given: &[impl ToString]) -> String {
    let given: Vec<String> = given.iter().map(ToString::to_string).collect();
    match &given[..] {
        [left, right] if is_operator(name) => format!("{left} {name} {right}"),
        [only] if is_operator(name) => format!("{name} {only}"),
        _ => format!(
            "{}({})",
            name.split(' ').next().unwrap_or(name),
            given.join(", ")
        ),
    }
}

fn no_such_function(name: &str, given: &[Type]) -> Error {
    let forms = registry().forms(name);
    let call = spelled(name, given);
    let message = if is_operator(name) {
        let remedy = match given {
            [Type::Timestamp | Type::TimestampTz(_), other] if other.is_number() => {
                "write a length of time like interval '7 days'"
            }
            _ if name.starts_with('~') => "cast the value to text, or use to_char",
            _ => "cast one side, as in x::double precision",
        };
        format!("operator does not exist: {call}; {remedy}")
    } else if forms.is_empty() {
        match nearest(name, registry().names()) {
            Some(near) => format!("function {call} does not exist; did you mean {near}?"),
            None => format!("function {call} does not exist in Weir; pg_proc lists those that do"),
        }
    } else {
        let known = forms.iter().map(|form| {
            let shapes = form
                .signature
                .parameters
                .iter()
                .map(|parameter| &parameter.shape);
            spelled(name, &shapes.collect::<Vec<_>>())
        });
        let known = Vec::from_iter(known.collect::<BTreeSet<_>>()).join(", ");
        format!("function {call} does not exist; cast the arguments to fit one of {known}")
    };
    Error::new(State::NoSuchFunction, message)
}
