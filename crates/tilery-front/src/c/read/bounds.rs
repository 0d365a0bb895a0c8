//! What is known of indices: the iterations that reach a place, and bounds over those.

use cranelift_entity::EntityRef;
use tilery_poly::{Affine, Dim, Extremum, Id, Set};
use tilery_program::{
    BinaryOp, Comparison, Condition, DType, Expr, ExprId, Index, LoopId, Param, ParamId, Term, Var,
};

use super::sum::is_counter;
use super::{Parsed, Reader, Refusal};

/// The unknown whose bounds are sought.
const BOUND: Var = Var::Axis(0);

fn dim(var: &Var) -> Affine<Dim> {
    Affine::var(Dim::Param(Id::new(&var.to_string())))
}

fn var(id: &Id) -> Var {
    let number = id.name()[1..].parse().expect("it is the name of a variable");
    match &id.name()[..1] {
        "p" => Var::Param(ParamId::new(number)),
        "t" => Var::Loop(LoopId::new(number)),
        _ => Var::Axis(number),
    }
}

pub fn set(conditions: &[Condition<Var>]) -> Set {
    Set::params(&conditions.iter().map(|it| it.substitute(&dim)).collect::<Vec<_>>())
}

pub fn nowhere() -> Set {
    set(&[Index::from(0).below(0)])
}

/// Those whose union is the set.
pub fn conjunctions(points: &Set) -> Parsed<Vec<Vec<Condition<Var>>>> {
    let back = |dim: &Dim| match dim {
        Dim::Param(id) => Index::var(var(id)),
        _ => unreachable!("these sets have only parameters"),
    };
    let pieces = points.coalesce()?.pieces()?;
    Ok(pieces.iter().map(|all| all.iter().map(|it| it.substitute(&back)).collect()).collect())
}

/// Where some values of the counters are in `points`.
fn shadow(points: &Set) -> Parsed<Set> {
    let counters: Vec<_> =
        points.param_ids().into_iter().filter(|id| is_counter(&var(id))).collect();
    Ok(points.project_out_params(&counters)?)
}

fn has_floor(index: &Index) -> bool {
    index.terms().iter().any(|(term, _)| matches!(term, Term::Floor(..)))
}

#[derive(Clone)]
pub struct Maximum {
    pub bound: Index,
    /// Whether some iteration gets there, for all the sizes that are assumed.
    pub is_reached: bool,
}

/// An index that is not negative where `slack` is not, and has the unknown in no floor.
fn relaxed(slack: &Index) -> Index {
    let hides = |(term, factor): &(Term<Var>, i64)| match term {
        Term::Floor(dividend, by) if dividend.mentions(&|var| *var == BOUND) => {
            let extreme = (**dividend).clone() - if *factor < 0 { by - 1 } else { 0 };
            Some((slack.clone() - dividend.floor_div(*by) * *factor) * *by + extreme * *factor)
        }
        _ => None,
    };
    slack.terms().iter().find_map(hides).map_or_else(|| slack.clone(), |it| relaxed(&it))
}

/// The upper bounds that a condition puts on the unknown.
fn upper_bounds(condition: &Condition<Var>) -> impl Iterator<Item = Index> {
    let opposite = matches!(condition, Condition::Zero(_)).then(|| -condition.affine().clone());
    [condition.affine().clone()].into_iter().chain(opposite).filter_map(|slack| {
        let slack = relaxed(&slack);
        let factor = slack.coefficient(&BOUND);
        (factor < 0).then(|| (slack - Index::var(BOUND) * factor).floor_div(-factor))
    })
}

impl Reader<'_> {
    /// The iterations that come here, for the sizes that are assumed.
    fn here(&self) -> Parsed<Set> {
        Ok(self.domains[self.path.domain].intersect(&self.context)?)
    }

    pub(super) fn restrict(&mut self, points: &Set) -> Parsed {
        self.domains.push(self.domains[self.path.domain].intersect(points)?.coalesce()?);
        self.path.domain = self.domains.len() - 1;
        Ok(())
    }

    pub(super) fn is_possible(&self, points: &Set) -> Parsed<bool> {
        Ok(!self.here()?.is_disjoint(points)?)
    }

    /// Whether `index` is never negative here.
    pub(super) fn is_known(&self, index: &Index) -> Parsed<bool> {
        let negative = || self.is_possible(&set(&[index.below(0)])).map(|it| !it);
        index.as_constant().map_or_else(negative, |it| Ok(it >= 0))
    }

    /// Its least value here for any sizes, if it has one.
    pub(super) fn minimum(&self, index: &Index) -> Parsed<Option<i64>> {
        let least = self.here()?.minimum(&index.substitute(&dim))?;
        Ok(if let Extremum::Finite(least) = least { Some(least) } else { None })
    }

    pub(super) fn is_assumed(&self, index: &Index) -> Parsed<bool> {
        let negative = || Ok(self.context.is_disjoint(&set(&[index.below(0)]))?);
        index.as_constant().map_or_else(negative, |it| Ok(it >= 0))
    }

    /// Takes a fixed index not to be negative, unless that contradicts what is assumed already.
    pub(super) fn assume(&mut self, index: &Index) -> Parsed {
        let narrower = self.context.intersect(&set(&[index.at_least(0)]))?;
        if !self.is_assumed(index)? && !narrower.is_empty()? {
            self.context = narrower;
            self.program.assumptions.push(index.at_least(0));
        }
        Ok(())
    }

    /// Assumes sizes large enough for some iteration to come here. Smaller ones are not worth
    /// optimising, and the optimiser then knows that the cells which are accessed here exist.
    pub(super) fn assume_reached(&mut self) -> Parsed {
        if let [conditions] = &conjunctions(&shadow(&self.domains[self.path.domain])?)?[..] {
            for condition in conditions.iter().filter(|it| !has_floor(it.affine())) {
                if let Condition::NonNegative(slack) = condition {
                    self.assume(slack)?;
                }
            }
        }
        Ok(())
    }

    /// The parameter whose value is that of a fixed `I64`.
    pub(super) fn param(&mut self, value: ExprId) -> Index {
        let new = || self.program.params.push(Param { value });
        Index::var(Var::Param(*self.params.entry(value).or_insert_with(new)))
    }

    pub(super) fn index_expr(&mut self, index: &Index) -> ExprId {
        self.add(Expr::Index(index.clone()), DType::I64)
    }

    /// A `Bool` that holds in `points`.
    pub(super) fn membership(&mut self, points: &Set) -> Parsed<ExprId> {
        let (zero, mut any) = (self.index_expr(&0.into()), None);
        let join = |this: &mut Self, op, so_far: Option<ExprId>, test| {
            Some(so_far.map_or(test, |it| this.add(Expr::Binary(op, [it, test]), DType::Bool)))
        };
        for conditions in conjunctions(points)? {
            let mut all = None;
            for condition in conditions {
                let is_equality = matches!(condition, Condition::Zero(_));
                let comparison =
                    if is_equality { Comparison::Equal } else { Comparison::GreaterEqual };
                let slack = self.index_expr(condition.affine());
                let test = self.add(Expr::Compare(comparison, [slack, zero]), DType::Bool);
                all = join(self, BinaryOp::And, all, test);
            }
            let all = all.unwrap_or_else(|| self.constant(true.into()).expr);
            any = join(self, BinaryOp::Or, any, all);
        }
        Ok(any.unwrap_or_else(|| self.constant(false.into()).expr))
    }

    pub(super) fn fixed_operation(&mut self, op: BinaryOp, a: &Index, b: &Index) -> Index {
        let operands = [a, b].map(|it| self.index_expr(it));
        let value = self.add(Expr::Binary(op, operands), DType::I64);
        self.param(value)
    }

    /// The greatest of some fixed indices.
    pub(super) fn greatest(&mut self, indices: &[Index]) -> Parsed<Option<Index>> {
        let mut kept = Vec::<Index>::new();
        for index in indices {
            let (mut others, mut is_needed) = (Vec::new(), true);
            for other in kept {
                if is_needed && self.is_assumed(&(other.clone() - index))? {
                    is_needed = false;
                }
                if !is_needed || !self.is_assumed(&(index.clone() - &other))? {
                    others.push(other);
                }
            }
            others.extend(is_needed.then(|| index.clone()));
            kept = others;
        }
        Ok(kept.into_iter().reduce(|a, b| self.fixed_operation(BinaryOp::Maximum, &a, &b)))
    }

    /// A fixed bound that `index` does not exceed in a domain. `None` if that is empty.
    pub(super) fn maximum(&mut self, domain: usize, index: &Index) -> Parsed<Option<Maximum>> {
        let (key, offset) =
            ((domain, index.clone() - index.constant_term()), index.constant_term());
        if !self.maxima.contains_key(&key) {
            let mut maximum = None;
            if let Some(bound) = self.find_maximum(domain, &key.1)? {
                let highest = self.domains[domain].intersect(&set(&[key.1.at_least(&bound)]))?;
                maximum = Some(Maximum {
                    bound,
                    is_reached: self.context.is_subset(&shadow(&highest)?)?,
                });
            }
            self.maxima.insert(key.clone(), maximum);
        }
        Ok(self.maxima[&key].clone().map(|it| Maximum { bound: it.bound + offset, ..it }))
    }

    fn find_maximum(&mut self, domain: usize, index: &Index) -> Parsed<Option<Index>> {
        let points = self.domains[domain].intersect(&self.context)?;
        match points.maximum(&index.substitute(&dim))? {
            Extremum::Empty => return Ok(None),
            _ if !index.mentions(&is_counter) => return Ok(Some(index.clone())),
            // Such as `t % 2`.
            Extremum::Finite(most) if has_floor(index) => return Ok(Some(most.into())),
            _ => {}
        }
        let below = points.intersect(&set(&[Index::var(BOUND).at_most(index)]))?;
        let bounds = |piece: &Vec<_>| piece.iter().flat_map(upper_bounds).collect::<Vec<_>>();
        let pieces: Vec<_> = conjunctions(&shadow(&below)?)?.iter().map(bounds).collect();
        // A piece's own bounds may be far too high for the sizes at which it is empty.
        let mut common = Vec::new();
        for bound in pieces.iter().flatten().filter(|_| pieces.len() > 1) {
            let holds = points.is_disjoint(&set(&[bound.below(index)]))?;
            common.extend(holds.then(|| bound.clone()));
        }
        let mut maxima = Vec::new();
        for bounds in if common.is_empty() { pieces } else { vec![common] } {
            let negated: Vec<_> = bounds.into_iter().map(|it| -it).collect();
            let unbounded = Refusal::new(self.at, "cannot find the range of an index here");
            maxima.push(-self.greatest(&negated)?.ok_or(unbounded)?);
        }
        self.greatest(&maxima)
    }
}
