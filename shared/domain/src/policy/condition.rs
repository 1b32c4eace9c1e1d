//! A policy's CEL condition: checked on save, and bounded when it runs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};
use cel::{Context, Deadline, Env, IdedExpr, RuntimeOptions};
use serde_json::Value;

use super::Subject;
use crate::fault::Faults;
use crate::{json, rule};

const LONGEST: usize = 2000;
const DEEPEST: u16 = 32;
/// The generated parser's frames are large, most of all in a build that is not optimised.
const STACK: usize = 32 * 1024 * 1024;
const MOST_LOOPS: usize = 8;
const MOST_ITERATIONS: u64 = 10_000;
/// Iterations bound the steps but not the work in each, so all of a call's conditions also share this.
const MOST_TIME: Duration = Duration::from_millis(500);

/// Each variable beside `input`, and its only field.
const VARIABLES: [(&str, &str); 4] =
    [("action", "name"), ("impact", "amount"), ("agent", "id"), ("user", "id")];
/// The variables whose field is null when a request has none.
const NULLABLE: [&str; 3] = ["action", "agent", "user"];
const TYPE_NAMES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(env)
});

pub struct Condition(IdedExpr);

/// The rule for a policy's `condition` field.
pub fn checked(value: Value) -> Result<String, Faults> {
    let source = rule::text(1..=LONGEST)(value)?;
    Condition::compile(&source).map_err(rule::refuse)?;
    Ok(source)
}

impl Condition {
    pub fn compile(source: &str) -> Result<Self, String> {
        let at = |(line, column): (isize, isize), problem: &str| {
            format!("at line {line}, column {column}: {problem}")
        };
        let parse = || ENV.parser().max_recursion_depth(DEEPEST).parse_with_source_info(source);
        let (mut expression, places) =
            stacker::maybe_grow(STACK, STACK, parse).map_err(|failure| {
                failure
                    .errors
                    .first()
                    .map_or_else(|| "is not CEL".to_owned(), |first| at(first.pos, &first.msg))
            })?;
        let mut checker = Checker { bound: Vec::new(), loops: 0 };
        checker.check_result(&expression).and_then(|()| checker.check(&mut expression)).map_err(
            |(node, problem)| {
                let offset = places.offset_for(node).map_or(0, |(start, _)| start as usize);
                let before = &source[..source.floor_char_boundary(offset)];
                let line = before.rsplit('\n').next().unwrap_or_default();
                at(
                    (before.split('\n').count() as isize, line.chars().count() as isize + 1),
                    &problem,
                )
            },
        )?;
        Ok(Self(expression))
    }

    pub fn holds(&self, context: &Context) -> Result<bool, String> {
        match context.resolve(&self.0) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("its condition did not give true or false".into()),
            Err(error) => Err(format!("its condition failed: {:.200}", error.to_string())),
        }
    }
}

pub fn deadline() -> Deadline {
    Deadline::after(MOST_TIME)
}

pub fn context<'v>(subject: &Subject, deadline: &'v Deadline) -> Context<'v, 'v> {
    let mut context = Context::with_env(ENV.clone());
    context.set_interrupt(deadline);
    context.add_variable_from_value("input", convert(subject.input));
    let text = |text: Option<&str>| Some(text.map_or(cel::Value::Null, cel::Value::from));
    // An amount that is not known is left out, so that comparing it is an error rather than false.
    let amount = subject.amount().flatten().map(|amount| convert(&amount.into()));
    let values = [
        text(subject.action.map(|(_, name)| name)),
        amount,
        text(subject.agent),
        text(subject.end_user),
    ];
    for ((name, field), value) in VARIABLES.into_iter().zip(values) {
        context.add_variable_from_value(
            name,
            value.map(|value| (field, value)).into_iter().collect::<HashMap<_, _>>(),
        );
    }
    context
}

/// Whole numbers become `int`, where the crate's own conversion makes them `uint` or `double`,
/// which would fail `input.amount * 2`.
fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(number) => match json::whole_number(value).map(i64::try_from) {
            Some(Ok(whole)) => whole.into(),
            _ => number
                .as_u64()
                .map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), cel::Value::from),
        },
        Value::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
        Value::Object(members) => members
            .iter()
            .map(|(name, item)| (name.clone(), convert(item)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

/// The node at fault, and what is wrong with it.
type Problem = (u64, String);

struct Checker {
    bound: Vec<String>,
    loops: usize,
}

impl Checker {
    fn check_result(&self, node: &IdedExpr) -> Result<(), Problem> {
        let never_boolean = match &node.expr {
            Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
            Expr::Call(call) => {
                ["_+_", "_-_", "_*_", "_/_", "_%_", "-_", "size"].contains(&call.func_name.as_str())
            }
            Expr::List(_) | Expr::Map(_) | Expr::Ident(_) => true,
            _ => false,
        };
        if never_boolean {
            Err((node.id, "a condition must give true or false".into()))
        } else {
            Ok(())
        }
    }

    /// A name that a call lacks is null, so that comparing it is no error. `has` would find that
    /// null, and `!has(user.id)` would never hold, so it is turned into a comparison.
    fn mend_has(&self, node: &mut IdedExpr) {
        if let Expr::Select(select) = &node.expr
            && select.test
            && let Expr::Ident(name) = &select.operand.expr
            && NULLABLE.contains(&name.as_str())
            && !self.bound.contains(name)
        {
            let value = Expr::Select(SelectExpr { test: false, ..select.clone() });
            let id = node.id;
            let args = [value, Expr::Literal(LiteralValue::Null)].map(|expr| IdedExpr { id, expr });
            let func_name = operators::NOT_EQUALS.to_owned();
            node.expr = Expr::Call(CallExpr { func_name, target: None, args: args.into() });
        }
    }

    fn check(&mut self, node: &mut IdedExpr) -> Result<(), Problem> {
        self.mend_has(node);
        let id = node.id;
        let refuse = |problem: String| Err((id, problem));
        let outer = self.bound.len();
        let children: Vec<&mut IdedExpr> = match &mut node.expr {
            Expr::Ident(name) if !self.knows(name.as_str()) => {
                return refuse(format!(
                    "unknown variable {name}; use input, action.name, impact.amount, agent.id or user.id"
                ));
            }
            Expr::Select(select) => {
                if let Expr::Ident(name) = &select.operand.expr
                    && !self.bound.contains(name)
                    && let Some((_, only)) =
                        VARIABLES.iter().find(|(own, only)| own == name && *only != select.field)
                {
                    return refuse(format!(
                        "{name} has no field {}; use {name}.{only}",
                        select.field
                    ));
                }
                vec![&mut *select.operand]
            }
            Expr::Call(call) => {
                let name = &call.func_name;
                if name.starts_with(char::is_alphabetic) && ENV.function(name).is_none() {
                    return refuse(format!("unknown function {name}"));
                }
                if let ("matches", Some(Expr::Literal(LiteralValue::String(pattern)))) =
                    (name.as_str(), call.args.last().map(|argument| &argument.expr))
                    && regex::Regex::new(pattern.inner()).is_err()
                {
                    return refuse(
                        "the pattern of matches is not a regular expression that can run".into(),
                    );
                }
                call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.loops += 1;
                if self.loops > MOST_LOOPS {
                    return refuse(format!("a condition may hold at most {MOST_LOOPS} loops"));
                }
                self.check(&mut each.iter_range)?;
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.bound.extend(each.iter_var2.clone());
                vec![
                    &mut each.accu_init,
                    &mut each.loop_cond,
                    &mut each.loop_step,
                    &mut each.result,
                ]
            }
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => {
                let pairs = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(pair) => vec![&mut pair.key, &mut pair.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                });
                pairs.collect()
            }
            Expr::Struct(_) => return refuse("a condition has no message types".into()),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
        };
        children.into_iter().try_for_each(|child| self.check(child))?;
        self.bound.truncate(outer);
        Ok(())
    }

    fn knows(&self, name: &str) -> bool {
        name == "input"
            || self.bound.iter().any(|own| own == name)
            || TYPE_NAMES.contains(&name)
            || VARIABLES.iter().any(|(own, _)| *own == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_named_with_its_place() {
        let fault = |source: &str| Condition::compile(source).err().unwrap();
        assert!(
            fault("input.a > 1 &&\n  inptu.b")
                .starts_with("at line 2, column 3: unknown variable inptu")
        );
        assert!(fault("input.a >").starts_with("at line 1, column"));
        assert!(fault("agent.name == 'x'").contains("use agent.id"));
        assert!(fault("input.a.startWith('x')").contains("unknown function startWith"));
        assert!(fault("input.a.matches('(')").contains("regular expression"));
        assert!(fault("input.a + 1").contains("true or false"));
    }

    #[test]
    fn deep_nesting_is_refused_without_exhausting_the_stack() {
        let sources = [
            format!("{}true{}", "(".repeat(900), ")".repeat(900)),
            format!("{}1{} == 1", "[".repeat(900), "]".repeat(900)),
            format!("1{} > 0", "+1".repeat(900)),
            format!("input{}", ".a".repeat(900)),
        ];
        for source in sources {
            assert!(Condition::compile(&source).is_err());
        }
    }

    #[test]
    fn ordinary_conditions_compile() {
        for source in [
            "input.to.all(a, a.endsWith('@example.com')) && size(input.to) < 5",
            "has(input.note) && (int(input.n) * 2 >= impact.amount || user.id in ['a', 'b'])",
            "type(input.n) == int && action.name.matches('^refund')",
        ] {
            assert_eq!(Condition::compile(source).err(), None);
        }
    }
}
