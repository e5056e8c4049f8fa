//! From trees to text.

use super::expr::Node;
use super::{Expr, Function, Name, Statement, Ty};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Fixed(name) => f.write_str(name),
            Name::Value { id, lane } => write!(f, "v{id}_{lane}"),
            Name::Temporary(number) => write!(f, "t{number}"),
            Name::Function(number) => write!(f, "function_{number}"),
            Name::Returned { function, lane } => write!(f, "r{function}_{lane}"),
        }
    }
}

/// The text so far, and what it needs.
#[derive(Default)]
pub(crate) struct Printer {
    pub text: String,
    /// The functions of WGSL and of the library that it calls.
    pub called: BTreeSet<&'static str>,
    pub uses_f64: bool,
}

impl Printer {
    pub(crate) fn put(&mut self, text: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{text}");
    }

    fn declaration(&mut self, name: Name, ty: Ty) {
        self.uses_f64 |= ty == Ty::F64;
        self.put(format_args!("{name}: {ty}"));
    }

    pub(crate) fn function(&mut self, function: &Function) {
        for (lane, &ty) in function.returns.iter().enumerate() {
            self.put("var<private> ");
            self.declaration(Name::Returned { function: function.number, lane }, ty);
            self.put(";\n");
        }
        self.put(format_args!("fn {}(", Name::Function(function.number)));
        for (number, &(name, ty)) in function.params.iter().enumerate() {
            self.put(if number == 0 { "" } else { ", " });
            self.declaration(name, ty);
        }
        self.put(") {\n");
        for &(name, ty) in &function.variables {
            self.put("    var ");
            self.declaration(name, ty);
            self.put(";\n");
        }
        self.statements(&function.body, 1);
        self.put("}\n\n");
    }

    pub(crate) fn statements(&mut self, statements: &[Statement], depth: usize) {
        for statement in statements {
            self.indent(depth);
            self.statement(statement, depth);
            self.put("\n");
        }
    }

    fn indent(&mut self, depth: usize) {
        self.text.extend(std::iter::repeat_n("    ", depth));
    }

    fn statement(&mut self, statement: &Statement, depth: usize) {
        match statement {
            Statement::Comment(text) => self.put(format_args!("// {text}")),
            Statement::Let(name, value) => self.assignment("let ", *name, value),
            Statement::Var(name, value) => self.assignment("var ", *name, value),
            Statement::Assign(name, value) => self.assignment("", *name, value),
            Statement::Call(function, arguments) => {
                self.call(*function, arguments);
                self.put(";");
            }
            Statement::If { condition, then, otherwise } => {
                self.put("if ");
                self.expression(condition);
                self.block(then, depth);
                if !otherwise.is_empty() {
                    self.put(" else");
                    self.block(otherwise, depth);
                }
            }
            Statement::While(condition, body) => {
                self.put("while ");
                self.expression(condition);
                self.block(body, depth);
            }
        }
    }

    fn assignment(&mut self, keyword: &str, name: Name, value: &Expr) {
        self.put(format_args!("{keyword}{name} = "));
        self.expression(value);
        self.put(";");
    }

    fn block(&mut self, statements: &[Statement], depth: usize) {
        self.put(" {\n");
        self.statements(statements, depth + 1);
        self.indent(depth);
        self.put("}");
    }

    fn call(&mut self, function: Name, arguments: &[Expr]) {
        if let Name::Fixed(name) = function {
            self.called.insert(name);
        }
        self.put(format_args!("{function}("));
        for (number, argument) in arguments.iter().enumerate() {
            self.put(if number == 0 { "" } else { ", " });
            match *argument.node {
                // `f(a < b, c > d)` would be read as a template.
                Node::Binary(_, operator, _) if operator.contains(['<', '>']) => self.operand(argument),
                _ => self.expression(argument),
            }
        }
        self.put(")");
    }

    fn expression(&mut self, expr: &Expr) {
        let ty = expr.ty;
        self.uses_f64 |= ty == Ty::F64;
        match &*expr.node {
            Node::Name(name) => self.put(name),
            Node::Component(vector, axis) => self.put(format_args!("{vector}[{axis}]")),
            Node::Number(value) if ty == Ty::Bool => self.put(*value != 0),
            Node::Number(value) => self.put(format_args!("{value}{}", if ty == Ty::U64 { "lu" } else { "u" })),
            Node::Not(operand) => {
                self.put(if ty == Ty::Bool { "!" } else { "~" });
                self.operand(operand);
            }
            Node::Binary(left, operator, right) => self.binary(left, operator, right),
            Node::Call(function, arguments) => self.call(Name::Fixed(function), arguments),
            Node::Convert(operand) => self.applied(format_args!("{ty}"), operand),
            Node::Bitcast(operand) => self.applied(format_args!("bitcast<{ty}>"), operand),
        }
    }

    fn applied(&mut self, function: fmt::Arguments, operand: &Expr) {
        self.put(format_args!("{function}("));
        self.expression(operand);
        self.put(")");
    }

    fn binary(&mut self, left: &Expr, operator: &str, right: &Expr) {
        // A parser bounds how deeply brackets nest, so a chain of one operator goes without.
        let may_chain = matches!(operator, "+" | "|" | "&&" | "||");
        match *left.node {
            Node::Binary(_, inner, _) if may_chain && inner == operator => self.expression(left),
            _ => self.operand(left),
        }
        self.put(format_args!(" {operator} "));
        self.operand(right);
    }

    /// An expression that binds more tightly than any operator.
    fn operand(&mut self, expr: &Expr) {
        match *expr.node {
            Node::Binary(..) => self.applied(format_args!(""), expr),
            _ => self.expression(expr),
        }
    }
}
