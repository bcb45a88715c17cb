//! Walks and copies syntax trees and plan expressions, so that each walk is compiled only once.
//!
//! The walks of sqlparser and DataFusion are generic over the visitor. Every further visitor type
//! or closure would compile the walk of SQL's whole grammar again.

use std::ops::ControlFlow;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr as PlanExpr;
use datafusion::sql::sqlparser::ast::{
    Expr, ObjectName, Query, Select, Statement, TableFactor, VisitMut, VisitorMut,
};

use crate::fault::{Fault, Result};

/// A pass over a syntax tree. It enters a node before the node's children, and leaves it after them.
pub trait Pass {
    fn enter_statement(&mut self) -> Result<()> {
        Ok(())
    }

    fn enter_query(&mut self, _: &mut Query) -> Result<()> {
        Ok(())
    }

    fn enter_select(&mut self, _: &mut Select) -> Result<()> {
        Ok(())
    }

    fn enter_table(&mut self, _: &mut TableFactor) -> Result<()> {
        Ok(())
    }

    fn enter_relation(&mut self, _: &ObjectName) {}

    fn enter_expr(&mut self, _: &mut Expr) {}

    fn leave_expr(&mut self, _: &mut Expr) -> Result<()> {
        Ok(())
    }
}

/// Stops at the first fault.
pub fn walk(tree: &mut impl VisitMut, pass: &mut dyn Pass) -> Result<()> {
    let mut visitor = Visitor { pass, fault: None };
    match tree.visit(&mut visitor) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(visitor.fault.expect("only a fault stops a walk")),
    }
}

/// Visits each expression after its children, so what `visit` puts in its place is not visited.
pub fn each_expr(tree: &mut impl VisitMut, visit: &mut dyn FnMut(&mut Expr)) {
    walk(tree, &mut EachExpr(visit)).expect("this pass cannot fail");
}

/// Visits the name of each table that is read.
pub fn each_relation(tree: &mut impl VisitMut, visit: &mut dyn FnMut(&ObjectName)) {
    walk(tree, &mut EachRelation(visit)).expect("this pass cannot fail");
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

/// The one visitor that sqlparser is given. It keeps the fault, so that no node has to pass it up.
struct Visitor<'a> {
    pass: &'a mut dyn Pass,
    fault: Option<Fault>,
}

impl Visitor<'_> {
    fn record(&mut self, outcome: Result<()>) -> ControlFlow<()> {
        match outcome {
            Ok(()) => ControlFlow::Continue(()),
            Err(fault) => {
                self.fault = Some(fault);
                ControlFlow::Break(())
            }
        }
    }
}

impl VisitorMut for Visitor<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, _: &mut Statement) -> ControlFlow<()> {
        let outcome = self.pass.enter_statement();
        self.record(outcome)
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let outcome = self.pass.enter_query(query);
        self.record(outcome)
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let outcome = self.pass.enter_select(select);
        self.record(outcome)
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        let outcome = self.pass.enter_table(table);
        self.record(outcome)
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<()> {
        self.pass.enter_relation(name);
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.pass.enter_expr(expr);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        let outcome = self.pass.leave_expr(expr);
        self.record(outcome)
    }
}

struct EachExpr<'a>(&'a mut dyn FnMut(&mut Expr));

impl Pass for EachExpr<'_> {
    fn leave_expr(&mut self, expr: &mut Expr) -> Result<()> {
        (self.0)(expr);
        Ok(())
    }
}

struct EachRelation<'a>(&'a mut dyn FnMut(&ObjectName));

impl Pass for EachRelation<'_> {
    fn enter_relation(&mut self, name: &ObjectName) {
        (self.0)(name);
    }
}
