//! The scalar expressions that statements evaluate at each point.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexMap;

use crate::{Affine, ArrayId, DType, InputId, LoopId, ParamId, Scalar};

/// An integer that indices and extents may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Var {
    Param(ParamId),
    /// The iteration of an enclosing loop, from zero.
    Loop(LoopId),
    /// The position along one of the statement's own axes, from zero.
    Axis(usize),
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Param(param) => param.fmt(f),
            Self::Loop(id) => id.fmt(f),
            Self::Axis(axis) => write!(f, "i{axis}"),
        }
    }
}

pub type Index = Affine<Var>;

/// The cell of an array that each point of a statement touches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub array: ArrayId,
    pub indices: Vec<Index>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);
entity_impl!(ExprId, "e");

/// No expression can fail or has an effect, so it may be evaluated anywhere, or twice.
///
/// Complex numbers only take `+ - * /`, negation, `==`, `!=`, selection, casts and their parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Constant(Scalar),
    Input(InputId),
    /// The length of an axis of an argument, as an `I64`.
    Extent(ArrayId, usize),
    /// An index as an `I64`.
    Index(Index),
    Load(Access),
    Unary(UnaryOp, ExprId),
    Binary(BinaryOp, [ExprId; 2]),
    Compare(Comparison, [ExprId; 2]),
    /// A `Bool`, the value where it holds, and the value where it does not.
    Select([ExprId; 3]),
    /// A conversion to the expression's type, as NumPy's `astype` does it.
    Cast(ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    Abs,
    Sqrt,
    /// Logical on `Bool`, bitwise on integers.
    Not,
    // The rest take only floats, or for the parts, complex numbers.
    Floor,
    Ceil,
    Trunc,
    /// To the nearest integer, and halves to the even one.
    Rint,
    /// The C library's result, bit for bit.
    Libm(Function),
    /// Within 4 ULP, and on one machine always the same for the same operand.
    Vector(Function),
    Real,
    Imag,
}

/// The C library's functions of the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Cbrt,
    Erf,
    Erfc,
}

/// NumPy's ufuncs of the same names. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    /// Not on integers.
    Divide,
    /// Integers only; zero where the divisor is zero.
    FloorDivide,
    /// Integers only; it has the divisor's sign, and is zero where the divisor is zero.
    Remainder,
    /// Floats only: libm's `pow`.
    Power,
    /// NaN if either operand is.
    Minimum,
    /// NaN if either operand is.
    Maximum,
    And,
    Or,
    Xor,
    /// A count that is negative or too large shifts every bit out.
    ShiftLeft,
    /// Likewise. A negative number stays negative.
    ShiftRight,
    /// The remainder with the dividend's sign. For integers, zero where the divisor is zero.
    Fmod,
    CopySign,
    /// libm's `atan2`.
    Atan2,
    /// `Power`, as accurate as [`UnaryOp::Vector`].
    VectorPower,
    /// `Atan2`, as accurate as [`UnaryOp::Vector`].
    VectorAtan2,
    /// The complex number whose parts are two floats.
    Complex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    /// The only one that holds for NaN.
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Expr {
    pub fn operands(&self) -> &[ExprId] {
        match self {
            Self::Constant(_) | Self::Input(_) | Self::Extent(..) => &[],
            Self::Index(_) | Self::Load(_) => &[],
            Self::Unary(_, operand) | Self::Cast(operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) | Self::Compare(_, operands) => operands,
            Self::Select(operands) => operands,
        }
    }

    pub fn operands_mut(&mut self) -> &mut [ExprId] {
        match self {
            Self::Constant(_) | Self::Input(_) | Self::Extent(..) => &mut [],
            Self::Index(_) | Self::Load(_) => &mut [],
            Self::Unary(_, operand) | Self::Cast(operand) => std::slice::from_mut(operand),
            Self::Binary(_, operands) | Self::Compare(_, operands) => operands,
            Self::Select(operands) => operands,
        }
    }
}

/// A program's expressions, each stored once. An operand's id is below its user's.
#[derive(Clone, Debug, Default)]
pub struct Exprs {
    nodes: IndexMap<(Expr, DType), ()>,
}

impl Exprs {
    pub fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        ExprId::new(self.nodes.insert_full((expr, dtype), ()).0)
    }

    pub fn dtype(&self, id: ExprId) -> DType {
        self.node(id).1
    }

    /// Every expression with its type, in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &(Expr, DType)> {
        self.nodes.keys()
    }

    fn node(&self, id: ExprId) -> &(Expr, DType) {
        self.nodes.get_index(id.index()).expect("an id of this table").0
    }

    /// Everything that `root` depends on, once each, operands first and `root` last.
    pub fn reachable(&self, root: ExprId) -> Vec<ExprId> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![root]);
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(self[id].operands());
            }
        }
        seen.into_iter().collect()
    }

    /// The same, in an order that depends on the expression's shape alone, and not on its ids.
    pub fn in_evaluation_order(&self, root: ExprId) -> Vec<ExprId> {
        let (mut seen, mut order) = (HashSet::new(), Vec::new());
        let mut pending = vec![(root, false)];
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                order.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                pending.extend(self[id].operands().iter().rev().map(|&operand| (operand, false)));
            }
        }
        order
    }

    /// The distinct accesses that `root` reads.
    pub fn loads(&self, root: ExprId) -> impl Iterator<Item = &Access> {
        self.reachable(root).into_iter().filter_map(|id| match &self[id] {
            Expr::Load(access) => Some(access),
            _ => None,
        })
    }

    /// Rebuilds `root` from the leaves up. `replace` sees each node with its new operands, and
    /// may give another of the same type in its place.
    pub fn rewrite(
        &mut self,
        root: ExprId,
        mut replace: impl FnMut(&mut Self, &Expr, DType) -> Option<ExprId>,
    ) -> ExprId {
        let mut rebuilt = HashMap::new();
        for id in self.reachable(root) {
            let (mut expr, dtype) = self.node(id).clone();
            expr.operands_mut().iter_mut().for_each(|operand| *operand = rebuilt[operand]);
            let new = replace(self, &expr, dtype).unwrap_or_else(|| self.add(expr, dtype));
            rebuilt.insert(id, new);
        }
        rebuilt[&root]
    }

    /// `root` with the variables of all its indices replaced.
    pub fn substitute(&mut self, root: ExprId, with: &impl Fn(&Var) -> Index) -> ExprId {
        self.rewrite(root, |exprs, expr, dtype| match expr {
            Expr::Index(index) => Some(exprs.add(Expr::Index(index.substitute(with)), dtype)),
            Expr::Load(access) => Some(exprs.add(Expr::Load(access.substitute(with)), dtype)),
            _ => None,
        })
    }
}

impl std::ops::Index<ExprId> for Exprs {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.node(id).0
    }
}

impl Access {
    /// The access whose cell is the statement's point.
    pub fn identity(array: ArrayId, rank: usize) -> Self {
        Self { array, indices: (0..rank).map(|axis| Index::var(Var::Axis(axis))).collect() }
    }

    pub fn substitute(&self, with: &impl Fn(&Var) -> Index) -> Self {
        let indices = self.indices.iter().map(|index| index.substitute(with)).collect();
        Self { array: self.array, indices }
    }
}
