//! Walks and copies syntax trees and plan expressions, so that each walk is compiled only once.
//!
//! The walks of sqlparser and DataFusion are generic over the visitor. Every further visitor type
//! or closure would compile the walk of SQL's whole grammar again.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr as PlanExpr;
use sqlparser::ast::{Expr, ObjectName, Statement, VisitMut, VisitorMut};

/// Visits each expression after its children, so what `visit` puts in its place is not visited.
pub fn each_expr(statement: &mut Statement, visit: &mut dyn FnMut(&mut Expr)) {
    let ControlFlow::Continue(()) = statement.visit(&mut Visitor::Exprs(visit));
}

/// Visits the name of each table that is read.
pub fn each_relation(statement: &mut Statement, visit: &mut dyn FnMut(&ObjectName)) {
    let ControlFlow::Continue(()) = statement.visit(&mut Visitor::Relations(visit));
}

/// Visits the parts of a plan's expression from the top down. Says whether `visit` stopped the walk.
pub fn search(expr: &PlanExpr, visit: &mut dyn FnMut(&PlanExpr) -> TreeNodeRecursion) -> bool {
    let outcome = expr.apply(|part| Ok(visit(part)));
    matches!(outcome, Ok(TreeNodeRecursion::Stop))
}

/// Whether any part of a plan's expression passes `test`.
pub fn any_part(expr: &PlanExpr, test: fn(&PlanExpr) -> bool) -> bool {
    search(expr, &mut |part| {
        if test(part) {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        }
    })
}

/// Clones a tree. A derived `clone` is `#[inline]`, so calling it directly would compile it, for
/// every kind of node, in each codegen unit that does.
#[inline(never)]
pub fn copy<T: Clone>(tree: &T) -> T {
    tree.clone()
}

/// The one visitor that sqlparser is given.
enum Visitor<'a> {
    Exprs(&'a mut dyn FnMut(&mut Expr)),
    Relations(&'a mut dyn FnMut(&ObjectName)),
}

impl VisitorMut for Visitor<'_> {
    type Break = Infallible;

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<Infallible> {
        if let Visitor::Relations(visit) = self {
            visit(name);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Visitor::Exprs(visit) = self {
            visit(expr);
        }
        ControlFlow::Continue(())
    }
}
